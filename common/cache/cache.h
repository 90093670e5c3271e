/*
 * The handle cache: what we exported, what we imported, and the threads and hooks that keep both
 * true. Those start with the first export or import. The engine owns the cache, and any thread may
 * call it.
 */
#ifndef GPUIPC_CACHE_CACHE_H
#define GPUIPC_CACHE_CACHE_H

#include "cache/frees.h"
#include "cache/release.h"

typedef struct {
    const gpuipc_env_t *env;
    gpuipc_exports_t exports;
    gpuipc_exposed_t exposed;
    gpuipc_imports_t imports;
    gpuipc_releaser_t releaser;
    gpuipc_frees_t frees;
    /* Of a flag in each peer: we have given it a handle. */
    size_t in_peers;
    _Atomic bool has_exposed;
    gpuipc_lock_t start_lock;
    _Atomic bool started;
} gpuipc_cache_t;

/* Before the node is created. The object must be zero. It is destroyed even if this fails. */
bool gpuipc_cache_init(gpuipc_cache_t *cache, const gpuipc_env_t *env, gpuipc_node_t *node);
void gpuipc_cache_destroy(gpuipc_cache_t *cache);

/*
 * Lets `peer` map a plain allocation until it is freed. NULL stands for any peer that finds it in
 * the list of exposed allocations. Sets the error on failure.
 */
bool gpuipc_cache_export(gpuipc_cache_t *cache, const gpuipc_buffer_t *buffer, bool is_ring,
                         gpuipc_peer_t *peer, gpuipc_export_t *export);

/* Closes our mappings of the peer's memory, and waits for it to close its mappings of ours. */
void gpuipc_cache_drop_peer(gpuipc_cache_t *cache, gpuipc_peer_t *peer);

/* As gpuipc_imports_get. */
gpuipc_import_result_t gpuipc_cache_import(gpuipc_cache_t *cache, const gpuipc_wanted_t *wanted,
                                           gpuipc_import_t **import);

#endif
