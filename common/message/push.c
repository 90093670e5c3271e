/*
 * Staging, on the sender's side: fills the ring that a receiver's PULL names.
 *
 * A chunk's slots are claimed when its copy starts, and published when that has ended. Progress
 * does not wait in between. If the program has left MPI by then, a thread publishes them, so that a
 * sender that is away holds nothing that a third rank needs.
 */
#include "message/staging.h"

#include "gpu/pinned.h"
#include "util/size.h"

/* Below these sizes, starting a copy costs more than a finer pipeline saves. */
#define SMALLEST_DEVICE_CHUNK (2 * GPUIPC_MIB)
#define SMALLEST_HOST_CHUNK (128 * GPUIPC_KIB)
enum {
    PIPELINE_DEPTH = 4,
    FILLS_PER_VISIT = 128
};

typedef struct {
    gpuipc_staging_t *staging;
    gpuipc_engine_t *engine;
    /* Of the pins of each peer's host ring. */
    size_t in_peers;
    /* Guards the list. A push that a thread has taken out is that thread's. */
    gpuipc_lock_t lock;
    gpuipc_fifo_t list;
    _Atomic uint32_t count;
} pushes_t;

typedef struct {
    enum {
        BEHIND_DEFAULT_STREAM,
        FILLING,
        /* Its last chunk has been started. */
        ENDED
    } state;
    gpuipc_fifo_item_t item;
    gpuipc_peer_t *peer;
    gpuipc_pull_request_t request;
    gpuipc_buffer_t buffer;
    gpuipc_prior_work_t prior_work;
    uint64_t offset;
} push_t;

typedef struct {
    gpuipc_remote_copy_t copy;
    pushes_t *pushes;
    gpuipc_ring_t *table;
    const gpuipc_chunk_t *chunk;
} fill_t;

static void receive(void *state, const gpuipc_received_t *record)
{
    pushes_t *pushes = state;
    const gpuipc_env_t *env = pushes->engine->env;
    push_t *push = gpuipc_must_allocate(env, sizeof(*push));
    *push = (push_t){.state = BEHIND_DEFAULT_STREAM,
                     .peer = record->peer,
                     .request = *(const gpuipc_pull_request_t *) record->body};
    gpuipc_query(env, (void *) (uintptr_t) push->request.address, &push->buffer);
    gpuipc_prior_work_find(env, push->request.unposted ? NULL : &pushes->engine->posts,
                           &push->buffer, &push->prior_work);
    if (push->buffer.kind == GPUIPC_MEMORY_HOST) {
        push->request.ring = GPUIPC_HOST_RING;
    }
    atomic_fetch_add(&pushes->count, 1);
    gpuipc_lock(&pushes->lock);
    gpuipc_fifo_push(&pushes->list, &push->item);
    gpuipc_unlock(&pushes->lock);
}

/* Where processes take turns, each turn costs more than filling the whole ring does. */
static uint64_t chunk_size(pushes_t *pushes, const push_t *push, uint64_t ring_size)
{
    const gpuipc_pull_request_t *request = &push->request;
    bool on_host = request->ring == GPUIPC_HOST_RING;
    if (!on_host &&
        gpuipc_devices_alternate(&gpuipc_gpu_of(&pushes->engine->gpus, &push->buffer)->info,
                                 &request->offer.device)) {
        return ring_size;
    }
    uint64_t smallest = on_host ? SMALLEST_HOST_CHUNK : SMALLEST_DEVICE_CHUNK;
    return gpuipc_min(gpuipc_max(request->size / PIPELINE_DEPTH, smallest),
                      ring_size / PIPELINE_DEPTH);
}

static void end_fill(fill_t *fill)
{
    atomic_fetch_sub(&fill->pushes->staging->watch.copies, 1);
    free(fill);
}

static void filled(gpuipc_remote_copy_t *copy)
{
    fill_t *fill = GPUIPC_CONTAINER(copy, fill_t, copy);
    gpuipc_ring_publish(fill->table, fill->chunk);
    end_fill(fill);
}

/* `at` is the chunk's offset in the ring. On failure the push turns to the host ring. */
static bool fill_from_device(pushes_t *pushes, push_t *push, gpuipc_ring_t *table,
                             const gpuipc_chunk_t *chunk, uint64_t at)
{
    gpuipc_engine_t *engine = pushes->engine;
    gpuipc_pull_request_t *request = &push->request;
    fill_t *fill = gpuipc_must_allocate(engine->env, sizeof(*fill));
    *fill = (fill_t){.copy = {.peer = push->peer,
                              .local = (char *) (uintptr_t) (request->address + chunk->offset),
                              .remote = request->offer.export.base + at,
                              .size = chunk->length,
                              .writes = true,
                              .offer = request->offer,
                              .buffer = push->buffer,
                              .workspace = gpuipc_ensure_workspace(&engine->gpus, &push->buffer),
                              .is_ring = true,
                              .ended = filled},
                     .pushes = pushes,
                     .table = table,
                     .chunk = chunk};
    gpuipc_stream_watch_add_copy(&pushes->staging->watch);
    if (request->ring == GPUIPC_HOST_RING) {
        char *slots = gpuipc_pin_host_ring(
            fill->copy.workspace, gpuipc_peer_room(push->peer, pushes->in_peers),
            &pushes->staging->setup_lock, atomic_load(&push->peer->segment));
        bool started = gpuipc_remote_copy_submit(&fill->copy, pushes->staging->watch.stream,
                                                 slots + at, false);
        gpuipc_must(engine->env, started ? GPUIPC_OK : GPUIPC_FAILED,
                    "copy a message to host memory");
        return true;
    }
    gpuipc_remote_outcome_t outcome =
        gpuipc_remote_copy_start(&engine->remote, &fill->copy, pushes->staging->watch.stream);
    if (outcome != GPUIPC_REMOTE_STARTED) {
        gpuipc_ring_free(table, chunk);
        end_fill(fill);
        gpuipc_remote_count_fallback(engine->env, outcome);
        gpuipc_warn_of_host_staging(engine, request->size);
        request->ring = GPUIPC_HOST_RING;
    }
    return outcome == GPUIPC_REMOTE_STARTED;
}

/* False if the push has to wait. Adds what the processor has copied to `*copied`. */
static bool fill_next(pushes_t *pushes, push_t *push, uint64_t *copied)
{
    gpuipc_segment_t *segment = atomic_load(&push->peer->segment);
    if (segment == NULL || (push->state == BEHIND_DEFAULT_STREAM &&
                            !gpuipc_prior_work_is_done(pushes->engine->env, &push->prior_work))) {
        return false;
    }
    push->state = FILLING;
    const gpuipc_pull_request_t *request = &push->request;
    gpuipc_ring_tables_t *tables = gpuipc_segment_room(segment, pushes->staging->in_segments);
    gpuipc_ring_t *table = &tables->rings[request->ring];
    uint64_t slot_size =
        gpuipc_slot_size(request->ring == GPUIPC_HOST_RING ? segment->host_ring_size
                                                           : request->offer.allocation_size);
    uint64_t left = request->size - push->offset;
    uint64_t bytes = gpuipc_min(left, chunk_size(pushes, push, slot_size * GPUIPC_RING_SLOTS));
    gpuipc_chunk_t *chunk =
        gpuipc_ring_claim(table, pushes->engine->node.address.token, atomic_load(&tables->senders),
                          (uint32_t) (gpuipc_round_up(bytes, slot_size) / slot_size));
    if (chunk == NULL) {
        return false;
    }
    bytes = gpuipc_min(left, chunk->count * slot_size);
    chunk->cookie = request->cookie;
    chunk->offset = push->offset;
    chunk->length = bytes;
    if (push->buffer.kind == GPUIPC_MEMORY_HOST) {
        memcpy(gpuipc_segment_host_slots(segment) + chunk->first * slot_size,
               (void *) (uintptr_t) (request->address + push->offset), bytes);
        gpuipc_ring_publish(table, chunk);
        *copied += bytes;
    } else if (!fill_from_device(pushes, push, table, chunk, chunk->first * slot_size)) {
        return true;
    }
    push->offset += bytes;
    push->state = bytes == left ? ENDED : FILLING;
    return true;
}

/* A push that was served goes to the back, and one that found no slot is first next time. */
static int poll(void *state)
{
    pushes_t *pushes = state;
    if (!gpuipc_try_lock(&pushes->lock)) {
        return 0;
    }
    gpuipc_fifo_t in_turn = gpuipc_fifo_take(&pushes->list);
    gpuipc_unlock(&pushes->lock);
    gpuipc_fifo_t waiting = {0};
    int fills = 0;
    uint64_t copied = 0;
    for (push_t *push = NULL; (push = GPUIPC_FIFO_POP(&in_turn, push_t, item)) != NULL;) {
        bool served = fills < FILLS_PER_VISIT && copied < GPUIPC_HOST_BYTES_PER_VISIT &&
                      fill_next(pushes, push, &copied);
        fills += served;
        if (push->state == ENDED) {
            atomic_fetch_sub(&pushes->count, 1);
            free(push);
        } else {
            gpuipc_fifo_push(served ? &in_turn : &waiting, &push->item);
        }
    }
    gpuipc_lock(&pushes->lock);
    gpuipc_fifo_append(&waiting, pushes->list);
    pushes->list = waiting;
    gpuipc_unlock(&pushes->lock);
    return fills;
}

static void drop_peer(void *state, gpuipc_peer_t *peer)
{
    const pushes_t *pushes = state;
    gpuipc_unpin_host_ring(pushes->engine->env, gpuipc_peer_room(peer, pushes->in_peers));
}

static void destroy(void *state)
{
    pushes_t *pushes = state;
    gpuipc_stream_watch_stop(&pushes->staging->watch);
    while (pushes->list.first != NULL) {
        free(GPUIPC_FIFO_POP(&pushes->list, push_t, item));
    }
}

void gpuipc_pushes_add(gpuipc_staging_t *staging)
{
    gpuipc_engine_t *engine = staging->engine;
    const gpuipc_feature_t feature = {.drop_peer = drop_peer, .destroy = destroy};
    pushes_t *pushes = gpuipc_engine_add_feature(engine, feature, sizeof(*pushes));
    gpuipc_engine_add_poller(engine, (gpuipc_poller_t){poll, pushes, &pushes->count});
    *pushes =
        (pushes_t){.staging = staging,
                   .engine = engine,
                   .in_peers = gpuipc_node_reserve_in_peers(&engine->node, sizeof(gpuipc_pins_t)),
                   .lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_QUEUE)};
    staging->pull_tag =
        gpuipc_channel_register(&engine->channel, (gpuipc_handler_t){receive, pushes});
}
