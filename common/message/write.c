#include "message/write.h"

#include "util/thread.h"

/* A word is 0 while it is free, and otherwise a ticket plus one of these. No ticket comes twice. */
enum {
    ASKED,
    TAKEN,
    WRITTEN,
    REFUSED,
    TICKET_STEP
};

enum {
    WORDS = 512
};

struct gpuipc_writes {
    gpuipc_engine_t *engine;
    gpuipc_stream_watch_t *watch;
    uint16_t tag;
    size_t in_segments;
    /* Of a position in each peer: its inbox's end when a request was last withdrawn, or 0. */
    size_t in_peers;
    _Atomic uint64_t requests;
    /* Guards the requests that have come since the last poll. */
    gpuipc_lock_t lock;
    gpuipc_fifo_t received;
    _Atomic uint32_t any_received;
};

/* The body of WRITE. */
typedef struct {
    uint64_t ticket;
    uint64_t from;
    uint64_t to;
    uint64_t size;
    gpuipc_offer_t offer;
} request_t;

/* The sender's side. */
typedef struct {
    gpuipc_remote_copy_t copy;
    gpuipc_stream_watch_t *watch;
    _Atomic uint64_t *word;
    uint64_t ticket;
} service_t;

static _Atomic uint64_t *word_of(const gpuipc_writes_t *writes, gpuipc_segment_t *segment,
                                 uint64_t ticket)
{
    _Atomic uint64_t *words = gpuipc_segment_room(segment, writes->in_segments);
    return &words[ticket / TICKET_STEP % WORDS];
}

static bool change_word(_Atomic uint64_t *word, uint64_t from, uint64_t to)
{
    return atomic_compare_exchange_strong(word, &from, to);
}

static _Atomic uint64_t *late_until(const gpuipc_writes_t *writes, gpuipc_peer_t *peer)
{
    return gpuipc_peer_room(peer, writes->in_peers);
}

/* A withdrawn request stays in the inbox, and so spares the next ones the wait. */
static bool is_away(const gpuipc_writes_t *writes, gpuipc_peer_t *peer)
{
    gpuipc_segment_t *segment = atomic_load(&peer->segment);
    uint64_t position = atomic_load(late_until(writes, peer));
    return segment == NULL ||
           (position != 0 && !gpuipc_queue_has_reached(gpuipc_segment_inbox(segment), position));
}

bool gpuipc_write_ask(gpuipc_writes_t *writes, const gpuipc_remote_copy_t *copy,
                      gpuipc_write_t *write)
{
    gpuipc_engine_t *engine = writes->engine;
    const gpuipc_device_t *device = engine->env->device;
    /* The sender may never open the handle. */
    if ((device->exports_may_leak != NULL && device->exports_may_leak()) ||
        is_away(writes, copy->peer)) {
        return false;
    }
    request_t request = {.ticket = (atomic_fetch_add(&writes->requests, 1) + 1) * TICKET_STEP,
                         .from = copy->remote,
                         .to = (uintptr_t) copy->local,
                         .size = copy->size};
    gpuipc_offer_make(&engine->cache, &engine->gpus, copy->peer, &copy->buffer, copy->local,
                      copy->size, true, &request.offer);
    _Atomic uint64_t *word = word_of(writes, engine->node.segment, request.ticket);
    if (request.offer.source != GPUIPC_SOURCE_EXPORTED ||
        !change_word(word, 0, request.ticket + ASKED)) {
        return false;
    }
    const gpuipc_outgoing_t record = {.tag = writes->tag, .parts = {{&request, sizeof(request)}}};
    if (!gpuipc_channel_try_send(&engine->channel, copy->peer, &record)) {
        atomic_store(word, 0);
        return false;
    }
    *write =
        (gpuipc_write_t){.peer = copy->peer,
                         .word = word,
                         .ticket = request.ticket,
                         .deadline = gpuipc_now() + engine->env->settings.write_wait_us * 1000};
    return true;
}

gpuipc_write_outcome_t gpuipc_write_look(gpuipc_writes_t *writes, const gpuipc_write_t *write)
{
    uint64_t state = atomic_load(write->word) - write->ticket;
    if (state == TAKEN || (state == ASKED && (gpuipc_now() < write->deadline ||
                                              !change_word(write->word, write->ticket, 0)))) {
        return GPUIPC_WRITE_PENDING;
    }
    if (state != ASKED) {
        atomic_store(write->word, 0);
    }
    gpuipc_segment_t *segment = atomic_load(&write->peer->segment);
    atomic_store(late_until(writes, write->peer),
                 state == ASKED && segment != NULL ? gpuipc_queue_end(gpuipc_segment_inbox(segment))
                                                   : 0);
    return state == WRITTEN ? GPUIPC_WRITE_ARRIVED : GPUIPC_WRITE_LEFT_TO_READ;
}

static void receive(void *state, const gpuipc_received_t *record)
{
    gpuipc_writes_t *writes = state;
    const request_t *request = record->body;
    service_t *service = gpuipc_must_allocate(writes->engine->env, sizeof(*service));
    *service = (service_t){.copy = {.peer = record->peer,
                                    .local = (char *) (uintptr_t) request->from,
                                    .remote = request->to,
                                    .size = request->size,
                                    .writes = true,
                                    .evicts_nothing = true,
                                    .offer = request->offer},
                           .watch = writes->watch,
                           .ticket = request->ticket};
    gpuipc_lock(&writes->lock);
    gpuipc_fifo_push(&writes->received, &service->copy.op.item);
    atomic_store(&writes->any_received, 1);
    gpuipc_unlock(&writes->lock);
}

static void answer(service_t *service, uint64_t state)
{
    atomic_store(service->word, service->ticket + state);
    atomic_fetch_sub(&service->watch->copies, 1);
    free(service);
}

static void written(gpuipc_remote_copy_t *copy)
{
    answer(GPUIPC_CONTAINER(copy, service_t, copy), WRITTEN);
}

/*
 * Until the request is taken, its message may have ended and both buffers may be gone. After that
 * the receiver cannot withdraw it, so it must not wait behind a close, which waits for our kernels.
 */
static void serve(gpuipc_writes_t *writes, service_t *service)
{
    gpuipc_engine_t *engine = writes->engine;
    gpuipc_remote_copy_t *copy = &service->copy;
    gpuipc_segment_t *segment = atomic_load(&copy->peer->segment);
    service->word = segment != NULL ? word_of(writes, segment, service->ticket) : NULL;
    if (service->word == NULL ||
        !change_word(service->word, service->ticket + ASKED, service->ticket + TAKEN)) {
        free(service);
        return;
    }
    gpuipc_stream_watch_add_copy(writes->watch);
    gpuipc_query(engine->env, copy->local, &copy->buffer);
    if (copy->buffer.kind == GPUIPC_MEMORY_HOST ||
        gpuipc_imports_are_closing(&engine->cache.imports)) {
        answer(service, REFUSED);
        return;
    }
    copy->workspace = gpuipc_ensure_workspace(&engine->gpus, &copy->buffer);
    copy->ended = written;
    if (gpuipc_remote_copy_start(&engine->remote, copy, writes->watch->stream) !=
        GPUIPC_REMOTE_STARTED) {
        answer(service, REFUSED);
    }
}

static int poll(void *state)
{
    gpuipc_writes_t *writes = state;
    gpuipc_lock(&writes->lock);
    gpuipc_fifo_t received = gpuipc_fifo_take(&writes->received);
    atomic_store(&writes->any_received, 0);
    gpuipc_unlock(&writes->lock);
    int count = 0;
    for (; received.first != NULL; count++) {
        serve(writes, GPUIPC_FIFO_POP(&received, service_t, copy.op.item));
    }
    return count;
}

gpuipc_writes_t *gpuipc_writes_add(gpuipc_engine_t *engine, gpuipc_stream_watch_t *watch)
{
    gpuipc_node_t *node = &engine->node;
    gpuipc_writes_t *writes =
        gpuipc_engine_add_feature(engine, (gpuipc_feature_t){0}, sizeof(*writes));
    gpuipc_engine_add_poller(engine, (gpuipc_poller_t){poll, writes, &writes->any_received});
    *writes = (gpuipc_writes_t){
        .engine = engine,
        .watch = watch,
        .tag = gpuipc_channel_register(&engine->channel, (gpuipc_handler_t){receive, writes}),
        .in_segments = gpuipc_node_reserve_in_segments(node, WORDS * sizeof(_Atomic uint64_t)),
        .in_peers = gpuipc_node_reserve_in_peers(node, sizeof(_Atomic uint64_t)),
        .lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_QUEUE)};
    return writes;
}
