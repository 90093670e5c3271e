/*
 * A stream with the copies that are in flight on it, which end in order. A gpu owns it and the
 * engine's lock guards it. It is used inside the gpu's context.
 *
 * Starting a copy costs microseconds, and so does an event. So small copies that find the lane busy
 * wait for the next poll and go in one kernel; and only some copies get an event, and only once
 * another follows. The stream itself tells of the last.
 */
#ifndef GPUIPC_TRANSFER_LANE_H
#define GPUIPC_TRANSFER_LANE_H

#include "device/env.h"
#include "kernels/copy.h"
#include "util/fifo.h"

typedef struct {
    gpuipc_fifo_item_t item;
    /* An event right behind this copy, or NULL. */
    void *marker;
} gpuipc_op_t;

/* The copy kernel in one context, which its lanes share. Loading waits for running kernels. */
typedef struct {
    bool tried;
    bool usable;
    gpuipc_kernels_t kernels;
} gpuipc_module_t;

enum {
    GPUIPC_LANE_SPARE_EVENTS = 64
};

typedef struct {
    void *stream;
    gpuipc_module_t *kernel;
    gpuipc_fifo_t ops;
    /* Not yet in the stream. */
    gpuipc_fifo_t held;
    gpuipc_batch_t batch;
    uint64_t held_bytes;
    uint64_t unmarked_bytes;
    uint32_t unmarked_ops;
    uint32_t spare_count;
    void *spare[GPUIPC_LANE_SPARE_EVENTS];
} gpuipc_lane_t;

typedef struct {
    void *to;
    void *from;
    size_t size;
    /* By the device's `copy_in`, whose conditions the caller has checked. */
    bool avoid_turn;
    /* A kernel in the lane's context can reach both sides. */
    bool for_kernel;
} gpuipc_copy_t;

void gpuipc_lane_create(const gpuipc_env_t *env, gpuipc_lane_t *lane, gpuipc_module_t *kernel);
void gpuipc_lane_destroy(const gpuipc_env_t *env, gpuipc_lane_t *lane);

/* Takes the copy on. Unless that fails, `op` is the lane's until a poll returns it. */
gpuipc_status_t gpuipc_lane_submit(const gpuipc_env_t *env, gpuipc_lane_t *lane, gpuipc_op_t *op,
                                   const gpuipc_copy_t *copy);

/* Starts the copies that wait, and takes out those that have ended. */
gpuipc_fifo_t gpuipc_lane_poll(const gpuipc_env_t *env, gpuipc_lane_t *lane);

/* A lane holds copies back only behind others. */
static inline bool gpuipc_lane_is_busy(const gpuipc_lane_t *lane)
{
    return lane->ops.first != NULL;
}

#endif
