#include "transfer/region.h"

#include "util/size.h"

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

/*
 * For any peer, since we are not told who shares the window. An allocation for which the list has
 * no room is not exported.
 */
static void expose(gpuipc_engine_t *engine, const gpuipc_buffer_t *buffer, gpuipc_offer_t *offer)
{
    const gpuipc_exposed_t *exposed = &engine->cache.exposed;
    if (gpuipc_exposed_add(exposed, buffer->id)) {
        gpuipc_offer_export(engine, NULL, buffer, offer);
        if (offer->source != GPUIPC_SOURCE_EXPORTED) {
            gpuipc_exposed_remove(exposed, buffer->id);
        }
    }
}

/* Returns whether the buffer may be exported. */
static bool classify(gpuipc_engine_t *engine, const gpuipc_buffer_t *buffer,
                     gpuipc_region_t *region)
{
    const gpuipc_settings_t *settings = &engine->env->settings;
    gpuipc_offer_t *offer = &region->offer;
    memset(region, 0, sizeof(*region));
    if (buffer->kind == GPUIPC_MEMORY_HOST) {
        region->size = 1;
        offer->source = GPUIPC_SOURCE_HOST;
        return false;
    }
    region->size = gpuipc_max(buffer->size, 1);
    /* From now on this rank has a context in which to map its peers' windows. */
    gpuipc_gpu_t *gpu = gpuipc_engine_gpu(engine, buffer);
    pthread_mutex_lock(&engine->lock);
    gpuipc_engine_house(engine, gpu, buffer);
    pthread_mutex_unlock(&engine->lock);
    offer->device = gpu->info;
    offer->source = !settings->use_ipc                    ? GPUIPC_SOURCE_NO_IPC
                    : buffer->kind != GPUIPC_MEMORY_PLAIN ? GPUIPC_SOURCE_UNEXPORTABLE
                                                          : GPUIPC_SOURCE_WITHHELD;
    return offer->source == GPUIPC_SOURCE_WITHHELD && !settings->rings_only;
}

void gpuipc_region_describe(gpuipc_engine_t *engine, const void *address, size_t size,
                            const void *likely, gpuipc_region_t *region)
{
    gpuipc_buffer_t buffer;
    find_buffer(engine->env, address, size, likely, &buffer);
    if (!classify(engine, &buffer, region)) {
        return;
    }
    gpuipc_fence_wait(engine->env, NULL, &buffer);
    if (gpuipc_exports_may_leak(engine->env)) {
        gpuipc_offer_on_request(&buffer, &region->offer);
    } else {
        expose(engine, &buffer, &region->offer);
    }
}

void gpuipc_region_answer(gpuipc_engine_t *engine, gpuipc_peer_t *peer, const void *address,
                          size_t size, gpuipc_region_t *region)
{
    gpuipc_buffer_t buffer;
    gpuipc_query(engine->env, address, &buffer);
    if (classify(engine, &buffer, region) && gpuipc_buffer_covers(&buffer, address, size)) {
        (void) peer;
        expose(engine, &buffer, &region->offer);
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
    if (region->offer.on_request) {
        return true;
    }
    return gpuipc_exposed_use(&engine->cache.exposed, owner, export->id);
}
