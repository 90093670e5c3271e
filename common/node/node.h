/*
 * This process among the others of its node: its segment, its door and its peers. The engine owns
 * it. Any thread may call anything but create and destroy. A peer lives as long as the node, so
 * pointers to it need no lock; its segment is fetched when first needed.
 */
#ifndef GPUIPC_NODE_NODE_H
#define GPUIPC_NODE_NODE_H

#include "node/door.h"
#include "node/segment.h"

/* Raise with every change to what lies in a segment or travels through one. */
enum {
    GPUIPC_PROTOCOL = 3
};

/* What a process publishes about itself. `protocol` stays first in every version. */
typedef struct {
    uint32_t protocol;
    uint32_t user;
    /* Random and never 0: names the process and its door. */
    uint64_t token;
    uint64_t network_namespace;
    uint64_t pid_namespace;
    uint64_t pid;
    uint64_t inbox_size;
} gpuipc_address_t;

typedef struct gpuipc_peer {
    gpuipc_address_t address;
    /* NULL until attached, and after a detach. */
    _Atomic(gpuipc_segment_t *) segment;
    gpuipc_segment_t *mapping;
    /* Its door was found closed. */
    _Atomic bool gone;
    /* For the layers above: the caller's name for this peer, transfer state, and the cache's. */
    _Atomic(void *) endpoint;
    struct gpuipc_link *link;
    _Atomic bool may_hold;
    uint64_t mapped_bytes;
    _Atomic uint64_t overdue;
    struct gpuipc_peer *next;
} gpuipc_peer_t;

enum {
    GPUIPC_PEER_BUCKETS = 256
};

typedef struct {
    gpuipc_address_t address;
    gpuipc_segment_t *segment;
    int segment_fd;
    gpuipc_door_t door;
    /* Guards adding, attaching and detaching peers. */
    pthread_mutex_t lock;
    _Atomic(gpuipc_peer_t *) peers[GPUIPC_PEER_BUCKETS];
} gpuipc_node_t;

/* Sets the error on failure. There is one node in a process at a time. */
bool gpuipc_node_create(gpuipc_node_t *node, uint32_t inbox_size, uint64_t host_ring_size);
void gpuipc_node_destroy(gpuipc_node_t *node);

/*
 * Adds the process that published `address`, which may be this one, or finds it again. Returns NULL
 * and sets the error if the two cannot talk.
 */
gpuipc_peer_t *gpuipc_node_add(gpuipc_node_t *node, const void *address, size_t address_size);
gpuipc_peer_t *gpuipc_node_find(gpuipc_node_t *node, uint64_t token);

/* The next of all peers; `after` is NULL for the first. */
gpuipc_peer_t *gpuipc_node_walk(gpuipc_node_t *node, const gpuipc_peer_t *after);

/* The peer's segment. Waits for the peer's door the first time. Sets the error on failure. */
gpuipc_segment_t *gpuipc_node_attach(gpuipc_node_t *node, gpuipc_peer_t *peer);
void gpuipc_node_detach(gpuipc_node_t *node, gpuipc_peer_t *peer);

/* True for the first caller on the node, as far as this process can tell. */
bool gpuipc_node_first_to_warn(gpuipc_node_t *node);

static inline bool gpuipc_node_is_self(const gpuipc_node_t *node, const gpuipc_peer_t *peer)
{
    return peer->address.token == node->address.token;
}

#endif
