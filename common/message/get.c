#include "message/get.h"

#include <inttypes.h>

/* Bounds the copies in our streams and the requests in the peer's inbox. */
enum {
    PLACES_PER_PEER = 64
};

typedef struct {
    uint32_t taken;
    gpuipc_fifo_t waiting;
} places_t;

/* In each peer. A get that needs the sender's help must not hold back one that does not. */
typedef struct {
    places_t helped;
    places_t unhelped;
    _Atomic uint32_t under_way;
    /* The latest get began while another was under way. */
    _Atomic bool crowded;
} sender_t;

struct gpuipc_messages {
    gpuipc_engine_t *engine;
    gpuipc_staging_t staging;
    gpuipc_writes_t *writes;
    uint32_t stream;
    /* A scatter waits for room on the card, and must not hold back the copy engine. */
    uint32_t scatter_stream;
    size_t in_peers;
    /* Guards the places, and the list of gets for the next poll. */
    gpuipc_lock_t lock;
    gpuipc_fifo_t to_poll;
    _Atomic uint32_t any_to_poll;
};

static sender_t *sender_of(const gpuipc_get_t *get)
{
    return gpuipc_peer_room(get->copy.peer, get->messages->in_peers);
}

/* Under the lock. */
static void poll_later(gpuipc_get_t *get)
{
    gpuipc_fifo_push(&get->messages->to_poll, &get->item);
    atomic_store(&get->messages->any_to_poll, 1);
}

static void lock_and_poll_later(gpuipc_get_t *get)
{
    gpuipc_lock_t *lock = &get->messages->lock;
    gpuipc_lock(lock);
    poll_later(get);
    gpuipc_unlock(lock);
}

/* If this fails, the get is no longer the caller's: a later poll goes on with it. */
static bool take_place(gpuipc_get_t *get, gpuipc_get_state_t meanwhile)
{
    gpuipc_lock_t *lock = &get->messages->lock;
    get->state = meanwhile;
    get->needs_sender = meanwhile == GPUIPC_GET_WAITING_TO_STAGE || get->copy.offer.on_request;
    places_t *places = get->needs_sender ? &sender_of(get)->helped : &sender_of(get)->unhelped;
    gpuipc_lock(lock);
    bool has_place = places->taken < PLACES_PER_PEER;
    if (!has_place) {
        gpuipc_fifo_push(&places->waiting, &get->item);
    } else if (places->taken++ == 0 && get->needs_sender) {
        atomic_fetch_add(&gpuipc_own_tables(&get->messages->staging)->senders, 1);
    }
    gpuipc_unlock(lock);
    return has_place;
}

static void leave_place(gpuipc_get_t *get)
{
    if (get->state == GPUIPC_GET_COPYING || get->state == GPUIPC_GET_AWAITING_WRITE ||
        get->state == GPUIPC_GET_STAGING) {
        sender_t *sender = sender_of(get);
        places_t *places = get->needs_sender ? &sender->helped : &sender->unhelped;
        gpuipc_lock(&get->messages->lock);
        if (places->waiting.first != NULL) {
            poll_later(GPUIPC_FIFO_POP(&places->waiting, gpuipc_get_t, item));
        } else if (--places->taken == 0 && get->needs_sender) {
            atomic_fetch_sub(&gpuipc_own_tables(&get->messages->staging)->senders, 1);
        }
        gpuipc_unlock(&get->messages->lock);
    }
}

static void report(const gpuipc_env_t *env, gpuipc_get_t *get, bool arrived)
{
    static const gpuipc_counter_t counters[][2] = {
        [GPUIPC_PATH_HOST] = {GPUIPC_COUNT_HOST_MESSAGES, GPUIPC_COUNT_HOST_BYTES},
        [GPUIPC_PATH_DIRECT] = {GPUIPC_COUNT_DIRECT_MESSAGES, GPUIPC_COUNT_DIRECT_BYTES},
        [GPUIPC_PATH_STAGED] = {GPUIPC_COUNT_STAGED_MESSAGES, GPUIPC_COUNT_STAGED_BYTES},
        [GPUIPC_PATH_HOST_STAGED] = {GPUIPC_COUNT_HOST_STAGED_MESSAGES,
                                     GPUIPC_COUNT_HOST_STAGED_BYTES}};
    gpuipc_path_t path = atomic_load(&get->pull.through_host) ? GPUIPC_PATH_HOST_STAGED : get->path;
    if (arrived && !get->carried) {
        gpuipc_count_one(env, counters[path][0]);
        gpuipc_count(env->counters, counters[path][1], get->copy.size);
        gpuipc_log(&env->report, GPUIPC_LOG_MESSAGE, "received %" PRIu64 " bytes by the %s path",
                   get->copy.size, gpuipc_path_name(path));
    }
    get->done(get, arrived);
}

static void finish(gpuipc_get_t *get, bool arrived)
{
    leave_place(get);
    atomic_fetch_sub(&sender_of(get)->under_way, 1);
    if (get->copy.workspace != NULL) {
        atomic_fetch_sub(&get->copy.workspace->users, 1);
    }
    report(get->messages->engine->env, get, arrived);
}

static void ended(gpuipc_remote_copy_t *copy)
{
    finish(GPUIPC_CONTAINER(copy, gpuipc_get_t, copy), true);
}

static void start_pull(gpuipc_get_t *get)
{
    get->state = GPUIPC_GET_STAGING;
    gpuipc_pull_start(&get->pull);
}

static bool is_between_devices(const gpuipc_facts_t *facts)
{
    return facts->to_device && facts->source != GPUIPC_SOURCE_HOST && !facts->to_self;
}

/* The error says why a message between devices does not go directly. */
static void stage(gpuipc_get_t *get)
{
    gpuipc_messages_t *messages = get->messages;
    const gpuipc_settings_t *settings = &messages->engine->env->settings;
    gpuipc_facts_t *facts = &get->facts;
    leave_place(get);
    get->state = GPUIPC_GET_WAITING_TO_STAGE;
    get->pull = (gpuipc_pull_t){
        .staging = &messages->staging, .copy = &get->copy, .request.unposted = !get->remote_posted};
    facts->no_ring = gpuipc_choose_path(settings, facts) == GPUIPC_PATH_STAGED &&
                     !gpuipc_pull_prepare_device_ring(&get->pull);
    get->path = gpuipc_choose_path(settings, facts);
    if (get->path == GPUIPC_PATH_HOST_STAGED && is_between_devices(facts) &&
        !gpuipc_path_bounces(settings, facts)) {
        gpuipc_warn_of_host_staging(messages->engine, facts->size);
    }
    if (!gpuipc_pull_prepare_host_ring(&get->pull)) {
        gpuipc_warn_of_host_staging(messages->engine, facts->to_device ? facts->size : 0);
        finish(get, false);
    } else if (take_place(get, GPUIPC_GET_WAITING_TO_STAGE)) {
        start_pull(get);
    }
}

static void read_directly(gpuipc_get_t *get)
{
    gpuipc_messages_t *messages = get->messages;
    gpuipc_remote_copy_t *copy = &get->copy;
    uint32_t stream = copy->scatter != NULL ? messages->scatter_stream : messages->stream;
    get->state = GPUIPC_GET_COPYING;
    if (get->facts.to_self) {
        if (!gpuipc_remote_copy_submit(copy, stream, (char *) (uintptr_t) copy->remote, false)) {
            gpuipc_remote_count_fallback(messages->engine->env, GPUIPC_REMOTE_COPY_FAILED);
            finish(get, false);
        }
        return;
    }
    gpuipc_remote_outcome_t outcome =
        gpuipc_remote_copy_start(&messages->engine->remote, copy, stream);
    if (outcome != GPUIPC_REMOTE_STARTED && outcome != GPUIPC_REMOTE_ASKING) {
        gpuipc_remote_count_fallback(messages->engine->env, outcome);
        get->facts.unmappable = true;
        get->facts.no_peer_access = gpuipc_route_is_refused(get->route);
        stage(get);
    }
}

static void copy_directly(gpuipc_get_t *get)
{
    gpuipc_messages_t *messages = get->messages;
    if (gpuipc_path_is_written(&messages->engine->env->settings, &get->facts) &&
        gpuipc_write_ask(messages->writes, &get->copy, &get->write)) {
        get->state = GPUIPC_GET_AWAITING_WRITE;
        lock_and_poll_later(get);
    } else {
        read_directly(get);
    }
}

static void await_write(gpuipc_get_t *get)
{
    gpuipc_write_outcome_t outcome = gpuipc_write_look(get->messages->writes, &get->write);
    if (outcome == GPUIPC_WRITE_PENDING) {
        lock_and_poll_later(get);
    } else if (outcome == GPUIPC_WRITE_LEFT_TO_READ) {
        read_directly(get);
    } else {
        gpuipc_count_one(get->messages->engine->env, GPUIPC_COUNT_DIRECT_WRITES);
        finish(get, true);
    }
}

/* Also counts why the message cannot go directly, where that is known before any attempt. */
static void learn_of_devices(gpuipc_get_t *get)
{
    gpuipc_engine_t *engine = get->messages->engine;
    const gpuipc_env_t *env = engine->env;
    const gpuipc_device_info_t *local = &get->copy.workspace->info;
    const gpuipc_device_info_t *remote = &get->copy.offer.device;
    gpuipc_facts_t *facts = &get->facts;
    get->route = gpuipc_route_to(&engine->routes, get->copy.peer, get->copy.workspace, remote);
    facts->takes_turns = gpuipc_devices_alternate(local, remote);
    facts->no_peer_access = gpuipc_route_is_refused(get->route);
    facts->link = gpuipc_route_link(&engine->routes, get->route, local, remote);
    if (gpuipc_path_bounces(&env->settings, facts)) {
        gpuipc_count(env->counters, GPUIPC_COUNT_FALLBACK_SLOW_LINK,
                     gpuipc_path_avoids_link(&env->settings, facts));
    } else if (!env->settings.use_ipc || facts->source == GPUIPC_SOURCE_NO_IPC) {
        gpuipc_error_set("%suse_ipc is off", env->report.setting_prefix);
    } else if (facts->no_peer_access) {
        gpuipc_count_one(env, GPUIPC_COUNT_FALLBACK_OPEN_FAILED);
        gpuipc_error_set("the driver does not map memory between the two devices");
    } else if (facts->source == GPUIPC_SOURCE_UNEXPORTABLE) {
        gpuipc_count_one(env, GPUIPC_COUNT_FALLBACK_UNEXPORTABLE);
    } else if (facts->source == GPUIPC_SOURCE_EXPORT_FAILED) {
        gpuipc_count_one(env, GPUIPC_COUNT_FALLBACK_EXPORT_FAILED);
    }
}

/* Again after each answer of the sender's, when the get has its place already. */
static void choose(gpuipc_remote_copy_t *copy)
{
    gpuipc_get_t *get = GPUIPC_CONTAINER(copy, gpuipc_get_t, copy);
    get->facts.source = copy->offer.source;
    if (is_between_devices(&get->facts)) {
        learn_of_devices(get);
    }
    get->path = gpuipc_choose_path(&get->messages->engine->env->settings, &get->facts);
    if (get->path != GPUIPC_PATH_DIRECT) {
        stage(get);
    } else if (get->state == GPUIPC_GET_COPYING || take_place(get, GPUIPC_GET_WAITING_TO_COPY)) {
        copy_directly(get);
    }
}

/* A get may open and close, so it does not begin while it would keep other threads from the inbox.
 */
static void begin_in_order(gpuipc_get_t *get)
{
    gpuipc_messages_t *messages = get->messages;
    if ((gpuipc_is_receiving && !messages->engine->sync_copies.may_defer) ||
        !gpuipc_prior_work_is_done(messages->engine->env, &get->prior_work[0]) ||
        !gpuipc_prior_work_is_done(messages->engine->env, &get->prior_work[1])) {
        lock_and_poll_later(get);
        return;
    }
    /* The first of a burst cannot know of the rest, so it goes by the message before it. */
    bool crowded = atomic_fetch_add(&sender_of(get)->under_way, 1) > 0;
    get->facts.alone = !atomic_exchange(&sender_of(get)->crowded, crowded) && !crowded;
    get->facts.is_scattered = get->copy.scatter != NULL;
    if (get->copy.buffer.kind != GPUIPC_MEMORY_HOST) {
        get->copy.workspace = gpuipc_ensure_workspace(&messages->engine->gpus, &get->copy.buffer);
        atomic_fetch_add(&get->copy.workspace->users, 1);
    }
    choose(&get->copy);
}

static int poll(void *state)
{
    static void (*const next_step[])(gpuipc_get_t *) = {
        [GPUIPC_GET_BEHIND_DEFAULT_STREAM] = begin_in_order,
        [GPUIPC_GET_WAITING_TO_COPY] = copy_directly,
        [GPUIPC_GET_AWAITING_WRITE] = await_write,
        [GPUIPC_GET_WAITING_TO_STAGE] = start_pull};
    gpuipc_messages_t *messages = state;
    gpuipc_lock(&messages->lock);
    gpuipc_fifo_t gets = gpuipc_fifo_take(&messages->to_poll);
    atomic_store(&messages->any_to_poll, 0);
    gpuipc_unlock(&messages->lock);
    for (gpuipc_get_t *get = NULL; (get = GPUIPC_FIFO_POP(&gets, gpuipc_get_t, item)) != NULL;) {
        next_step[get->state](get);
    }
    return 0;
}

static bool copy_on_host(const gpuipc_env_t *env, gpuipc_get_t *get)
{
    const gpuipc_remote_copy_t *copy = &get->copy;
    if (get->facts.to_self || get->carried) {
        memmove(copy->local, (void *) (uintptr_t) copy->remote, copy->size);
    } else if (get->copy_host == NULL ||
               !get->copy_host(get, copy->local, copy->remote, copy->size)) {
        gpuipc_count_one(env, GPUIPC_COUNT_FALLBACK_SINGLE_COPY);
        return false;
    }
    return true;
}

bool gpuipc_get_start(gpuipc_messages_t *messages, gpuipc_get_t *get)
{
    gpuipc_engine_t *engine = messages->engine;
    const gpuipc_env_t *env = engine->env;
    gpuipc_remote_copy_t *copy = &get->copy;
    if (copy->size == 0) {
        get->done(get, true);
        return true;
    }
    gpuipc_sync_copies_finish(&engine->sync_copies);
    gpuipc_query(env, copy->local, &copy->buffer);
    gpuipc_facts_t *facts = &get->facts;
    facts->size = copy->size;
    facts->source = copy->offer.source;
    facts->to_device = copy->buffer.kind != GPUIPC_MEMORY_HOST;
    facts->to_self = !get->carried && gpuipc_node_is_self(&engine->node, copy->peer);
    if (facts->to_device && !gpuipc_buffer_reaches(env, &copy->buffer, copy->local, copy->size)) {
        return false;
    }
    get->path = gpuipc_choose_path(&env->settings, facts);
    if (get->path == GPUIPC_PATH_HOST && copy_on_host(env, get)) {
        report(env, get, true);
        return true;
    }
    gpuipc_prior_work_find(env, get->local_posted ? &engine->posts : NULL, &copy->buffer,
                           &get->prior_work[0]);
    if (facts->to_self) {
        gpuipc_buffer_t source;
        gpuipc_query(env, (void *) (uintptr_t) copy->remote, &source);
        gpuipc_prior_work_find(env, get->remote_posted ? &engine->posts : NULL, &source,
                               &get->prior_work[1]);
        if (source.kind != GPUIPC_MEMORY_PLAIN || source.context != copy->buffer.context) {
            copy->scatter = NULL;
        }
        if (!facts->to_device) {
            copy->buffer = source;
        }
    }
    copy->workspace = NULL;
    copy->ended = ended;
    copy->answered = choose;
    get->messages = messages;
    get->state = GPUIPC_GET_BEHIND_DEFAULT_STREAM;
    begin_in_order(get);
    return true;
}

void gpuipc_message_offer(gpuipc_engine_t *engine, gpuipc_peer_t *peer, const void *address,
                          size_t size, gpuipc_offer_t *offer)
{
    gpuipc_buffer_t buffer;
    gpuipc_query(engine->env, address, &buffer);
    if (buffer.kind != GPUIPC_MEMORY_HOST) {
        gpuipc_sync_copies_finish(&engine->sync_copies);
        gpuipc_posts_note(&engine->posts, &buffer);
    }
    gpuipc_offer_make(&engine->cache, &engine->gpus, peer, &buffer, address, size, false, offer);
}

gpuipc_messages_t *gpuipc_messages_add(gpuipc_engine_t *engine)
{
    gpuipc_node_t *node = &engine->node;
    gpuipc_messages_t *messages =
        gpuipc_engine_add_feature(engine, (gpuipc_feature_t){0}, sizeof(*messages));
    gpuipc_engine_add_poller(engine, (gpuipc_poller_t){poll, messages, &messages->any_to_poll});
    messages->engine = engine;
    messages->stream = gpuipc_gpus_add_stream(&engine->gpus);
    messages->scatter_stream = gpuipc_gpus_add_stream(&engine->gpus);
    messages->in_peers = gpuipc_node_reserve_in_peers(node, sizeof(sender_t));
    gpuipc_lock_init(&messages->lock, GPUIPC_LOCK_QUEUE);
    messages->staging = (gpuipc_staging_t){
        .engine = engine,
        .in_segments = gpuipc_node_reserve_in_segments(node, sizeof(gpuipc_ring_tables_t)),
        .setup_lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_SETUP),
        .watch = {.gpus = &engine->gpus, .stream = gpuipc_gpus_add_stream(&engine->gpus)}};
    messages->staging.watch.streams = 1U << messages->staging.watch.stream;
    gpuipc_pushes_add(&messages->staging);
    gpuipc_pulls_add(&messages->staging);
    messages->writes = gpuipc_writes_add(engine, &messages->staging.watch);
    return messages;
}

gpuipc_bursts_t *gpuipc_messages_add_bursts(gpuipc_messages_t *messages)
{
    return gpuipc_bursts_add(messages->engine, &messages->staging.watch);
}
