#include "transfer/offer.h"

#include "transfer/blocking.h"
#include "transfer/fence.h"
#include "util/size.h"

#include <string.h>

void gpuipc_offer_export(gpuipc_engine_t *engine, gpuipc_peer_t *peer,
                         const gpuipc_buffer_t *buffer, gpuipc_offer_t *offer)
{
    offer->source = GPUIPC_SOURCE_EXPORTED;
    if (!gpuipc_cache_export(&engine->cache, buffer, false, peer, &offer->export)) {
        gpuipc_log(&engine->env->report, GPUIPC_LOG_DECISION, "cannot export a buffer: %s",
                   gpuipc_error());
        offer->source = GPUIPC_SOURCE_EXPORT_FAILED;
    }
}

void gpuipc_offer_on_request(const gpuipc_buffer_t *buffer, gpuipc_offer_t *offer)
{
    offer->source = GPUIPC_SOURCE_EXPORTED;
    offer->on_request = true;
    offer->export = (gpuipc_export_t){.id = buffer->id,
                                      .base = (uintptr_t) buffer->base,
                                      .block_id = buffer->id,
                                      .block_size = gpuipc_round_up(buffer->size, 2 * GPUIPC_MIB)};
}

static void offer_plain(gpuipc_engine_t *engine, gpuipc_peer_t *peer, const gpuipc_buffer_t *buffer,
                        gpuipc_offer_t *offer)
{
    const gpuipc_env_t *env = engine->env;
    if (env->settings.rings_only || gpuipc_node_is_self(&engine->node, peer)) {
        offer->source = GPUIPC_SOURCE_WITHHELD;
        return;
    }
    if (gpuipc_exports_may_leak(env) && !gpuipc_exports_have(&engine->cache.exports, buffer)) {
        gpuipc_offer_on_request(buffer, offer);
    } else {
        gpuipc_offer_export(engine, peer, buffer, offer);
    }
    if (offer->source == GPUIPC_SOURCE_EXPORTED) {
        gpuipc_fence_wait(env, NULL, buffer);
    }
}

void gpuipc_offer(gpuipc_engine_t *engine, gpuipc_peer_t *peer, const void *address, size_t size,
                  gpuipc_offer_t *offer)
{
    memset(offer, 0, sizeof(*offer));
    gpuipc_buffer_t buffer;
    gpuipc_query(engine->env, address, &buffer);
    if (buffer.kind == GPUIPC_MEMORY_HOST) {
        offer->source = GPUIPC_SOURCE_HOST;
        return;
    }
    gpuipc_blocking_finish(engine);
    gpuipc_posts_note(engine->env, &engine->posts, &buffer);
    offer->device = gpuipc_engine_gpu(engine, &buffer)->info;
    if (!engine->env->settings.use_ipc) {
        offer->source = GPUIPC_SOURCE_NO_IPC;
    } else if (buffer.kind != GPUIPC_MEMORY_PLAIN ||
               !gpuipc_buffer_covers(&buffer, address, size)) {
        offer->source = GPUIPC_SOURCE_UNEXPORTABLE;
    } else {
        offer_plain(engine, peer, &buffer, offer);
    }
}

bool gpuipc_buffer_reaches(const gpuipc_env_t *env, const gpuipc_buffer_t *buffer,
                           const char *address, uint64_t size)
{
    if (buffer->kind != GPUIPC_MEMORY_VIRTUAL) {
        return gpuipc_buffer_covers(buffer, address, size);
    }
    gpuipc_buffer_t end;
    gpuipc_query(env, address + size - 1, &end);
    return end.kind == GPUIPC_MEMORY_VIRTUAL ||
           (end.kind != GPUIPC_MEMORY_HOST && end.id == buffer->id);
}
