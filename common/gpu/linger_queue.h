/*
 * Copies that the lingering kernel has, and those that wait to be its next job. Zeroes make an
 * empty queue. Its owner guards it, and calls it inside the workspace's context.
 */
#ifndef GPUIPC_GPU_LINGER_QUEUE_H
#define GPUIPC_GPU_LINGER_QUEUE_H

#include "gpu/linger.h"
#include "util/fifo.h"

typedef struct {
    /* One for each copy. */
    gpuipc_fifo_t items;
    uint32_t count;
    /* How many of the first are the kernel's job. */
    uint32_t given;
    gpuipc_batch_entry_t copies[GPUIPC_BATCH_MAX];
} gpuipc_linger_queue_t;

/* False if the kernel does not run, or has a job that this copy cannot follow. */
bool gpuipc_linger_queue_add(gpuipc_workspace_t *workspace, gpuipc_linger_queue_t *queue,
                             gpuipc_fifo_item_t *item, const gpuipc_batch_entry_t *copy);

/*
 * Moves the items of finished copies to `ended`. After false the kernel has gone, and the caller
 * makes the copies that are left and empties the queue.
 */
bool gpuipc_linger_queue_advance(gpuipc_workspace_t *workspace, gpuipc_linger_queue_t *queue,
                                 gpuipc_fifo_t *ended);

#endif
