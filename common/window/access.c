#include "window/access.h"

#include "util/size.h"

#include <inttypes.h>

#define BOUNCE_PIECE (4 * GPUIPC_MIB)
/* The smallest inbox takes such a record. */
#define MOST_CARRIED (4 * GPUIPC_KIB)

/* The body of PUT, cut short after what is used. */
typedef struct {
    uint64_t cookie;
    uint64_t address;
    uint64_t size;
    /* 0 if the record carries the data. */
    uint64_t source;
    union {
        gpuipc_offer_t offer;
        char data[MOST_CARRIED];
    };
} put_t;

/* The target's side of a put. */
typedef struct {
    gpuipc_get_t get;
    const gpuipc_windows_t *windows;
    gpuipc_peer_t *origin;
    uint64_t cookie;
    char data[];
} fetch_t;

/* Unlike a message, an access has no other way to go. */
static void must_arrive(const gpuipc_windows_t *windows, const gpuipc_get_t *get, bool arrived)
{
    if (!arrived) {
        gpuipc_fatal(&windows->engine->env->report, "cannot put or get %" PRIu64 " bytes: %s",
                     get->copy.size, gpuipc_error());
    }
}

static void start_get(const gpuipc_windows_t *windows, gpuipc_get_t *get)
{
    if (!gpuipc_get_start(windows->messages, get)) {
        gpuipc_error_set("they run past the end of the window's device allocation");
        must_arrive(windows, get, false);
    }
}

/* Between a device here and the peer's host memory. */
static bool bounce(gpuipc_sync_copies_t *copies, gpuipc_get_t *get)
{
    const gpuipc_remote_copy_t *copy = &get->copy;
    void *between = malloc(gpuipc_min(copy->size, BOUNCE_PIECE));
    bool copied = between != NULL;
    for (uint64_t done = 0; copied && done < copy->size; done += BOUNCE_PIECE) {
        size_t size = gpuipc_min(copy->size - done, BOUNCE_PIECE);
        if (copy->writes) {
            gpuipc_sync_copy(copies, NULL, between, copy->local + done, size);
        }
        copied = get->copy_host(get, between, copy->remote + done, size);
        if (copied && !copy->writes) {
            gpuipc_sync_copy(copies, NULL, copy->local + done, between, size);
        }
    }
    gpuipc_sync_copies_finish(copies);
    free(between);
    return copied;
}

/*
 * Whether the copy lies in the region's allocation, and the handle is not stale. A dynamic window
 * keeps a region while anything in its pages is attached, freed parts and all.
 */
static bool can_map(gpuipc_engine_t *engine, const gpuipc_remote_copy_t *copy)
{
    const gpuipc_offer_t *offer = &copy->offer;
    uint64_t offset = copy->remote - offer->export.base;
    return offset < offer->allocation_size && copy->size <= offer->allocation_size - offset &&
           (offer->on_request || !offer->for_window ||
            gpuipc_exposed_use(&engine->cache.exposed, copy->peer, offer->export.id));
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

static void answered(gpuipc_remote_copy_t *copy)
{
    gpuipc_access_start(GPUIPC_CONTAINER(copy, gpuipc_access_t, get.copy));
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
        !can_map(engine, copy) || (copy->workspace = find_workspace(&engine->gpus, copy)) == NULL) {
        return false;
    }
    /* After an answer, the wait is behind us and this is progress. */
    if (copy->answered == NULL) {
        gpuipc_prior_work_wait(env, NULL, &copy->buffer);
    }
    copy->answered = answered;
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

static void send_put(gpuipc_access_t *access)
{
    gpuipc_engine_t *engine = access->windows->engine;
    const gpuipc_remote_copy_t *copy = &access->get.copy;
    bool carries = copy->buffer.kind == GPUIPC_MEMORY_HOST && copy->size <= MOST_CARRIED;
    put_t put;
    put.cookie = (uintptr_t) access;
    put.address = copy->remote;
    put.size = copy->size;
    put.source = carries ? 0 : (uintptr_t) copy->local;
    if (carries) {
        memcpy(put.data, copy->local, copy->size);
    } else {
        gpuipc_message_offer(engine, copy->peer, copy->local, copy->size, &put.offer);
    }
    gpuipc_channel_send(&engine->channel, copy->peer, access->windows->put_tag, &put,
                        offsetof(put_t, data) + (carries ? put.size : sizeof(put.offer)));
}

static void got(gpuipc_get_t *get, bool arrived)
{
    gpuipc_access_t *access = GPUIPC_CONTAINER(get, gpuipc_access_t, get);
    must_arrive(access->windows, get, arrived);
    get->copy.answered = NULL;
    access->done(access);
}

static void copied(gpuipc_remote_copy_t *copy)
{
    got(GPUIPC_CONTAINER(copy, gpuipc_get_t, copy), true);
}

void gpuipc_access_start(gpuipc_access_t *access)
{
    gpuipc_engine_t *engine = access->windows->engine;
    const gpuipc_env_t *env = engine->env;
    gpuipc_get_t *get = &access->get;
    gpuipc_remote_copy_t *copy = &get->copy;
    gpuipc_query(env, copy->local, &copy->buffer);
    bool on_host = copy->buffer.kind == GPUIPC_MEMORY_HOST;
    if (!on_host && !gpuipc_buffer_reaches(env, &copy->buffer, copy->local, copy->size)) {
        gpuipc_fatal(&env->report,
                     "a put or get of %" PRIu64 " bytes runs past the end of its origin's device "
                     "allocation",
                     copy->size);
    }
    if (copy->offer.source == GPUIPC_SOURCE_HOST &&
        (on_host ? get->copy_host(get, copy->local, copy->remote, copy->size)
                 : bounce(&engine->sync_copies, get))) {
        gpuipc_count_one(env, GPUIPC_COUNT_WINDOW_HOST);
        access->done(access);
        return;
    }
    copy->ended = copied;
    if (start_direct(access->windows, copy)) {
        return;
    }
    gpuipc_count_one(env, GPUIPC_COUNT_WINDOW_SERVED);
    if (copy->writes) {
        send_put(access);
    } else {
        get->facts.unmappable = true;
        get->done = got;
        start_get(access->windows, get);
    }
}

static void fetched(gpuipc_get_t *get, bool arrived)
{
    fetch_t *fetch = GPUIPC_CONTAINER(get, fetch_t, get);
    /* There was no room for the host ring. */
    if (!arrived && get->carried) {
        gpuipc_sync_copy(&fetch->windows->engine->sync_copies, NULL, get->copy.local, fetch->data,
                         get->copy.size);
        gpuipc_sync_copies_finish(&fetch->windows->engine->sync_copies);
    }
    must_arrive(fetch->windows, get, arrived || get->carried);
    gpuipc_channel_send(&fetch->windows->engine->channel, fetch->origin, fetch->windows->done_tag,
                        &fetch->cookie, sizeof(fetch->cookie));
    free(fetch);
}

/* Carried data reaches a device through our own host ring, so that progress need not wait. */
static void serve_put(void *state, const gpuipc_received_t *record)
{
    const gpuipc_windows_t *windows = state;
    gpuipc_node_t *node = &windows->engine->node;
    const put_t *put = record->body;
    bool carried = put->source == 0;
    fetch_t *fetch =
        gpuipc_must_allocate(windows->engine->env, sizeof(*fetch) + (carried ? put->size : 0));
    *fetch = (fetch_t){.get = {.copy = {.peer = record->peer,
                                        .local = (char *) (uintptr_t) put->address,
                                        .remote = put->source,
                                        .size = put->size},
                               .carried = carried,
                               .done = fetched},
                       .windows = windows,
                       .origin = record->peer,
                       .cookie = put->cookie};
    if (carried) {
        fetch->get.copy.peer = gpuipc_node_add(node, &node->address, sizeof(node->address));
        fetch->get.copy.remote = (uintptr_t) memcpy(fetch->data, put->data, put->size);
        fetch->get.copy.offer.source = GPUIPC_SOURCE_HOST;
        must_arrive(windows, &fetch->get, fetch->get.copy.peer != NULL);
    } else {
        fetch->get.copy.offer = put->offer;
    }
    start_get(windows, &fetch->get);
}

/* The body of DONE is the cookie, and then any bytes that the access has read. */
static void receive_done(void *state, const gpuipc_received_t *record)
{
    (void) state;
    const uint64_t *cookie = record->body;
    gpuipc_access_t *access = (gpuipc_access_t *) (uintptr_t) *cookie;
    memcpy(access->get.copy.local, cookie + 1, record->size - sizeof(*cookie));
    access->done(access);
}

gpuipc_windows_t *gpuipc_windows_add(gpuipc_engine_t *engine, gpuipc_messages_t *messages)
{
    gpuipc_channel_t *channel = &engine->channel;
    gpuipc_windows_t *windows =
        gpuipc_engine_add_feature(engine, (gpuipc_feature_t){0}, sizeof(*windows));
    windows->engine = engine;
    windows->messages = messages;
    windows->stream = gpuipc_gpus_add_stream(&engine->gpus);
    windows->put_tag = gpuipc_channel_register(channel, (gpuipc_handler_t){serve_put, windows});
    windows->done_tag = gpuipc_channel_register(channel, (gpuipc_handler_t){receive_done, NULL});
    return windows;
}
