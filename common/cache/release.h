/*
 * How an owner gets its peers to close their mappings, whether or not they are inside MPI.
 *
 * The owner puts the allocation's id in a queue in the peer's segment, takes a ticket from `asked`
 * and wakes the peer's helper thread. The helper closes what the queue names and raises `served`.
 * If the queue is full, `overflow` has it close all that is idle.
 *
 * The cache owns the helper. Any thread may ask; it holds no lock while it waits.
 */
#ifndef GPUIPC_CACHE_RELEASE_H
#define GPUIPC_CACHE_RELEASE_H

#include "cache/exports.h"
#include "cache/exposed.h"
#include "cache/imports.h"

enum {
    GPUIPC_RELEASE_CELLS = 256
};

/* In each segment. The queue follows it. */
typedef struct {
    alignas(GPUIPC_CACHE_LINE) _Atomic uint32_t listening;
    _Atomic uint32_t asked;
    _Atomic uint32_t served;
    _Atomic uint32_t overflow;
} gpuipc_release_requests_t;

typedef struct {
    gpuipc_node_t *node;
    const gpuipc_exposed_t *exposed;
    gpuipc_imports_t *imports;
    size_t in_segments;
    size_t in_peers;
    pthread_t thread;
    bool running;
    _Atomic bool stop;
} gpuipc_releaser_t;

/* Before the node is created. */
void gpuipc_releaser_init(gpuipc_releaser_t *releaser, gpuipc_node_t *node,
                          const gpuipc_exposed_t *exposed, gpuipc_imports_t *imports);
/* Sets the error on failure. */
bool gpuipc_releaser_start(gpuipc_releaser_t *releaser);
void gpuipc_releaser_stop(gpuipc_releaser_t *releaser);

/* Asks the holders of each record to let go. A holder without a peer stands for a window's users.
 */
void gpuipc_release_ask(const gpuipc_releaser_t *releaser, gpuipc_exported_t *records);

/*
 * Waits for those asked, until one deadline for all. A peer that missed an earlier deadline and has
 * not caught up is not waited for. False if the deadline passed.
 */
bool gpuipc_release_wait(const gpuipc_releaser_t *releaser, const gpuipc_exported_t *records,
                         uint64_t deadline);

/* Asks one peer to let go of all our memory, and waits for it. */
void gpuipc_release_all(const gpuipc_releaser_t *releaser, gpuipc_peer_t *peer, uint64_t deadline);

#endif
