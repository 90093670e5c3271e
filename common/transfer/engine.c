#include "transfer/engine.h"

#include "transfer/atomic.h"
#include "transfer/blocking.h"
#include "transfer/get.h"
#include "transfer/pull.h"
#include "transfer/push.h"
#include "transfer/served.h"
#include "util/size.h"

#include <stdlib.h>
#include <string.h>

#define WARN_FROM (128 * GPUIPC_KIB)

/* Keeps a flood of records from starving the transfers and the caller's other duties. */
enum {
    RECORDS_PER_VISIT = 64
};

_Thread_local bool gpuipc_delivering;

gpuipc_engine_t *gpuipc_engine_create(const gpuipc_env_t *env, gpuipc_deliver_t *deliver)
{
    gpuipc_engine_t *engine = calloc(1, sizeof(*engine));
    if (engine == NULL) {
        gpuipc_error_set("out of memory");
        return NULL;
    }
    bool has_cache = gpuipc_cache_init(&engine->cache, env, &engine->node);
    if (!gpuipc_node_create(&engine->node, (uint32_t) env->settings.inbox_size,
                            env->settings.host_ring_size)) {
        gpuipc_cache_destroy(&engine->cache);
        free(engine);
        return NULL;
    }
    engine->env = env;
    engine->deliver = deliver;
    engine->inbox = gpuipc_segment_inbox(engine->node.segment);
    pthread_mutex_init(&engine->lock, NULL);
    pthread_mutex_init(&engine->posts.lock, NULL);
    engine->nowhere = aligned_alloc(GPUIPC_CACHE_LINE, env->settings.inbox_size);
    if (!has_cache || engine->nowhere == NULL) {
        gpuipc_engine_destroy(engine);
        gpuipc_error_set("out of memory");
        return NULL;
    }
    return engine;
}

void gpuipc_engine_close_inbox(gpuipc_engine_t *engine)
{
    atomic_store(&engine->node.segment->closed, 1);
}

void gpuipc_engine_destroy(gpuipc_engine_t *engine)
{
    gpuipc_engine_close_inbox(engine);
    gpuipc_pushes_abandon(engine);
    gpuipc_served_abandon(engine);
    gpuipc_cache_destroy(&engine->cache);
    for (gpuipc_peer_t *peer = gpuipc_node_walk(&engine->node, NULL); peer != NULL;
         peer = gpuipc_node_walk(&engine->node, peer)) {
        if (peer->link != NULL) {
            gpuipc_unpin(engine->env, &peer->link->pin);
            gpuipc_link_free(peer->link);
        }
    }
    gpuipc_unpin(engine->env, &engine->host_pin);
    while (engine->gpus != NULL) {
        gpuipc_gpu_t *gpu = engine->gpus;
        engine->gpus = gpu->next;
        gpuipc_gpu_destroy(engine->env, gpu);
    }
    gpuipc_topology_destroy(&engine->topology);
    gpuipc_node_destroy(&engine->node);
    pthread_mutex_destroy(&engine->lock);
    pthread_mutex_destroy(&engine->posts.lock);
    free(engine->nowhere);
    free(engine);
}

gpuipc_peer_t *gpuipc_engine_add_peer(gpuipc_engine_t *engine, const void *address, size_t size)
{
    gpuipc_peer_t *peer = gpuipc_node_add(&engine->node, address, size);
    if (peer == NULL) {
        return NULL;
    }
    pthread_mutex_lock(&engine->lock);
    if (peer->link == NULL && (peer->link = calloc(1, sizeof(*peer->link))) != NULL) {
        peer->link->peer = peer;
    }
    if (peer->link == NULL) {
        gpuipc_error_set("out of memory");
        peer = NULL;
    }
    pthread_mutex_unlock(&engine->lock);
    return peer;
}

void gpuipc_engine_drop_peer(gpuipc_engine_t *engine, gpuipc_peer_t *peer)
{
    pthread_mutex_lock(&engine->lock);
    gpuipc_cache_drop_peer(&engine->cache, peer);
    gpuipc_unpin(engine->env, &peer->link->pin);
    gpuipc_node_detach(&engine->node, peer);
    pthread_mutex_unlock(&engine->lock);
}

bool gpuipc_engine_reserve(gpuipc_engine_t *engine, gpuipc_peer_t *peer, uint16_t tag, size_t size,
                           gpuipc_reservation_t *reservation)
{
    gpuipc_segment_t *segment = gpuipc_node_attach(&engine->node, peer);
    if (segment == NULL && !atomic_load(&peer->ended)) {
        gpuipc_fatal(&engine->env->report, "cannot reach the shared memory of a peer: %s",
                     gpuipc_error());
    }
    if (segment == NULL ||
        !gpuipc_queue_reserve(gpuipc_segment_inbox(segment), size, reservation)) {
        *reservation =
            (gpuipc_reservation_t){.record = engine->nowhere, .body = engine->nowhere + 1};
        return segment == NULL || atomic_load(&segment->closed) != 0;
    }
    reservation->record->tag = tag;
    reservation->record->device_mark = atomic_load_explicit(&engine->mark, memory_order_relaxed);
    reservation->record->sender = engine->node.address.token;
    return true;
}

bool gpuipc_engine_post(gpuipc_engine_t *engine, gpuipc_peer_t *peer, uint16_t tag,
                        const void *body, size_t size)
{
    gpuipc_reservation_t reservation;
    if (!gpuipc_engine_reserve(engine, peer, tag, size, &reservation)) {
        return false;
    }
    memcpy(reservation.body, body, size);
    gpuipc_queue_publish(&reservation);
    return true;
}

static bool has_mark(const gpuipc_engine_t *engine, uint16_t mark)
{
    uint64_t word = atomic_load_explicit(&engine->peer_marks[mark / 64], memory_order_relaxed);
    return (word >> (mark % 64) & 1) != 0;
}

bool gpuipc_engine_shares(const gpuipc_engine_t *engine, const gpuipc_gpu_t *gpu)
{
    return gpu->info.takes_turns && has_mark(engine, gpu->mark);
}

static void receive(gpuipc_engine_t *engine, gpuipc_record_t *record)
{
    uint16_t mark = record->device_mark % GPUIPC_MARKS;
    if (!has_mark(engine, mark)) {
        atomic_fetch_or(&engine->peer_marks[mark / 64], (uint64_t) 1 << (mark % 64));
    }
    gpuipc_peer_t *peer = gpuipc_node_find(&engine->node, record->sender);
    void *body = gpuipc_queue_body(engine->inbox, record);
    if (peer == NULL && record->tag >= GPUIPC_TAG_PULL) {
        gpuipc_fatal(&engine->env->report, "a process that was offered nothing asks for memory");
    }
    switch (record->tag) {
    case GPUIPC_TAG_PULL:
        gpuipc_push_start(engine, peer, body);
        break;
    case GPUIPC_TAG_HANDLE:
        gpuipc_get_resume(engine, body);
        break;
    case GPUIPC_TAG_PUT:
        gpuipc_served_put(engine, peer, body, record->size);
        break;
    case GPUIPC_TAG_PUT_DONE:
        gpuipc_served_put_done(body);
        break;
    case GPUIPC_TAG_EXPOSE:
        gpuipc_served_expose(engine, peer, body);
        break;
    case GPUIPC_TAG_EXPOSED:
        gpuipc_served_exposed(engine, body);
        break;
    case GPUIPC_TAG_ATOMIC:
        gpuipc_atomic_serve(engine, peer, body);
        break;
    case GPUIPC_TAG_ATOMIC_DONE:
        gpuipc_atomic_served(body);
        break;
    default:
        gpuipc_delivering = true;
        engine->deliver(peer, (uint8_t) record->tag, body, record->size);
        gpuipc_delivering = false;
    }
}

static int read_inbox(gpuipc_engine_t *engine, bool one_thread)
{
    /* A receiver that waits for something calls us again, and may then look at its buffer. */
    gpuipc_blocking_finish(engine);
    if (gpuipc_queue_peek(engine->inbox) == NULL ||
        atomic_exchange_explicit(&engine->reading, true, memory_order_acquire)) {
        return 0;
    }
    if (one_thread) {
        engine->may_defer = true;
    }
    int count = 0;
    gpuipc_record_t *record = NULL;
    for (; count < RECORDS_PER_VISIT && (record = gpuipc_queue_peek(engine->inbox)) != NULL;
         count++) {
        receive(engine, record);
        gpuipc_queue_pop(engine->inbox, record);
    }
    if (one_thread) {
        engine->may_defer = false;
        gpuipc_blocking_finish(engine);
    }
    atomic_store_explicit(&engine->reading, false, memory_order_release);
    return count;
}

/* The slots that a visit claims are published before it ends, since the next may be far off. */
static int advance_transfers(gpuipc_engine_t *engine)
{
    gpuipc_fills_t fills;
    int events = gpuipc_pulls_advance(engine);
    events += gpuipc_pushes_claim(engine, &fills);
    while (gpuipc_pushes_publish(engine, &fills)) {
        events += gpuipc_pulls_advance(engine);
    }
    gpuipc_gets_advance(engine);
    gpuipc_served_resend(engine);
    return events;
}

int gpuipc_engine_progress(gpuipc_engine_t *engine, bool one_thread)
{
    int events = read_inbox(engine, one_thread);
    if (atomic_load_explicit(&engine->work, memory_order_relaxed) == 0 ||
        pthread_mutex_trylock(&engine->lock) != 0) {
        return events;
    }
    events += advance_transfers(engine);
    gpuipc_fifo_t finished = gpuipc_fifo_take(&engine->finished);
    gpuipc_fifo_t accessed = gpuipc_accesses_advance(engine);
    pthread_mutex_unlock(&engine->lock);
    return events + gpuipc_gets_report(engine, &finished) +
           gpuipc_accesses_report(engine, &accessed);
}

void gpuipc_engine_warn(gpuipc_engine_t *engine, uint64_t size, const char *cause)
{
    if (size >= WARN_FROM && engine->env->settings.warn_host_staging &&
        !atomic_exchange(&engine->warned, true) && gpuipc_node_first_to_warn(&engine->node)) {
        engine->env->report.warn_host_staging(cause);
    }
}

gpuipc_gpu_t *gpuipc_engine_gpu(gpuipc_engine_t *engine, const gpuipc_buffer_t *buffer)
{
    if (buffer->ordinal >= GPUIPC_MAX_DEVICES) {
        gpuipc_fatal(&engine->env->report, "a buffer is on device %d; at most %d are supported",
                     buffer->ordinal, GPUIPC_MAX_DEVICES);
    }
    _Atomic(gpuipc_gpu_t *) *known = &engine->gpus_by_ordinal[buffer->ordinal];
    gpuipc_gpu_t *gpu = atomic_load(known);
    if (gpu == NULL) {
        pthread_mutex_lock(&engine->lock);
        if ((gpu = atomic_load(known)) == NULL) {
            gpu = gpuipc_gpu_create(engine->env, buffer->ordinal);
            gpu->next = engine->gpus;
            engine->gpus = gpu;
            atomic_store(known, gpu);
        }
        pthread_mutex_unlock(&engine->lock);
    }
    atomic_store_explicit(&engine->mark, gpu->mark, memory_order_relaxed);
    return gpu;
}

void gpuipc_engine_house(gpuipc_engine_t *engine, gpuipc_gpu_t *gpu, const gpuipc_buffer_t *buffer)
{
    if (!gpuipc_context_is_alive(engine->env->device, &gpu->home)) {
        gpuipc_imports_forget_dead(&engine->cache.imports);
        gpuipc_gpu_move_home(engine->env, gpu, buffer);
    }
}
