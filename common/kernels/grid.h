/* The shape of a kernel's launch: a grid of blocks, each with the same number of threads. */
#ifndef GPUIPC_KERNELS_GRID_H
#define GPUIPC_KERNELS_GRID_H

#include <stdint.h>

enum {
    GPUIPC_KERNEL_THREADS = 512,
    /* What the drivers allow a kernel. */
    GPUIPC_MOST_ARGUMENT_BYTES = 4096
};

/* How many blocks a launch has in each direction. */
typedef struct {
    uint32_t x, y;
} gpuipc_grid_t;

#endif
