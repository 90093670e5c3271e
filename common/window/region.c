#include "window/region.h"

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

void gpuipc_region_offer(gpuipc_engine_t *engine, const void *address, size_t size,
                         const void *likely, gpuipc_offer_t *offer)
{
    gpuipc_buffer_t buffer = {0};
    find_buffer(engine->env, address, size, likely, &buffer);
    if (buffer.kind != GPUIPC_MEMORY_HOST) {
        /* From now on this rank has a context in which to map its peers' windows. */
        (void) gpuipc_ensure_workspace(&engine->gpus, &buffer);
    }
    gpuipc_offer_make(&engine->cache, &engine->gpus, NULL, &buffer, buffer.base, buffer.size, false,
                      offer);
}

/* A dynamic window keeps a region while anything in its pages is attached, freed parts and all. */
bool gpuipc_region_can_map(gpuipc_engine_t *engine, const gpuipc_remote_copy_t *copy)
{
    const gpuipc_offer_t *offer = &copy->offer;
    uint64_t offset = copy->remote - offer->export.base;
    return offset < offer->allocation_size && copy->size <= offer->allocation_size - offset &&
           (offer->on_request || !offer->for_window ||
            gpuipc_exposed_use(&engine->cache.exposed, copy->peer, offer->export.id));
}
