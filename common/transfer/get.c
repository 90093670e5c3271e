#include "transfer/get.h"

#include "transfer/blocking.h"
#include "transfer/pull.h"

#include <inttypes.h>
#include <string.h>

/* Bounds the copies in our streams and the requests in the peer's inbox. */
enum {
    ACTIVE_PER_PEER = 64
};

static void count(const gpuipc_engine_t *engine, gpuipc_counter_t counter)
{
    gpuipc_count(engine->env->counters, counter, 1);
}

static void report(const gpuipc_engine_t *engine, gpuipc_get_t *get)
{
    static const gpuipc_counter_t counters[][2] = {
        [GPUIPC_PATH_HOST] = {GPUIPC_COUNT_HOST_MESSAGES, GPUIPC_COUNT_HOST_BYTES},
        [GPUIPC_PATH_DIRECT] = {GPUIPC_COUNT_DIRECT_MESSAGES, GPUIPC_COUNT_DIRECT_BYTES},
        [GPUIPC_PATH_STAGED] = {GPUIPC_COUNT_STAGED_MESSAGES, GPUIPC_COUNT_STAGED_BYTES},
        [GPUIPC_PATH_HOST_STAGED] = {GPUIPC_COUNT_HOST_STAGED_MESSAGES,
                                     GPUIPC_COUNT_HOST_STAGED_BYTES}};
    if (!get->failed) {
        count(engine, counters[get->path][0]);
        gpuipc_count(engine->env->counters, counters[get->path][1], get->size);
        gpuipc_log(&engine->env->report, GPUIPC_LOG_MESSAGE,
                   "received %" PRIu64 " bytes by the %s path", get->size,
                   gpuipc_path_name(get->path));
    }
    get->done(get, !get->failed);
}

int gpuipc_gets_report(gpuipc_engine_t *engine, gpuipc_fifo_t *finished)
{
    int reported = 0;
    for (gpuipc_get_t *get = NULL; (get = gpuipc_get_pop(finished)) != NULL; reported++) {
        /* Before the sender hears of the end, so that its free finds the mapping idle. */
        if (get->import != NULL) {
            gpuipc_imports_put(&engine->cache.imports, get->import);
        }
        atomic_fetch_sub(&engine->work, 1);
        report(engine, get);
    }
    return reported;
}

static bool copy_from(gpuipc_engine_t *engine, gpuipc_get_t *get, void *from)
{
    const gpuipc_copy_t copy = {
        .to = get->local,
        .from = from,
        .size = get->size,
        .for_kernel =
            !get->facts.to_self &&
            gpuipc_gpu_kernel_reaches(engine->env, get->gpu, &get->buffer, &get->offer.device)};
    return gpuipc_gpu_submit(engine->env, get->gpu, GPUIPC_LANE_DIRECT, &get->op, &copy) ==
           GPUIPC_OK;
}

/* On failure, adds to the facts so that another path is chosen. */
static bool try_direct(gpuipc_engine_t *engine, gpuipc_get_t *get, gpuipc_pair_t *pair)
{
    const gpuipc_export_t *export = &get->offer.export;
    gpuipc_import_result_t result = GPUIPC_IMPORT_NO_ROOM;
    if (!get->offer.on_request) {
        result =
            gpuipc_link_import(&engine->cache, get->peer->link, pair, export, false, &get->import);
    } else if (get->peer->link->asking) {
        gpuipc_fifo_push(&get->peer->link->to_ask, &get->op.item);
        return true;
    } else if (gpuipc_link_make_room(&engine->cache, get->peer->link, pair, export)) {
        get->peer->link->asking = true;
        gpuipc_pull_request(engine, get);
        return true;
    }
    if (result == GPUIPC_IMPORT_MAPPED) {
        if (copy_from(engine, get, get->import->base + (get->remote - export->base))) {
            return true;
        }
        gpuipc_imports_put(&engine->cache.imports, get->import);
    }
    get->import = NULL;
    get->facts.unmappable = true;
    if (result == GPUIPC_IMPORT_NO_ROOM) {
        count(engine, GPUIPC_COUNT_FALLBACK_CACHE_FULL);
        return false;
    }
    gpuipc_log(&engine->env->report, GPUIPC_LOG_DECISION, "no direct copy: %s", gpuipc_error());
    count(engine, result == GPUIPC_IMPORT_MAPPED ? GPUIPC_COUNT_FALLBACK_COPY_FAILED
                                                 : GPUIPC_COUNT_FALLBACK_OPEN_FAILED);
    get->facts.no_peer_access = gpuipc_pair_is_refused(pair);
    return false;
}

/* Counts why a message cannot go directly, where that is known before any attempt. */
static void note_obstacles(gpuipc_engine_t *engine, const gpuipc_facts_t *facts)
{
    if (!engine->env->settings.use_ipc || facts->source == GPUIPC_SOURCE_NO_IPC) {
        gpuipc_error_set("btl_gpuipc_use_ipc is off");
    } else if (facts->no_peer_access) {
        count(engine, GPUIPC_COUNT_FALLBACK_OPEN_FAILED);
        gpuipc_error_set("the driver does not map memory between the two devices");
    } else if (facts->source == GPUIPC_SOURCE_UNEXPORTABLE) {
        count(engine, GPUIPC_COUNT_FALLBACK_UNEXPORTABLE);
    } else if (facts->source == GPUIPC_SOURCE_EXPORT_FAILED) {
        count(engine, GPUIPC_COUNT_FALLBACK_EXPORT_FAILED);
    }
}

static void begin_between_devices(gpuipc_engine_t *engine, gpuipc_get_t *get)
{
    const gpuipc_settings_t *settings = &engine->env->settings;
    gpuipc_facts_t *facts = &get->facts;
    gpuipc_pair_t *pair =
        gpuipc_link_pair(engine->env, get->peer->link, get->gpu, &get->offer.device.uuid);
    facts->takes_turns = gpuipc_gpu_alternates_with(get->gpu, &get->offer.device);
    facts->no_peer_access = gpuipc_pair_is_refused(pair);
    if (!pair->has_kind) {
        pair->has_kind = true;
        pair->kind =
            gpuipc_find_link(engine->env, &engine->topology, &get->gpu->info, &get->offer.device);
    }
    facts->link = pair->kind;
    if (gpuipc_path_avoids_link(settings, facts)) {
        count(engine, GPUIPC_COUNT_FALLBACK_SLOW_LINK);
    }
    bool bounces = gpuipc_path_bounces(settings, facts);
    if (!bounces) {
        note_obstacles(engine, facts);
    }
    get->path = gpuipc_choose_path(settings, facts);
    if (get->path == GPUIPC_PATH_DIRECT) {
        if (try_direct(engine, get, pair)) {
            return;
        }
        get->path = gpuipc_choose_path(settings, facts);
    }
    if (get->path == GPUIPC_PATH_STAGED) {
        facts->no_ring = !gpuipc_pull_prepare_ring(engine, get);
        get->path = gpuipc_choose_path(settings, facts);
    }
    if (get->path == GPUIPC_PATH_HOST_STAGED && !bounces) {
        gpuipc_engine_warn(engine, get->size, gpuipc_error());
    }
    gpuipc_pull_start(engine, get);
}

void gpuipc_get_resume(gpuipc_engine_t *engine, const void *body)
{
    gpuipc_answer_t answer;
    memcpy(&answer, body, sizeof(answer));
    gpuipc_get_t *get = (gpuipc_get_t *) (uintptr_t) answer.cookie;
    pthread_mutex_lock(&engine->lock);
    get->offer = answer.offer;
    get->facts.source = answer.offer.source;
    gpuipc_link_t *link = get->peer->link;
    gpuipc_fifo_t waiting = gpuipc_fifo_take(&link->to_ask);
    link->asking = false;
    begin_between_devices(engine, get);
    while ((get = gpuipc_get_pop(&waiting)) != NULL) {
        if (answer.offer.source == GPUIPC_SOURCE_EXPORTED &&
            get->offer.export.id == answer.offer.export.id) {
            get->offer = answer.offer;
        }
        begin_between_devices(engine, get);
    }
    pthread_mutex_unlock(&engine->lock);
}

static void begin(gpuipc_engine_t *engine, gpuipc_get_t *get)
{
    gpuipc_facts_t *facts = &get->facts;
    gpuipc_link_t *link = get->peer->link;
    /* The first of a burst cannot know of the rest, so it goes by the message before it. */
    facts->alone = link->active == 0 && !link->crowded;
    link->crowded = link->active++ > 0;
    if (get->gpu != NULL) {
        gpuipc_engine_house(engine, get->gpu, &get->buffer);
        get->gpu->users++;
    }
    if (facts->to_device && facts->source != GPUIPC_SOURCE_HOST && !facts->to_self) {
        begin_between_devices(engine, get);
        return;
    }
    get->path = gpuipc_choose_path(&engine->env->settings, facts);
    if (get->path != GPUIPC_PATH_DIRECT) {
        gpuipc_pull_start(engine, get);
    } else if (!copy_from(engine, get, (void *) (uintptr_t) get->remote)) {
        count(engine, GPUIPC_COUNT_FALLBACK_COPY_FAILED);
        get->failed = true;
        gpuipc_get_finish(engine, get);
    }
}

static void admit(gpuipc_engine_t *engine, gpuipc_link_t *link)
{
    gpuipc_get_t *get = NULL;
    while (link->active < ACTIVE_PER_PEER && (get = gpuipc_get_pop(&link->waiting)) != NULL) {
        begin(engine, get);
    }
}

void gpuipc_get_finish(gpuipc_engine_t *engine, gpuipc_get_t *get)
{
    if (get->gpu != NULL) {
        get->gpu->users--;
    }
    get->peer->link->active--;
    gpuipc_fifo_push(&engine->finished, &get->op.item);
}

static void enqueue(gpuipc_engine_t *engine, gpuipc_get_t *get)
{
    if (gpuipc_fence_has_passed(engine->env, &get->local_fence) &&
        gpuipc_fence_has_passed(engine->env, &get->remote_fence)) {
        gpuipc_fifo_push(&get->peer->link->waiting, &get->op.item);
        admit(engine, get->peer->link);
    } else {
        gpuipc_fifo_push(&engine->fenced, &get->op.item);
    }
}

void gpuipc_gets_advance(gpuipc_engine_t *engine)
{
    gpuipc_get_t *get = NULL;
    for (gpuipc_gpu_t *gpu = engine->gpus; gpu != NULL; gpu = gpu->next) {
        gpuipc_fifo_t ended = gpuipc_gpu_poll(engine->env, gpu, GPUIPC_LANE_DIRECT);
        while ((get = gpuipc_get_pop(&ended)) != NULL) {
            gpuipc_get_finish(engine, get);
        }
    }
    gpuipc_fifo_t fenced = gpuipc_fifo_take(&engine->fenced);
    while ((get = gpuipc_get_pop(&fenced)) != NULL) {
        enqueue(engine, get);
    }
    /* Each get that has finished makes room for one that waits. */
    for (gpuipc_fifo_item_t *item = engine->finished.first; item != NULL; item = item->next) {
        admit(engine, GPUIPC_CONTAINER(item, gpuipc_get_t, op.item)->peer->link);
    }
}

static bool copy_on_host(gpuipc_engine_t *engine, gpuipc_get_t *get)
{
    if (get->facts.to_self) {
        memmove(get->local, (void *) (uintptr_t) get->remote, get->size);
    } else if (!get->read_peer(get)) {
        count(engine, GPUIPC_COUNT_FALLBACK_SINGLE_COPY);
        return false;
    }
    return true;
}

bool gpuipc_get_start(gpuipc_engine_t *engine, gpuipc_get_t *get)
{
    const gpuipc_env_t *env = engine->env;
    memset(&get->op, 0, sizeof(*get) - offsetof(gpuipc_get_t, op));
    if (get->size == 0) {
        get->done(get, true);
        return true;
    }
    gpuipc_blocking_finish(engine);
    gpuipc_query(env, get->local, &get->buffer);
    gpuipc_facts_t *facts = &get->facts;
    *facts = (gpuipc_facts_t){.size = get->size,
                              .source = get->offer.source,
                              .to_device = get->buffer.kind != GPUIPC_MEMORY_HOST,
                              .to_self = gpuipc_node_is_self(&engine->node, get->peer)};
    if (facts->to_device && !gpuipc_buffer_reaches(env, &get->buffer, get->local, get->size)) {
        return false;
    }
    get->path = gpuipc_choose_path(&env->settings, facts);
    if (get->path == GPUIPC_PATH_HOST && copy_on_host(engine, get)) {
        report(engine, get);
        return true;
    }
    gpuipc_fence_set(env, get->unposted ? NULL : atomic_load(&engine->receive_posts), &get->buffer,
                     &get->local_fence);
    if (facts->to_self) {
        gpuipc_buffer_t source;
        gpuipc_query(env, (void *) (uintptr_t) get->remote, &source);
        gpuipc_fence_set(env, &engine->posts, &source, &get->remote_fence);
        if (!facts->to_device) {
            get->buffer = source;
        }
    }
    if (get->buffer.kind != GPUIPC_MEMORY_HOST) {
        get->gpu = gpuipc_engine_gpu(engine, &get->buffer);
    }
    atomic_fetch_add(&engine->work, 1);
    pthread_mutex_lock(&engine->lock);
    enqueue(engine, get);
    pthread_mutex_unlock(&engine->lock);
    return true;
}
