/*
 * Subarrays of one 3-D array, all of one volume, in the two forms in which a program can send or
 * receive them: as datatypes, or packed one after the other by its own kernel. They belong to their
 * caller. In every triple x comes first, along which the array is contiguous.
 */
#ifndef GPUIPC_BENCH_SUBARRAYS_H
#define GPUIPC_BENCH_SUBARRAYS_H

#include "gpu.h"
#include "torus.h"

typedef struct {
    gpu_buffer_t buffer;
    int extents[DIMENSIONS];
    /* MPI_DOUBLE or MPI_C_DOUBLE_COMPLEX. */
    MPI_Datatype element;
} array_t;

typedef struct {
    int starts[DIMENSIONS];
    int extents[DIMENSIONS];
} subarray_t;

typedef struct {
    array_t array;
    int count;
    /* One of the two is NULL. For each subarray: its datatype, or its copy into `packed`. */
    MPI_Datatype *types;
    gpu_box_t *boxes;
    gpu_buffer_t packed;
} subarrays_t;

/* 0 where the number has none. */
int whole_root(size_t number, int degree);
/* As calloc, but it ends the process where there is no room. */
void *zeroed_array(int count, size_t size);

/* `subarray_at` gives each of the `count` subarrays, from the context and its index. */
subarrays_t subarrays_create(array_t array, int count, bool by_hand,
                             subarray_t (*subarray_at)(const void *context, int index),
                             const void *context);
void subarrays_destroy(subarrays_t *subarrays);

/* What MPI is given for one subarray: its datatype, or its packed bytes. */
message_t subarrays_message(const subarrays_t *subarrays, int index);

/* Each launches one kernel for up to GPU_MOST_BOXES subarrays, and waits once. */
void subarrays_pack(const subarrays_t *subarrays, gpu_packer_t *packer);
void subarrays_unpack(const subarrays_t *subarrays, gpu_packer_t *packer);

#endif
