/* The arguments of the kernels that make many copies at once, as host and device both see them. */
#ifndef GPUIPC_DEVICE_COPY_KERNEL_H
#define GPUIPC_DEVICE_COPY_KERNEL_H

#include <stdint.h>

#define GPUIPC_KERNEL_NAME "gpuipc_copy_many"
#define GPUIPC_PIECES_KERNEL_NAME "gpuipc_copy_pieces"

enum {
    GPUIPC_BATCH_MAX = 64,
    GPUIPC_KERNEL_THREADS = 512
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
    uint32_t lanes;
    /* From the packed bytes to the pieces, and not the other way. */
    uint32_t scatters;
} gpuipc_pieces_t;

#ifndef __cplusplus
static inline uint32_t gpuipc_pieces_grid(const gpuipc_pieces_t *job)
{
    return (job->count * job->lanes + GPUIPC_KERNEL_THREADS - 1) / GPUIPC_KERNEL_THREADS;
}
#endif

#endif
