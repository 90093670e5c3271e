#include "transfer/region.h"

#include <string.h>
#include <unistd.h>

enum {
    /* Both vendors start every allocation at a multiple of this. */
    ALLOCATION_ALIGNMENT = 256
};

/* The middle of a range of several pages is in the part that was asked for. */
static void find_buffer(const gpuipc_env_t *env, const char *address, size_t size,
                        const char *likely, gpuipc_buffer_t *buffer)
{
    buffer->kind = GPUIPC_MEMORY_HOST;
    if ((uintptr_t) likely - (uintptr_t) address < size) {
        gpuipc_query(env, likely, buffer);
    }
    if (buffer->kind == GPUIPC_MEMORY_HOST) {
        gpuipc_query(env, address + size / 2, buffer);
    }
    size_t unsure = size <= (size_t) sysconf(_SC_PAGESIZE) ? size : 0;
    for (size_t at = 0; at < unsure && buffer->kind == GPUIPC_MEMORY_HOST;
         at += ALLOCATION_ALIGNMENT) {
        gpuipc_query(env, address + at, buffer);
    }
}

/* We are not told who shares the window, so a free asks every peer to let go. */
static void export_to_all(gpuipc_engine_t *engine, const gpuipc_buffer_t *buffer,
                          gpuipc_offer_t *offer)
{
    gpuipc_node_t *node = &engine->node;
    for (gpuipc_peer_t *peer = gpuipc_node_walk(node, NULL);
         peer != NULL && offer->source != GPUIPC_SOURCE_EXPORT_FAILED;
         peer = gpuipc_node_walk(node, peer)) {
        if (!gpuipc_node_is_self(node, peer) && atomic_load(&peer->endpoint) != NULL &&
            gpuipc_node_attach(node, peer) != NULL) {
            gpuipc_offer_export(engine, peer, buffer, offer);
        }
    }
    uint64_t listed = 0;
    if (offer->source == GPUIPC_SOURCE_EXPORTED) {
        (void) atomic_compare_exchange_strong(gpuipc_segment_exposed(node->segment, buffer->id),
                                              &listed, buffer->id);
    }
}

void gpuipc_region_describe(gpuipc_engine_t *engine, const void *address, size_t size,
                            const void *likely, gpuipc_region_t *region)
{
    const gpuipc_env_t *env = engine->env;
    gpuipc_offer_t *offer = &region->offer;
    gpuipc_buffer_t buffer;
    memset(region, 0, sizeof(*region));
    region->size = 1;
    find_buffer(env, address, size, likely, &buffer);
    if (buffer.kind == GPUIPC_MEMORY_HOST) {
        offer->source = GPUIPC_SOURCE_HOST;
        return;
    }
    /* From now on this rank has a context in which to map its peers' windows. */
    gpuipc_gpu_t *gpu = gpuipc_engine_gpu(engine, &buffer);
    pthread_mutex_lock(&engine->lock);
    gpuipc_engine_house(engine, gpu, &buffer);
    pthread_mutex_unlock(&engine->lock);
    offer->device = gpu->info;
    offer->source = !env->settings.use_ipc               ? GPUIPC_SOURCE_NO_IPC
                    : buffer.kind != GPUIPC_MEMORY_PLAIN ? GPUIPC_SOURCE_UNEXPORTABLE
                                                         : GPUIPC_SOURCE_WITHHELD;
    /* Nobody may ever open this export. */
    bool may_leak = env->device->exports_may_leak != NULL && env->device->exports_may_leak();
    if (offer->source == GPUIPC_SOURCE_WITHHELD && !env->settings.rings_only && !may_leak) {
        gpuipc_fence_wait(env, NULL, &buffer);
        export_to_all(engine, &buffer, offer);
        region->size = buffer.size;
    }
}

/* A dynamic window keeps a region while anything in its pages is attached, freed parts and all. */
bool gpuipc_region_can_map(gpuipc_engine_t *engine, gpuipc_peer_t *owner,
                           const gpuipc_region_t *region, uint64_t address, uint64_t size)
{
    const gpuipc_export_t *export = &region->offer.export;
    uint64_t offset = address - export->base;
    if (region->offer.source != GPUIPC_SOURCE_EXPORTED || offset >= region->size ||
        size > region->size - offset) {
        return false;
    }
    gpuipc_segment_t *segment = gpuipc_node_attach(&engine->node, owner);
    return segment != NULL &&
           atomic_load(gpuipc_segment_exposed(segment, export->id)) == export->id;
}
