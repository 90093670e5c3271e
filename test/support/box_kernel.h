/*
 * The kernel that stands for a program's own packing. It shares no code with gpuipc's kernels,
 * which are measured against it.
 *
 *     gpuipc_test_copy_boxes(gpu_boxes_t boxes)
 *
 * Row y of the grid copies box y, with a thread for each element. Each back end of gpu.h has the
 * source for its vendor, and the emulator finds its host twin by the name.
 */
#ifndef GPUIPC_TEST_BOX_KERNEL_H
#define GPUIPC_TEST_BOX_KERNEL_H

#include <stdint.h>

#define BOX_KERNEL_NAME "gpuipc_test_copy_boxes"

enum {
    BOX_KERNEL_THREADS = 256,
    GPU_MOST_BOXES = 8
};

/* Where a box begins in a 3-D array, and the array's pitches in bytes. */
typedef struct {
    uint64_t address;
    uint64_t row_pitch;
    uint64_t plane_pitch;
} gpu_box_side_t;

typedef struct {
    gpu_box_side_t from;
    gpu_box_side_t to;
    uint32_t columns, rows, planes;
    /* 8 or 16. Every address and pitch is a multiple of it. */
    uint32_t element_size;
} gpu_box_t;

typedef struct {
    gpu_box_t boxes[GPU_MOST_BOXES];
    uint32_t count;
} gpu_boxes_t;

_Static_assert(sizeof(gpu_box_t) == 64 && sizeof(gpu_boxes_t) == 520, "the sources spell these");

/* How many thread blocks a row of the grid needs. */
static inline uint32_t box_kernel_width(const gpu_boxes_t *boxes)
{
    uint32_t most = 0;
    for (const gpu_box_t *box = boxes->boxes; box < boxes->boxes + boxes->count; box++) {
        uint32_t elements = box->columns * box->rows * box->planes;
        most = elements > most ? elements : most;
    }
    return (most + BOX_KERNEL_THREADS - 1) / BOX_KERNEL_THREADS;
}

#endif
