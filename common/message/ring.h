/*
 * Who holds which slots of a staging ring. The table lies in the receiver's segment; the slots
 * themselves are host or device memory of the receiver. It has no lock.
 *
 * A sender claims a run of slots, fills it and publishes it. The receiver takes the run, drains it
 * and frees it.
 */
#ifndef GPUIPC_MESSAGE_RING_H
#define GPUIPC_MESSAGE_RING_H

#include "node/queue.h"

enum {
    GPUIPC_RING_SLOTS = 64
};

typedef struct {
    /* The receiver's name for the message. */
    uint64_t cookie;
    uint64_t offset;
    uint64_t length;
    uint32_t first;
    uint32_t count;
} gpuipc_chunk_t;

typedef struct {
    /* A bit for each slot. */
    alignas(GPUIPC_CACHE_LINE) _Atomic uint64_t taken;
    /* A bit for the first slot of each published run. */
    alignas(GPUIPC_CACHE_LINE) _Atomic uint64_t filled;
    alignas(GPUIPC_CACHE_LINE) _Atomic uint64_t holder[GPUIPC_RING_SLOTS];
    gpuipc_chunk_t chunks[GPUIPC_RING_SLOTS];
} gpuipc_ring_t;

/*
 * Claims a run of 1 to `wanted` slots, such that `sender` holds no more than its share among
 * `senders`. Returns its chunk, with `first` and `count` set, or NULL.
 */
gpuipc_chunk_t *gpuipc_ring_claim(gpuipc_ring_t *ring, uint64_t sender, uint32_t senders,
                                  uint32_t wanted);
void gpuipc_ring_publish(gpuipc_ring_t *ring, const gpuipc_chunk_t *chunk);

/* The receiver takes what was published: a bit for each index into `chunks`. */
uint64_t gpuipc_ring_take(gpuipc_ring_t *ring);
void gpuipc_ring_free(gpuipc_ring_t *ring, const gpuipc_chunk_t *chunk);

#endif
