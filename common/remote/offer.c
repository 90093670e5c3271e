#include "remote/offer.h"

#include "gpu/default_stream.h"
#include "util/size.h"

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
