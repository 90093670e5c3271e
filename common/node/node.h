/*
 * This process among the others of its node: its segment, its descriptor server and its peers. The
 * engine owns it. Any thread may call anything but reserve, create and destroy. A peer lives as
 * long as the node, so pointers to it need no lock. Two processes attach each other's segments when
 * either first needs to.
 *
 * The layers above keep their own state in each peer and in each segment, in room that they reserve
 * here. It starts as zeroes.
 */
#ifndef GPUIPC_NODE_NODE_H
#define GPUIPC_NODE_NODE_H

#include "node/descriptor_server.h"
#include "node/marks.h"
#include "node/segment.h"

/* Raise with every change to what lies in a segment or travels through one. */
enum {
    GPUIPC_PROTOCOL = 5
};

/* What a process publishes about itself. `protocol` stays first in every version. */
typedef struct {
    uint32_t protocol;
    uint32_t user;
    /* Random and never 0: names the process and its socket. */
    uint64_t token;
    uint64_t network_namespace;
    uint64_t pid_namespace;
    uint64_t pid;
    uint64_t inbox_size;
} gpuipc_address_t;

enum {
    GPUIPC_PEER_ROOM = 256,
    GPUIPC_PEER_BUCKETS = 256
};

typedef struct gpuipc_peer {
    gpuipc_address_t address;
    /* NULL until attached, and after a detach. */
    _Atomic(gpuipc_segment_t *) segment;
    gpuipc_segment_t *mapping;
    /* Its process was found to have ended. */
    _Atomic bool ended;
    struct gpuipc_peer *next;
    alignas(uint64_t) unsigned char room[GPUIPC_PEER_ROOM];
} gpuipc_peer_t;

typedef struct {
    size_t reserved_in_peers;
    size_t reserved_in_segments;
    gpuipc_address_t address;
    gpuipc_segment_t *segment;
    int segment_fd;
    gpuipc_descriptor_server_t server;
    /* Negative unless this process has given the node's warning. */
    int warning_socket;
    gpuipc_marks_t marks;
    /* Guards adding, attaching and detaching peers. */
    gpuipc_lock_t lock;
    _Atomic(gpuipc_peer_t *) peers[GPUIPC_PEER_BUCKETS];
} gpuipc_node_t;

/*
 * Each returns an offset. A node starts as zeroes. Room in segments is reserved before the node is
 * created, and in the same order in every process.
 */
size_t gpuipc_node_reserve_in_peers(gpuipc_node_t *node, size_t size);
size_t gpuipc_node_reserve_in_segments(gpuipc_node_t *node, size_t size);

static inline void *gpuipc_peer_room(gpuipc_peer_t *peer, size_t offset)
{
    return peer->room + offset;
}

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

/* The peer's segment. First contact waits for the peer's server. Sets the error on failure. */
gpuipc_segment_t *gpuipc_node_attach(gpuipc_node_t *node, gpuipc_peer_t *peer);
void gpuipc_node_detach(gpuipc_node_t *node, gpuipc_peer_t *peer);

/* True for the first process on the node to call, as far as it can tell. Each calls once. */
bool gpuipc_node_first_to_warn(gpuipc_node_t *node);

static inline bool gpuipc_node_is_self(const gpuipc_node_t *node, const gpuipc_peer_t *peer)
{
    return peer->address.token == node->address.token;
}

#endif
