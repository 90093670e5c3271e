/*
 * What the two sides of a staged message share. The receiver sends PULL, which names one of its
 * rings (pull.c). The sender fills that ring a chunk at a time (push.c), and the receiver drains
 * it. So the rings do not grow with the number of peers, and no slot is taken before a match.
 * Any thread may call either side.
 */
#ifndef GPUIPC_MESSAGE_STAGING_H
#define GPUIPC_MESSAGE_STAGING_H

#include "engine/engine.h"
#include "gpu/stream_watch.h"
#include "message/ring.h"

enum {
    GPUIPC_HOST_RING = 0,
    /* The others are on devices. */
    GPUIPC_RINGS = 17
};

/* In each segment. */
typedef struct {
    /* Peers that are asked to fill this process's rings just now. The gets' places count them. */
    _Atomic uint32_t senders;
    gpuipc_ring_t rings[GPUIPC_RINGS];
} gpuipc_ring_tables_t;

/* The body of PULL. The sender may use the host ring in place of the one named. */
typedef struct {
    uint64_t cookie;
    uint64_t address;
    uint64_t size;
    /* The sender has not noted its buffer as posted (gpu/default_stream.h). */
    bool unposted;
    uint32_t ring;
    /* Of a device ring. */
    gpuipc_offer_t offer;
} gpuipc_pull_request_t;

typedef struct {
    gpuipc_engine_t *engine;
    uint16_t pull_tag;
    size_t in_segments;
    /* Taken to make or pin a ring. */
    gpuipc_lock_t setup_lock;
    struct gpuipc_pulls *pulls;
    /* Of the stream on which a sender copies. */
    gpuipc_stream_watch_t watch;
} gpuipc_staging_t;

/* The caller owns it. It sets the first two and the request's `unposted`, and zeroes the rest. */
typedef struct {
    gpuipc_staging_t *staging;
    /* Says what to move. Its workspace is NULL for the host, and its `ended` is called. */
    gpuipc_remote_copy_t *copy;
    gpuipc_pull_request_t request;
    _Atomic uint64_t drained;
    /* Some of it came through the host ring. */
    _Atomic bool through_host;
} gpuipc_pull_t;

/* Each adds one side. The sender's registers the tag of PULL. */
void gpuipc_pulls_add(gpuipc_staging_t *staging);
void gpuipc_pushes_add(gpuipc_staging_t *staging);

/* Each sees that there is such a ring for the pull, or sets the error. */
bool gpuipc_pull_prepare_device_ring(gpuipc_pull_t *pull);
bool gpuipc_pull_prepare_host_ring(const gpuipc_pull_t *pull);
void gpuipc_pull_start(gpuipc_pull_t *pull);

/* Progress stops copying with the processor after this much, so that it returns soon. */
#define GPUIPC_HOST_BYTES_PER_VISIT ((uint64_t) 1 << 20)

static inline gpuipc_ring_tables_t *gpuipc_own_tables(const gpuipc_staging_t *staging)
{
    return gpuipc_segment_room(staging->engine->node.segment, staging->in_segments);
}

static inline uint64_t gpuipc_slot_size(uint64_t ring_size)
{
    return ring_size / GPUIPC_RING_SLOTS / 1024 * 1024;
}

#endif
