/* The argument and the grid of the kernel that copies between layouts. */
#ifndef GPUIPC_KERNELS_LAYOUT_H
#define GPUIPC_KERNELS_LAYOUT_H

#include "kernels/grid.h"

enum {
    GPUIPC_LAYOUT_LEVELS = 5,
    GPUIPC_MOST_LAYOUT_COPIES = 8
};

/* It repeats what is inside it. A negative stride is held as its two's complement. */
typedef struct {
    uint64_t count;
    uint64_t stride;
    /* UINT64_MAX / count. Only a copy needs it. */
    uint64_t reciprocal;
} gpuipc_level_t;

/* One of an irregular layout's blocks. It ends where the next begins. */
typedef struct {
    uint64_t first_byte;
    uint64_t place;
} gpuipc_block_t;

/*
 * Bytes at nested strides, the innermost first. Level 0 has the stride 1. It is one block, or else
 * the blocks of a table.
 */
typedef struct {
    struct gpuipc_table *table;
    /* Where a kernel finds the table's blocks. */
    uint64_t blocks;
    uint64_t block_count;
    uint64_t level_count;
    gpuipc_level_t levels[GPUIPC_LAYOUT_LEVELS];
} gpuipc_layout_t;

enum {
    GPUIPC_FROM,
    GPUIPC_TO
};

/* Bytes are numbered in the order of their layout. Places are counted from each address. */
typedef struct {
    struct {
        uint64_t address;
        gpuipc_layout_t layout;
    } sides[2];
    uint64_t first;
    uint64_t bytes;
    /* 1, 4, 8 or 16. Every address, size and stride is a multiple of it. */
    uint64_t word_size;
} gpuipc_layout_copy_t;

typedef struct {
    uint32_t count;
    /* How many thread blocks share each copy. */
    uint32_t width;
    gpuipc_layout_copy_t copies[GPUIPC_MOST_LAYOUT_COPIES];
} gpuipc_layout_copies_t;

static inline gpuipc_grid_t gpuipc_layout_copies_grid(const gpuipc_layout_copies_t *job)
{
    return (gpuipc_grid_t){job->width, job->count};
}

#endif
