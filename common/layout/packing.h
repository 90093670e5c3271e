/*
 * Gathers scattered blocks of device memory into a fragment on the host, or scatters a fragment,
 * many blocks at a time. The packing of a fragment belongs to one thread. A failure of the driver
 * ends the job.
 */
#ifndef GPUIPC_LAYOUT_PACKING_H
#define GPUIPC_LAYOUT_PACKING_H

#include "engine/engine.h"
#include "kernels/copy.h"

/* Fewer blocks do not repay the kernel's wait for room on the card. */
enum {
    GPUIPC_BLOCKS_FOR_KERNEL = 16
};

/* Up to this size, fewer blocks are quicker through the host than in two more turns on the card. */
static inline uint64_t gpuipc_small_on_shared_card(const gpuipc_settings_t *settings)
{
    return settings->bounce_limit / 4;
}

/* The caller sets the first five, and zeroes the rest. */
typedef struct {
    gpuipc_engine_t *engine;
    /* NULL unless the post of the destination was noted. */
    const gpuipc_posts_t *posts;
    char *fragment;
    size_t size;
    bool scatters;

    /* From malloc. The blocks that wait lie in a row in the fragment, from `start` on. */
    gpuipc_piece_t *waiting;
    uint32_t count;
    uint32_t bytes;
    char *start;
    /* The allocation of the latest block. */
    gpuipc_buffer_t buffer;
} gpuipc_packing_t;

/*
 * Takes on one copy. That which reaches the fragment's last byte completes all. False if the copy
 * is none of the fragment; the caller then flushes, and makes it another way.
 */
bool gpuipc_packing_take(gpuipc_packing_t *packing, void *to, const void *from, size_t size);

/* Completes the copies that wait. */
void gpuipc_packing_flush(gpuipc_packing_t *packing);

/* Flushes for the last time. */
void gpuipc_packing_end(gpuipc_packing_t *packing);

#endif
