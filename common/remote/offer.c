#include "remote/offer.h"

#include "gpu/default_stream.h"
#include "util/size.h"

#include <unistd.h>

enum {
    /* Both vendors start every allocation at a multiple of this. */
    ALLOCATION_ALIGNMENT = 256
};

static bool waits_for_request(gpuipc_cache_t *cache, const gpuipc_buffer_t *buffer)
{
    const gpuipc_device_t *device = cache->env->device;
    return device->exports_may_leak != NULL && device->exports_may_leak() &&
           !gpuipc_exports_have(&cache->exports, buffer);
}

/* An allocation for which the list of exposed ones has no room is not exported for a window. */
static gpuipc_source_t export(gpuipc_cache_t *cache, gpuipc_peer_t *peer,
                              const gpuipc_buffer_t *buffer, gpuipc_export_t *exported)
{
    if (peer == NULL && !gpuipc_exposed_add(&cache->exposed, buffer->id)) {
        return GPUIPC_SOURCE_WITHHELD;
    }
    if (gpuipc_cache_export(cache, buffer, false, peer, exported)) {
        return GPUIPC_SOURCE_EXPORTED;
    }
    gpuipc_log(&cache->env->report, GPUIPC_LOG_DECISION, "cannot export a buffer: %s",
               gpuipc_error());
    if (peer == NULL) {
        gpuipc_exposed_remove(&cache->exposed, buffer->id);
    }
    return GPUIPC_SOURCE_EXPORT_FAILED;
}

void gpuipc_offer_make(gpuipc_cache_t *cache, gpuipc_gpus_t *gpus, gpuipc_peer_t *peer,
                       const gpuipc_buffer_t *buffer, const void *address, uint64_t size,
                       bool asked, gpuipc_offer_t *offer)
{
    const gpuipc_env_t *env = cache->env;
    memset(offer, 0, sizeof(*offer));
    offer->source = GPUIPC_SOURCE_HOST;
    offer->for_window = peer == NULL;
    if (buffer->kind == GPUIPC_MEMORY_HOST) {
        return;
    }
    offer->device = gpuipc_gpu_of(gpus, buffer)->info;
    offer->allocation_size = buffer->size;
    if (!env->settings.use_ipc) {
        offer->source = GPUIPC_SOURCE_NO_IPC;
    } else if (buffer->kind != GPUIPC_MEMORY_PLAIN ||
               !gpuipc_buffer_covers(buffer, address, size)) {
        offer->source = GPUIPC_SOURCE_UNEXPORTABLE;
    } else if (env->settings.rings_only ||
               (peer != NULL && gpuipc_node_is_self(cache->exposed.node, peer))) {
        offer->source = GPUIPC_SOURCE_WITHHELD;
    } else if (!asked && waits_for_request(cache, buffer)) {
        offer->source = GPUIPC_SOURCE_EXPORTED;
        offer->on_request = true;
        offer->export =
            (gpuipc_export_t){.id = buffer->id,
                              .base = (uintptr_t) buffer->base,
                              .block_id = buffer->id,
                              .block_size = gpuipc_round_up(buffer->size, 2 * GPUIPC_MIB)};
    } else {
        offer->source = export(cache, peer, buffer, &offer->export);
    }
    /* The peer will copy with no word to us. */
    if (offer->source == GPUIPC_SOURCE_EXPORTED && !asked) {
        gpuipc_prior_work_wait(env, NULL, buffer);
    }
}

/* The middle of a range of several pages is in the part that was asked for. */
void gpuipc_offer_window(gpuipc_cache_t *cache, gpuipc_gpus_t *gpus, const char *address,
                         size_t size, const void *likely, gpuipc_offer_t *offer)
{
    gpuipc_buffer_t buffer = {.kind = GPUIPC_MEMORY_HOST};
    if ((uintptr_t) likely - (uintptr_t) address < size) {
        gpuipc_query(cache->env, likely, &buffer);
    }
    if (buffer.kind == GPUIPC_MEMORY_HOST) {
        gpuipc_query(cache->env, address + size / 2, &buffer);
    }
    size_t unsure = size <= (size_t) sysconf(_SC_PAGESIZE) ? size : 0;
    for (size_t at = 0; at < unsure && buffer.kind == GPUIPC_MEMORY_HOST;
         at += ALLOCATION_ALIGNMENT) {
        gpuipc_query(cache->env, address + at, &buffer);
    }
    if (buffer.kind != GPUIPC_MEMORY_HOST) {
        /* From now on this rank has a context in which to map its peers' windows. */
        (void) gpuipc_ensure_workspace(gpus, &buffer);
    }
    gpuipc_offer_make(cache, gpus, NULL, &buffer, buffer.base, buffer.size, false, offer);
}
