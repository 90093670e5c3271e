#include "engine/engine.h"

#include "util/size.h"

#include <assert.h>

typedef struct gpuipc_added_feature {
    gpuipc_feature_t calls;
    struct gpuipc_added_feature *next;
    max_align_t state[];
} added_t;

static void context_ended(gpuipc_gpus_t *gpus, int ordinal)
{
    gpuipc_engine_t *engine = GPUIPC_CONTAINER(gpus, gpuipc_engine_t, gpus);
    gpuipc_imports_forget_dead(&engine->cache.imports);
    for (added_t *feature = engine->features; feature != NULL; feature = feature->next) {
        if (feature->calls.context_ended != NULL) {
            feature->calls.context_ended(feature->state, ordinal);
        }
    }
}

gpuipc_engine_t *gpuipc_engine_create(const gpuipc_env_t *env)
{
    gpuipc_error_set("out of memory");
    gpuipc_engine_t *engine = calloc(1, sizeof(*engine));
    if (engine == NULL) {
        return NULL;
    }
    engine->env = env;
    engine->gpus = (gpuipc_gpus_t){.env = env,
                                   .marks = &engine->node.marks,
                                   .context_ended = context_ended,
                                   .lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_SETUP)};
    engine->posts =
        (gpuipc_posts_t){.gpus = &engine->gpus, .lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_TABLE)};
    engine->sync_copies.gpus = &engine->gpus;
    engine->remote = (gpuipc_remote_t){.cache = &engine->cache,
                                       .channel = &engine->channel,
                                       .gpus = &engine->gpus,
                                       .routes = &engine->routes};
    gpuipc_routes_init(&engine->routes, env, &engine->node);
    gpuipc_channel_init(&engine->channel, env, &engine->node);
    if (!gpuipc_cache_init(&engine->cache, env, &engine->node)) {
        gpuipc_engine_destroy(engine);
        return NULL;
    }
    gpuipc_remote_init(&engine->remote);
    return engine;
}

void *gpuipc_engine_add_feature(gpuipc_engine_t *engine, gpuipc_feature_t feature, size_t size)
{
    added_t *added = gpuipc_must_allocate(engine->env, sizeof(*added) + size);
    *added = (added_t){.calls = feature, .next = engine->features};
    engine->features = added;
    return added->state;
}

void gpuipc_engine_add_poller(gpuipc_engine_t *engine, gpuipc_poller_t poller)
{
    assert(engine->poller_count < GPUIPC_MOST_POLLERS);
    engine->pollers[engine->poller_count++] = poller;
}

bool gpuipc_engine_open(gpuipc_engine_t *engine)
{
    const gpuipc_settings_t *settings = &engine->env->settings;
    return gpuipc_node_create(&engine->node, (uint32_t) settings->inbox_size,
                              settings->host_ring_size);
}

void gpuipc_engine_destroy(gpuipc_engine_t *engine)
{
    gpuipc_node_t *node = &engine->node;
    if (node->segment != NULL) {
        gpuipc_channel_close(&engine->channel);
    }
    for (gpuipc_peer_t *peer = gpuipc_node_walk(node, NULL); peer != NULL;
         peer = gpuipc_node_walk(node, peer)) {
        gpuipc_engine_drop_peer(engine, peer);
    }
    for (added_t *feature = NULL; (feature = engine->features) != NULL; free(feature)) {
        engine->features = feature->next;
        if (feature->calls.destroy != NULL) {
            feature->calls.destroy(feature->state);
        }
    }
    gpuipc_cache_destroy(&engine->cache);
    gpuipc_gpus_destroy(&engine->gpus);
    gpuipc_routes_destroy(&engine->routes);
    if (node->segment != NULL) {
        gpuipc_node_destroy(node);
    }
    free(engine);
}

void gpuipc_engine_drop_peer(gpuipc_engine_t *engine, gpuipc_peer_t *peer)
{
    gpuipc_channel_flush(&engine->channel, peer);
    gpuipc_cache_drop_peer(&engine->cache, peer);
    for (added_t *feature = engine->features; feature != NULL; feature = feature->next) {
        if (feature->calls.drop_peer != NULL) {
            feature->calls.drop_peer(feature->state, peer);
        }
    }
    gpuipc_node_detach(&engine->node, peer);
}

/*
 * Open MPI does not tell its transports of a disconnect, so a program that spawns again and again
 * would keep every child's memory. Dropping may wait for kernels, which rings_only forbids.
 */
gpuipc_peer_t *gpuipc_engine_add_peer(gpuipc_engine_t *engine, const void *address, size_t size)
{
    gpuipc_node_t *node = &engine->node;
    for (gpuipc_peer_t *peer = gpuipc_node_walk(node, NULL);
         peer != NULL && !engine->env->settings.rings_only; peer = gpuipc_node_walk(node, peer)) {
        gpuipc_segment_t *segment = atomic_load(&peer->segment);
        if (segment != NULL && atomic_load(&segment->closed) != 0 &&
            !atomic_exchange(&peer->ended, true)) {
            gpuipc_engine_drop_peer(engine, peer);
        }
    }
    return gpuipc_node_add(node, address, size);
}

void gpuipc_warn_of_host_staging(gpuipc_engine_t *engine, uint64_t size)
{
    const gpuipc_env_t *env = engine->env;
    if (size >= 128 * GPUIPC_KIB && env->settings.warn_host_staging &&
        !atomic_exchange(&engine->warned, true) && gpuipc_node_first_to_warn(&engine->node)) {
        env->report.warn_host_staging(gpuipc_error());
    }
}

static int receive(gpuipc_engine_t *engine, bool one_thread)
{
    gpuipc_sync_copies_t *copies = &engine->sync_copies;
    bool defers = one_thread && !copies->may_defer;
    if (defers) {
        copies->may_defer = true;
    }
    int events = gpuipc_channel_receive(&engine->channel);
    if (defers) {
        copies->may_defer = false;
        gpuipc_sync_copies_finish(copies);
    }
    return events;
}

/* An idle pass adds to the latency of every message, so each part is asked before it is called. */
int gpuipc_engine_progress(gpuipc_engine_t *engine, bool one_thread)
{
    /* A receiver that waits for something calls us again, and may then look at its buffer. */
    gpuipc_sync_copies_finish(&engine->sync_copies);
    int events = gpuipc_channel_has_records(&engine->channel) ? receive(engine, one_thread) : 0;
    if (atomic_load_explicit(&engine->remote.has_answered, memory_order_relaxed)) {
        gpuipc_remote_resume(&engine->remote);
    }
    for (const gpuipc_poller_t *poller = engine->pollers + engine->poller_count;
         poller != engine->pollers;) {
        poller--;
        if (atomic_load_explicit(poller->work, memory_order_relaxed) != 0) {
            events += poller->poll(poller->state);
        }
    }
    if (atomic_load_explicit(&engine->gpus.first, memory_order_relaxed) != NULL) {
        events += gpuipc_gpus_progress(&engine->gpus);
    }
    if (atomic_load_explicit(&engine->channel.pending_count, memory_order_relaxed) > 0) {
        events += gpuipc_channel_send_pending(&engine->channel);
    }
    return events;
}
