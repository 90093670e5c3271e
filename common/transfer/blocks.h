/*
 * Gathers scattered blocks of device memory into a fragment on the host, or scatters a fragment,
 * many blocks at a time. A batch belongs to one thread. A failure of the driver ends the job.
 */
#ifndef GPUIPC_TRANSFER_BLOCKS_H
#define GPUIPC_TRANSFER_BLOCKS_H

#include "transfer/engine.h"

/* The caller sets the first three, and zeroes the rest. */
typedef struct {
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
} gpuipc_blocks_t;

/*
 * Takes on one copy. That which reaches the fragment's last byte completes all. False if the copy
 * is none for a batch; the caller then flushes, and makes it another way.
 */
bool gpuipc_blocks_add(gpuipc_engine_t *engine, gpuipc_blocks_t *blocks, void *to, const void *from,
                       size_t size);

/* Completes the copies that wait. */
void gpuipc_blocks_flush(gpuipc_engine_t *engine, gpuipc_blocks_t *blocks);

/* Flushes for the last time. */
void gpuipc_blocks_end(gpuipc_engine_t *engine, gpuipc_blocks_t *blocks);

#endif
