/*
 * A stream with the copies that are in flight on it, which end in order. A workspace owns it, and
 * guards it with its lock. It is used inside the workspace's context.
 *
 * Starting a copy costs microseconds, and so does an event. So small copies that find the stream
 * busy wait for the next poll and go in one kernel; and only some copies get an event, and only
 * once another follows. The stream itself tells of the last.
 */
#ifndef GPUIPC_GPU_COPY_STREAM_H
#define GPUIPC_GPU_COPY_STREAM_H

#include "gpu/loaded_kernels.h"
#include "kernels/copy.h"
#include "util/fifo.h"

typedef struct gpuipc_op {
    /* The caller sets it. It is called with no lock held, on any thread. */
    void (*ended)(struct gpuipc_op *op);
    gpuipc_fifo_item_t item;
    /* An event right behind this copy, or NULL. */
    void *marker;
} gpuipc_op_t;

enum {
    GPUIPC_SPARE_EVENTS = 64
};

typedef struct {
    void *handle;
    gpuipc_loaded_kernels_t *kernels;
    gpuipc_fifo_t ops;
    /* Not yet in the stream. */
    gpuipc_fifo_t held;
    gpuipc_batch_t batch;
    uint64_t held_bytes;
    uint64_t unmarked_bytes;
    uint32_t unmarked_ops;
    uint32_t spare_count;
    void *spare[GPUIPC_SPARE_EVENTS];
} gpuipc_copy_stream_t;

typedef struct {
    void *to;
    void *from;
    size_t size;
    /* By the device's `copy_in`, whose conditions the caller has checked. */
    bool avoid_turn;
    /* A kernel in the stream's context can reach both sides. */
    bool for_kernel;
} gpuipc_copy_t;

void gpuipc_copy_stream_create(const gpuipc_env_t *env, gpuipc_copy_stream_t *stream,
                               gpuipc_loaded_kernels_t *kernels);
void gpuipc_copy_stream_destroy(const gpuipc_env_t *env, gpuipc_copy_stream_t *stream);

/* Takes the copy on. Unless that fails, `op` is the stream's until a poll returns it. */
gpuipc_status_t gpuipc_copy_stream_submit(const gpuipc_env_t *env, gpuipc_copy_stream_t *stream,
                                          gpuipc_op_t *op, const gpuipc_copy_t *copy);

/* Starts the copies that wait, and takes out those that have ended. */
gpuipc_fifo_t gpuipc_copy_stream_poll(const gpuipc_env_t *env, gpuipc_copy_stream_t *stream);

/* Fewer copies at a time do not repay loading the kernels. */
static inline bool gpuipc_copy_stream_wants_kernels(const gpuipc_copy_stream_t *stream)
{
    return stream->batch.count >= 8;
}

/* A stream holds copies back only behind others. */
static inline bool gpuipc_copy_stream_is_busy(const gpuipc_copy_stream_t *stream)
{
    return stream->ops.first != NULL;
}

#endif
