/*
 * gpuipc's kernels in one context, loaded once when first wanted. A workspace owns the object. Any
 * thread may call it, inside that context. Zeroes make one that has not been tried.
 */
#ifndef GPUIPC_GPU_LOADED_KERNELS_H
#define GPUIPC_GPU_LOADED_KERNELS_H

#include "device/env.h"

typedef enum {
    GPUIPC_KERNELS_UNTRIED,
    GPUIPC_KERNELS_LOADING,
    GPUIPC_KERNELS_USABLE,
    GPUIPC_KERNELS_UNUSABLE,
} gpuipc_kernels_state_t;

typedef struct {
    _Atomic gpuipc_kernels_state_t state;
    gpuipc_kernels_t kernels;
} gpuipc_loaded_kernels_t;

/* Loading waits for the program's running kernels. Other threads do without ours meanwhile. */
void gpuipc_kernels_load_once(const gpuipc_env_t *env, gpuipc_loaded_kernels_t *loaded);

/* False if they are not usable; plain copies serve then. */
bool gpuipc_kernels_launch(const gpuipc_env_t *env, gpuipc_loaded_kernels_t *loaded,
                           gpuipc_kernel_t kernel, gpuipc_grid_t grid, void *argument,
                           void *stream);

#endif
