/*
 * The shared memory of one process: all that peers write to reach it. Its size does not depend on
 * the number of peers. It is a memfd, so it has no name and goes with the last process that maps
 * it. The plain fields are constant once it is made; the rest is atomic.
 */
#ifndef GPUIPC_NODE_SEGMENT_H
#define GPUIPC_NODE_SEGMENT_H

#include "node/queue.h"

typedef struct {
    uint64_t size;
    uint64_t inbox_offset;
    uint64_t host_ring_offset;
    uint64_t host_ring_size;
    /* The owner reads its inbox no more. */
    _Atomic uint32_t closed;

    /* What the layers above have reserved. */
    alignas(GPUIPC_CACHE_LINE) unsigned char room[];
} gpuipc_segment_t;

/* `inbox_size` is a power of two. Returns NULL and sets the error on failure. */
gpuipc_segment_t *gpuipc_segment_create(size_t room, uint32_t inbox_size, uint64_t host_ring_size,
                                        int *fd);

/* The host ring has no pages until this is called. Sets the error on failure. */
bool gpuipc_segment_commit_host_ring(const gpuipc_segment_t *segment, int fd);

/* Maps a peer's segment, over `former` if that is not NULL. Sets the error on failure. */
gpuipc_segment_t *gpuipc_segment_map(int fd, gpuipc_segment_t *former);

/* Gives the memory up, but leaves zeroes at its address for threads that still look at it. */
void gpuipc_segment_blank(gpuipc_segment_t *segment);
void gpuipc_segment_unmap(gpuipc_segment_t *segment);

static inline gpuipc_queue_t *gpuipc_segment_inbox(gpuipc_segment_t *segment)
{
    return (void *) ((char *) segment + segment->inbox_offset);
}

static inline void *gpuipc_segment_room(gpuipc_segment_t *segment, size_t offset)
{
    return segment->room + offset;
}

static inline char *gpuipc_segment_host_slots(gpuipc_segment_t *segment)
{
    return (char *) segment + segment->host_ring_offset;
}

#endif
