#include "cache/cache.h"

#include "util/thread.h"

bool gpuipc_cache_init(gpuipc_cache_t *cache, const gpuipc_env_t *env, gpuipc_node_t *node)
{
    cache->env = env;
    cache->frees.env = env;
    cache->frees.releaser = &cache->releaser;
    cache->frees.exports = &cache->exports;
    cache->frees.imports = &cache->imports;
    cache->in_peers = gpuipc_node_reserve_in_peers(node, sizeof(_Atomic bool));
    gpuipc_lock_init(&cache->start_lock, GPUIPC_LOCK_CACHE_START);
    gpuipc_exposed_init(&cache->exposed, node);
    gpuipc_releaser_init(&cache->releaser, node, &cache->exposed, &cache->imports);
    bool exports_ready = gpuipc_exports_init(&cache->exports, env);
    return gpuipc_imports_init(&cache->imports, env) && exports_ready;
}

void gpuipc_cache_destroy(gpuipc_cache_t *cache)
{
    gpuipc_frees_stop(&cache->frees);
    /* An owner that finds the helper gone takes its mappings for closed. */
    gpuipc_imports_close_idle(&cache->imports, NULL);
    gpuipc_releaser_stop(&cache->releaser);
    gpuipc_imports_destroy(&cache->imports);
    gpuipc_exports_destroy(&cache->exports);
}

static bool start_threads(gpuipc_cache_t *cache)
{
    const gpuipc_settings_t *settings = &cache->env->settings;
    if (settings->rings_only || !settings->release_on_free) {
        return true;
    }
    if (!cache->releaser.running) {
        if (!gpuipc_releaser_start(&cache->releaser)) {
            return false;
        }
        gpuipc_watch_for_exit();
    }
    return gpuipc_frees_start(&cache->frees);
}

/* Without its threads the cache would hold freed memory, so it then takes nothing. */
static bool start(gpuipc_cache_t *cache)
{
    if (!atomic_load_explicit(&cache->started, memory_order_acquire)) {
        gpuipc_lock(&cache->start_lock);
        atomic_store(&cache->started, atomic_load(&cache->started) || start_threads(cache));
        gpuipc_unlock(&cache->start_lock);
    }
    return atomic_load_explicit(&cache->started, memory_order_acquire);
}

static _Atomic bool *has_handle(gpuipc_cache_t *cache, gpuipc_peer_t *peer)
{
    return peer != NULL ? gpuipc_peer_room(peer, cache->in_peers) : &cache->has_exposed;
}

bool gpuipc_cache_export(gpuipc_cache_t *cache, const gpuipc_buffer_t *buffer, bool is_ring,
                         gpuipc_peer_t *peer, gpuipc_export_t *export)
{
    gpuipc_exported_t *stale = NULL;
    bool offered = start(cache) &&
                   gpuipc_exports_offer(&cache->exports, buffer, is_ring, peer, export, &stale);
    if (offered) {
        atomic_store_explicit(has_handle(cache, peer), true, memory_order_relaxed);
    }
    if (stale != NULL) {
        gpuipc_frees_noticed(&cache->frees, stale);
    }
    return offered;
}

gpuipc_import_result_t gpuipc_cache_import(gpuipc_cache_t *cache, const gpuipc_wanted_t *wanted,
                                           gpuipc_import_t **import)
{
    return start(cache) ? gpuipc_imports_get(&cache->imports, wanted, import)
                        : GPUIPC_IMPORT_NO_MEMORY;
}

void gpuipc_cache_drop_peer(gpuipc_cache_t *cache, gpuipc_peer_t *peer)
{
    gpuipc_imports_close_idle(&cache->imports, peer);
    if (atomic_exchange(has_handle(cache, peer), false) || atomic_load(&cache->has_exposed)) {
        gpuipc_release_all(&cache->releaser, peer,
                           gpuipc_now() +
                               cache->env->settings.free_timeout_ms * GPUIPC_MILLISECOND);
    }
}
