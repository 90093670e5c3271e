/* The arguments and the grids of the kernels that make many copies at once. */
#ifndef GPUIPC_KERNELS_COPY_H
#define GPUIPC_KERNELS_COPY_H

#include "kernels/grid.h"

enum {
    GPUIPC_BATCH_MAX = 64
};

typedef struct {
    uint64_t to;
    uint64_t from;
    uint64_t size;
} gpuipc_batch_entry_t;

typedef struct {
    uint32_t count;
    /* How many blocks share each copy. */
    uint32_t width;
    gpuipc_batch_entry_t entries[GPUIPC_BATCH_MAX];
} gpuipc_batch_t;

/* Some bytes at `address`, and their place among the packed ones. */
typedef struct {
    uint64_t address;
    uint32_t offset;
    uint32_t size;
} gpuipc_piece_t;

/* The table of pieces and the packed bytes are in pinned memory. */
typedef struct {
    uint64_t table;
    uint64_t packed;
    uint32_t count;
    /* How many threads share each piece; a power of two. */
    uint32_t threads_per_piece;
    /* From the packed bytes to the pieces, and not the other way. */
    uint32_t scatters;
} gpuipc_pieces_t;

/* A row of blocks for each copy. */
static inline gpuipc_grid_t gpuipc_batch_grid(const gpuipc_batch_t *batch)
{
    return (gpuipc_grid_t){batch->width, batch->count};
}

static inline gpuipc_grid_t gpuipc_pieces_grid(const gpuipc_pieces_t *job)
{
    uint32_t threads = job->count * job->threads_per_piece;
    return (gpuipc_grid_t){(threads + GPUIPC_KERNEL_THREADS - 1) / GPUIPC_KERNEL_THREADS, 1};
}

#endif
