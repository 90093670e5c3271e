#include "window/access.h"

#include "util/size.h"
#include "window/region.h"

#include <inttypes.h>

#define BOUNCE_PIECE (4 * GPUIPC_MIB)

/* Between a device here and the peer's host memory. */
static bool bounce(gpuipc_engine_t *engine, gpuipc_access_t *access)
{
    void *between = malloc(gpuipc_min(access->size, BOUNCE_PIECE));
    bool copied = between != NULL;
    for (uint64_t done = 0; copied && done < access->size; done += BOUNCE_PIECE) {
        size_t size = gpuipc_min(access->size - done, BOUNCE_PIECE);
        if (access->writes) {
            gpuipc_sync_copy(&engine->sync_copies, NULL, between, access->local + done, size);
        }
        copied = access->copy_host(access, between, access->remote + done, size);
        if (copied && !access->writes) {
            gpuipc_sync_copy(&engine->sync_copies, NULL, access->local + done, between, size);
        }
    }
    gpuipc_sync_copies_finish(&engine->sync_copies);
    free(between);
    return copied;
}

/* Host memory is copied in a context that the program has; we make none. NULL if it has none. */
static gpuipc_workspace_t *find_workspace(gpuipc_gpus_t *gpus, const gpuipc_remote_copy_t *copy)
{
    const gpuipc_device_t *device = gpus->env->device;
    gpuipc_buffer_t place = copy->buffer;
    if (place.kind != GPUIPC_MEMORY_HOST ||
        (device->current_context != NULL && device->current_context(&place))) {
        return gpuipc_ensure_workspace(gpus, &place);
    }
    gpuipc_workspace_t *chosen = NULL;
    for (gpuipc_gpu_t *gpu = atomic_load(&gpus->first); gpu != NULL; gpu = gpu->next) {
        gpuipc_workspace_t *workspace = gpuipc_gpu_workspace(gpus, gpu);
        if (workspace != NULL &&
            (chosen == NULL || gpuipc_is_same_device(&gpu->info, &copy->offer.device))) {
            chosen = workspace;
        }
    }
    return chosen;
}

static bool start_direct(const gpuipc_windows_t *windows, gpuipc_remote_copy_t *copy)
{
    gpuipc_engine_t *engine = windows->engine;
    const gpuipc_env_t *env = engine->env;
    const gpuipc_facts_t facts = {.size = copy->size,
                                  .source = copy->offer.source,
                                  .to_device = copy->buffer.kind != GPUIPC_MEMORY_HOST,
                                  .one_sided = true};
    if (env->device == NULL || gpuipc_choose_path(&env->settings, &facts) != GPUIPC_PATH_DIRECT ||
        !gpuipc_region_can_map(engine, copy) ||
        (copy->workspace = find_workspace(&engine->gpus, copy)) == NULL) {
        return false;
    }
    gpuipc_prior_work_wait(env, NULL, &copy->buffer);
    gpuipc_remote_outcome_t outcome =
        gpuipc_remote_copy_start(&engine->remote, copy, windows->stream);
    if (outcome == GPUIPC_REMOTE_STARTED || outcome == GPUIPC_REMOTE_ASKING) {
        gpuipc_count(env->counters, GPUIPC_COUNT_WINDOW_DIRECT, outcome == GPUIPC_REMOTE_STARTED);
        return true;
    }
    /* A refusal is counted by the get that serves the access. */
    if (!gpuipc_route_is_refused(
            gpuipc_route_to(&engine->routes, copy->peer, copy->workspace, &copy->offer.device))) {
        gpuipc_remote_count_fallback(env, outcome);
    }
    return false;
}

static void served(gpuipc_get_t *get, bool arrived)
{
    gpuipc_access_t *access = GPUIPC_CONTAINER(get, gpuipc_access_t, get);
    gpuipc_access_must_arrive(access->windows->engine->env, get, arrived);
    access->done(access);
}

static void copied(gpuipc_remote_copy_t *copy)
{
    served(GPUIPC_CONTAINER(copy, gpuipc_get_t, copy), true);
}

static void answered(gpuipc_remote_copy_t *copy)
{
    gpuipc_access_t *access = GPUIPC_CONTAINER(copy, gpuipc_access_t, get.copy);
    access->offer = copy->offer;
    gpuipc_access_start(access->windows, access);
}

void gpuipc_access_start(const gpuipc_windows_t *windows, gpuipc_access_t *access)
{
    const gpuipc_env_t *env = windows->engine->env;
    gpuipc_buffer_t buffer;
    gpuipc_query(env, access->local, &buffer);
    bool on_host = buffer.kind == GPUIPC_MEMORY_HOST;
    if (!on_host && !gpuipc_buffer_reaches(env, &buffer, access->local, access->size)) {
        gpuipc_fatal(&env->report,
                     "a put or get of %" PRIu64 " bytes runs past the end of its origin's device "
                     "allocation",
                     access->size);
    }
    access->windows = windows;
    if (access->offer.source == GPUIPC_SOURCE_HOST &&
        (on_host ? access->copy_host(access, access->local, access->remote, access->size)
                 : bounce(windows->engine, access))) {
        gpuipc_count_one(env, GPUIPC_COUNT_WINDOW_HOST);
        access->done(access);
        return;
    }
    access->get = (gpuipc_get_t){.copy = {.peer = access->peer,
                                          .local = access->local,
                                          .remote = access->remote,
                                          .size = access->size,
                                          .writes = access->writes,
                                          .offer = access->offer,
                                          .buffer = buffer,
                                          .ended = copied,
                                          .answered = answered},
                                 .done = served};
    if (!start_direct(windows, &access->get.copy)) {
        gpuipc_count_one(env, GPUIPC_COUNT_WINDOW_SERVED);
        gpuipc_served_start(windows->served, &access->get);
    }
}

gpuipc_windows_t *gpuipc_windows_add(gpuipc_engine_t *engine, gpuipc_messages_t *messages)
{
    gpuipc_windows_t *windows =
        gpuipc_engine_add_feature(engine, (gpuipc_feature_t){0}, sizeof(*windows));
    windows->engine = engine;
    windows->served = gpuipc_served_add(engine, messages);
    windows->stream = gpuipc_gpus_add_stream(&engine->gpus);
    return windows;
}
