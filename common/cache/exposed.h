/*
 * The allocations that a process has exported for windows and not yet freed. Their handles reach
 * peers that the owner is not told of, and may outlive the allocation. So the owner lists them in
 * its segment, and a peer looks there before each use. In its own segment the peer notes that it
 * did, which tells the owner whom to ask at the free.
 *
 * The cache owns the object. It has no lock, and any thread may call it.
 */
#ifndef GPUIPC_CACHE_EXPOSED_H
#define GPUIPC_CACHE_EXPOSED_H

#include "node/node.h"

typedef struct {
    gpuipc_node_t *node;
    size_t in_segments;
} gpuipc_exposed_t;

/* Before the node is created. */
void gpuipc_exposed_init(gpuipc_exposed_t *exposed, gpuipc_node_t *node);

/* For the owner. Adding fails if the list has no room for that id. */
bool gpuipc_exposed_add(const gpuipc_exposed_t *exposed, uint64_t id);
void gpuipc_exposed_remove(const gpuipc_exposed_t *exposed, uint64_t id);
/* True for every peer that has used the allocation, and now and then for another. */
bool gpuipc_exposed_may_be_used_by(const gpuipc_exposed_t *exposed, gpuipc_peer_t *peer,
                                   uint64_t id);

/* For a peer that is about to map the allocation. False if the owner lists it no more. */
bool gpuipc_exposed_use(const gpuipc_exposed_t *exposed, gpuipc_peer_t *owner, uint64_t id);

#endif
