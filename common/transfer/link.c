#include "transfer/link.h"

#include "util/thread.h"

#include <stdlib.h>
#include <string.h>

/* A refusal may have been about one allocation, so it is put to the test again now and then. */
#define REFUSAL_LIFETIME (10000 * GPUIPC_MILLISECOND)

void gpuipc_link_free(gpuipc_link_t *link)
{
    while (link->pairs != NULL) {
        gpuipc_pair_t *pair = link->pairs;
        link->pairs = pair->next;
        free(pair);
    }
    free(link);
}

gpuipc_pair_t *gpuipc_link_pair(const gpuipc_env_t *env, gpuipc_link_t *link,
                                const gpuipc_gpu_t *gpu, const gpuipc_uuid_t *remote)
{
    for (gpuipc_pair_t *pair = link->pairs; pair != NULL; pair = pair->next) {
        if (pair->gpu == gpu && memcmp(&pair->remote, remote, sizeof(*remote)) == 0) {
            return pair;
        }
    }
    gpuipc_pair_t *pair = malloc(sizeof(*pair));
    if (pair == NULL) {
        gpuipc_fatal(&env->report, "out of memory");
    }
    *pair = (gpuipc_pair_t){.gpu = gpu, .remote = *remote, .next = link->pairs};
    link->pairs = pair;
    return pair;
}

bool gpuipc_pair_is_refused(const gpuipc_pair_t *pair)
{
    return !pair->has_worked && pair->refused_until != 0 && gpuipc_now() < pair->refused_until;
}

static gpuipc_wanted_t want(const gpuipc_cache_t *cache, const gpuipc_link_t *link,
                            gpuipc_pair_t *pair, const gpuipc_export_t *exported, bool is_ring)
{
    if (pair->aperture == 0 && !is_ring) {
        pair->aperture = cache->env->device->aperture(&pair->gpu->info.uuid, &pair->remote);
    }
    return (gpuipc_wanted_t){.peer = link->peer,
                             .exported = exported,
                             .context = &pair->gpu->home,
                             .aperture = pair->aperture,
                             .is_ring = is_ring};
}

gpuipc_import_t *gpuipc_link_find(gpuipc_cache_t *cache, const gpuipc_link_t *link,
                                  gpuipc_pair_t *pair, const gpuipc_export_t *exported)
{
    const gpuipc_wanted_t wanted = want(cache, link, pair, exported, false);
    return gpuipc_imports_find(&cache->imports, &wanted);
}

bool gpuipc_link_make_room(gpuipc_cache_t *cache, const gpuipc_link_t *link, gpuipc_pair_t *pair,
                           const gpuipc_export_t *exported)
{
    const gpuipc_wanted_t wanted = want(cache, link, pair, exported, false);
    return gpuipc_imports_make_room(&cache->imports, &wanted);
}

gpuipc_import_result_t gpuipc_link_import(gpuipc_cache_t *cache, const gpuipc_link_t *link,
                                          gpuipc_pair_t *pair, const gpuipc_export_t *exported,
                                          bool is_ring, gpuipc_import_t **import)
{
    if (gpuipc_pair_is_refused(pair)) {
        gpuipc_error_set("the driver does not map memory between the two devices");
        return GPUIPC_IMPORT_REFUSED;
    }
    const gpuipc_wanted_t wanted = want(cache, link, pair, exported, is_ring);
    gpuipc_import_result_t result = gpuipc_cache_import(cache, &wanted, import);
    if (result == GPUIPC_IMPORT_MAPPED) {
        pair->has_worked = true;
    } else if (result == GPUIPC_IMPORT_REFUSED) {
        pair->refused_until = gpuipc_now() + REFUSAL_LIFETIME;
    } else if (result == GPUIPC_IMPORT_NO_PEER_ACCESS) {
        pair->refused_until = UINT64_MAX;
    }
    return result;
}

void gpuipc_pin_host_ring(const gpuipc_env_t *env, gpuipc_pin_t *pin, gpuipc_segment_t *segment,
                          const gpuipc_gpu_t *gpu)
{
    if (pin->context.id == gpu->home.id || gpuipc_context_is_alive(env->device, &pin->context)) {
        return;
    }
    *pin = (gpuipc_pin_t){.context = gpu->home, .address = gpuipc_segment_host_slots(segment)};
    gpuipc_scope_t scope;
    gpuipc_enter(env, gpu->home.handle, &scope);
    if (env->device->pin(pin->address, segment->size - segment->host_ring_offset) != GPUIPC_OK) {
        pin->address = NULL;
        gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "a host ring stays pageable: %s",
                   gpuipc_error());
    }
    gpuipc_leave(env, &scope);
}

void gpuipc_unpin(const gpuipc_env_t *env, gpuipc_pin_t *pin)
{
    gpuipc_scope_t scope;
    if (pin->address != NULL && gpuipc_context_is_alive(env->device, &pin->context) &&
        env->device->enter(pin->context.handle, &scope) == GPUIPC_OK) {
        env->device->unpin(pin->address);
        (void) env->device->leave(&scope);
    }
    *pin = (gpuipc_pin_t){0};
}
