#include "transfer/access.h"

#include "transfer/blocking.h"
#include "transfer/served.h"
#include "util/size.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BOUNCE_PIECE (4 * GPUIPC_MIB)

static void count(const gpuipc_engine_t *engine, gpuipc_counter_t counter)
{
    gpuipc_count(engine->env->counters, counter, 1);
}

/* Between a device here and the peer's host memory. */
static bool bounce(gpuipc_engine_t *engine, gpuipc_access_t *access)
{
    void *between = malloc(gpuipc_min(access->size, BOUNCE_PIECE));
    bool copied = between != NULL;
    for (uint64_t done = 0; copied && done < access->size; done += BOUNCE_PIECE) {
        size_t size = gpuipc_min(access->size - done, BOUNCE_PIECE);
        if (access->writes) {
            gpuipc_blocking_copy(engine, between, access->local + done, size);
        }
        copied = access->copy_host(access, between, access->remote + done, size);
        if (copied && !access->writes) {
            gpuipc_blocking_copy(engine, access->local + done, between, size);
        }
    }
    gpuipc_blocking_finish(engine);
    free(between);
    return copied;
}

/* Under the lock. Host memory is copied in a context that the program has; we make none. */
static gpuipc_gpu_t *gpu_for_host(const gpuipc_engine_t *engine, const gpuipc_uuid_t *target)
{
    gpuipc_gpu_t *chosen = NULL;
    for (gpuipc_gpu_t *gpu = engine->gpus; gpu != NULL; gpu = gpu->next) {
        if (gpuipc_context_is_alive(engine->env->device, &gpu->home) &&
            (chosen == NULL || memcmp(&gpu->info.uuid, target, sizeof(*target)) == 0)) {
            chosen = gpu;
        }
    }
    return chosen;
}

typedef enum {
    STARTED,
    NEEDS_HANDLE,
    NOT_DIRECT
} outcome_t;

/* Under the lock. */
static outcome_t map(gpuipc_engine_t *engine, gpuipc_access_t *access)
{
    gpuipc_cache_t *cache = &engine->cache;
    const gpuipc_offer_t *offer = &access->region.offer;
    gpuipc_link_t *link = access->peer->link;
    gpuipc_pair_t *pair = gpuipc_link_pair(engine->env, link, access->gpu, &offer->device.uuid);
    gpuipc_import_result_t result = GPUIPC_IMPORT_NO_ROOM;
    if (!offer->on_request) {
        result = gpuipc_link_import(cache, link, pair, &offer->export, false, &access->import);
    } else if ((access->import = gpuipc_link_find(cache, link, pair, &offer->export)) != NULL) {
        result = GPUIPC_IMPORT_MAPPED;
    } else if (!gpuipc_pair_is_refused(pair) &&
               gpuipc_link_make_room(cache, link, pair, &offer->export)) {
        return NEEDS_HANDLE;
    }
    /* A refusal is counted by the get that serves the access. */
    if (result != GPUIPC_IMPORT_MAPPED && !gpuipc_pair_is_refused(pair)) {
        count(engine, result == GPUIPC_IMPORT_NO_ROOM ? GPUIPC_COUNT_FALLBACK_CACHE_FULL
                                                      : GPUIPC_COUNT_FALLBACK_OPEN_FAILED);
    }
    return result == GPUIPC_IMPORT_MAPPED ? STARTED : NOT_DIRECT;
}

/* Under the lock. */
static outcome_t map_and_copy(gpuipc_engine_t *engine, gpuipc_access_t *access,
                              const gpuipc_buffer_t *buffer)
{
    const gpuipc_env_t *env = engine->env;
    const gpuipc_offer_t *offer = &access->region.offer;
    outcome_t outcome = map(engine, access);
    if (outcome != STARTED) {
        return outcome;
    }
    char *mapped = access->import->base + (access->remote - offer->export.base);
    const gpuipc_copy_t copy = {
        .to = access->writes ? mapped : access->local,
        .from = access->writes ? access->local : mapped,
        .size = access->size,
        .for_kernel = gpuipc_gpu_kernel_reaches(env, access->gpu, buffer, &offer->device)};
    if (gpuipc_gpu_submit(env, access->gpu, GPUIPC_LANE_WINDOW, &access->op, &copy) != GPUIPC_OK) {
        count(engine, GPUIPC_COUNT_FALLBACK_COPY_FAILED);
        gpuipc_imports_put(&engine->cache.imports, access->import);
        return NOT_DIRECT;
    }
    access->gpu->users++;
    atomic_fetch_add(&engine->work, 1);
    return STARTED;
}

static outcome_t start_direct(gpuipc_engine_t *engine, gpuipc_access_t *access,
                              const gpuipc_buffer_t *buffer)
{
    const gpuipc_settings_t *settings = &engine->env->settings;
    if (engine->env->device == NULL || !settings->use_ipc || settings->rings_only ||
        !gpuipc_region_can_map(engine, access->peer, &access->region, access->remote,
                               access->size)) {
        return NOT_DIRECT;
    }
    const gpuipc_device_t *device = engine->env->device;
    gpuipc_buffer_t place = *buffer;
    bool has_place = buffer->kind != GPUIPC_MEMORY_HOST ||
                     (device->current_context != NULL && device->current_context(&place));
    gpuipc_fence_wait(engine->env, NULL, buffer);
    access->gpu = has_place ? gpuipc_engine_gpu(engine, &place) : NULL;
    pthread_mutex_lock(&engine->lock);
    if (has_place) {
        gpuipc_engine_house(engine, access->gpu, &place);
    } else {
        access->gpu = gpu_for_host(engine, &access->region.offer.device.uuid);
    }
    outcome_t outcome = access->gpu != NULL ? map_and_copy(engine, access, buffer) : NOT_DIRECT;
    pthread_mutex_unlock(&engine->lock);
    return outcome;
}

void gpuipc_access_start(gpuipc_engine_t *engine, gpuipc_access_t *access)
{
    gpuipc_buffer_t buffer;
    gpuipc_query(engine->env, access->local, &buffer);
    bool on_host = buffer.kind == GPUIPC_MEMORY_HOST;
    if (!on_host && !gpuipc_buffer_reaches(engine->env, &buffer, access->local, access->size)) {
        gpuipc_fatal(&engine->env->report,
                     "a put or get of %" PRIu64 " bytes runs past the end of its origin's device "
                     "allocation",
                     access->size);
    }
    if (access->region.offer.source == GPUIPC_SOURCE_HOST &&
        (on_host ? access->copy_host(access, access->local, access->remote, access->size)
                 : bounce(engine, access))) {
        count(engine, GPUIPC_COUNT_WINDOW_HOST);
        access->done(access);
        return;
    }
    outcome_t outcome = start_direct(engine, access, &buffer);
    if (outcome == STARTED) {
        count(engine, GPUIPC_COUNT_WINDOW_DIRECT);
    } else if (outcome == NEEDS_HANDLE) {
        gpuipc_served_ask_for_region(engine, access);
    } else {
        count(engine, GPUIPC_COUNT_WINDOW_SERVED);
        gpuipc_served_start(engine, access, on_host);
    }
}

gpuipc_fifo_t gpuipc_accesses_advance(gpuipc_engine_t *engine)
{
    gpuipc_fifo_t all = {0};
    for (gpuipc_gpu_t *gpu = engine->gpus; gpu != NULL; gpu = gpu->next) {
        gpuipc_fifo_t ended = gpuipc_gpu_poll(engine->env, gpu, GPUIPC_LANE_WINDOW);
        for (gpuipc_fifo_item_t *item = NULL; (item = gpuipc_fifo_pop(&ended)) != NULL;) {
            gpu->users--;
            gpuipc_fifo_push(&all, item);
        }
    }
    return all;
}

int gpuipc_accesses_report(gpuipc_engine_t *engine, gpuipc_fifo_t *ended)
{
    int reported = 0;
    for (gpuipc_fifo_item_t *item = NULL; (item = gpuipc_fifo_pop(ended)) != NULL; reported++) {
        gpuipc_access_t *access = GPUIPC_CONTAINER(item, gpuipc_access_t, op.item);
        gpuipc_imports_put(&engine->cache.imports, access->import);
        atomic_fetch_sub(&engine->work, 1);
        access->done(access);
    }
    return reported;
}
