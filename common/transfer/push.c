#include "transfer/push.h"

#include "transfer/pull.h"
#include "util/size.h"

#include <stdlib.h>
#include <string.h>

/* Below these sizes, starting a copy costs more than a finer pipeline saves. */
#define SMALLEST_DEVICE_CHUNK (2 * GPUIPC_MIB)
#define SMALLEST_HOST_CHUNK (128 * GPUIPC_KIB)
enum {
    PIPELINE_DEPTH = 4
};

typedef struct {
    gpuipc_fifo_item_t item;
    gpuipc_link_t *link;
    gpuipc_pull_t request;
    gpuipc_buffer_t buffer;
    /* NULL for a source on the host. */
    gpuipc_gpu_t *gpu;
    gpuipc_fence_t fence;
    uint64_t offset;
} push_t;

static push_t *pop(gpuipc_fifo_t *pushes)
{
    gpuipc_fifo_item_t *item = gpuipc_fifo_pop(pushes);
    return item != NULL ? GPUIPC_CONTAINER(item, push_t, item) : NULL;
}

void gpuipc_push_start(gpuipc_engine_t *engine, gpuipc_peer_t *peer, const void *request)
{
    const gpuipc_env_t *env = engine->env;
    push_t *push = calloc(1, sizeof(*push));
    if (push == NULL) {
        gpuipc_fatal(&env->report, "out of memory");
    }
    push->link = peer->link;
    memcpy(&push->request, request, sizeof(push->request));
    gpuipc_query(env, (void *) (uintptr_t) push->request.address, &push->buffer);
    if (push->buffer.kind != GPUIPC_MEMORY_HOST) {
        push->gpu = gpuipc_engine_gpu(engine, &push->buffer);
        /* The offer of a source that is exported on request has waited already. */
        if (push->request.ring != GPUIPC_NO_RING) {
            gpuipc_fence_set(env, push->request.unposted ? NULL : &engine->posts, &push->buffer,
                             &push->fence);
        }
    } else {
        push->request.ring = GPUIPC_HOST_RING;
    }
    atomic_fetch_add(&engine->work, 1);
    pthread_mutex_lock(&engine->lock);
    gpuipc_fifo_push(&engine->pushes, &push->item);
    pthread_mutex_unlock(&engine->lock);
}

/* Where processes take turns, each turn costs more than filling the whole ring does. */
static uint64_t chunk_size(const push_t *push, uint64_t slot_size)
{
    const gpuipc_pull_t *request = &push->request;
    uint64_t ring_size = slot_size * GPUIPC_RING_SLOTS;
    bool on_host = request->ring == GPUIPC_HOST_RING;
    if (!on_host && gpuipc_gpu_alternates_with(push->gpu, &request->device)) {
        return ring_size;
    }
    uint64_t smallest = on_host ? SMALLEST_HOST_CHUNK : SMALLEST_DEVICE_CHUNK;
    return gpuipc_min(gpuipc_max(request->size / PIPELINE_DEPTH, smallest),
                      ring_size / PIPELINE_DEPTH);
}

static gpuipc_chunk_t *claim(const gpuipc_engine_t *engine, const push_t *push,
                             gpuipc_segment_t *segment, gpuipc_ring_t *table, uint64_t slot_size)
{
    uint64_t left = push->request.size - push->offset;
    uint64_t bytes = gpuipc_min(left, chunk_size(push, slot_size));
    gpuipc_chunk_t *chunk =
        gpuipc_ring_claim(table, engine->node.address.token, atomic_load(&segment->senders),
                          (uint32_t) (gpuipc_round_up(bytes, slot_size) / slot_size));
    if (chunk != NULL) {
        chunk->cookie = push->request.cookie;
        chunk->offset = push->offset;
        chunk->length = gpuipc_min(left, chunk->count * slot_size);
    }
    return chunk;
}

static gpuipc_copy_t copy_for(const push_t *push, const gpuipc_chunk_t *chunk, char *slots,
                              uint64_t slot_size)
{
    return (gpuipc_copy_t){.to = slots + chunk->first * slot_size,
                           .from = (void *) (uintptr_t) (push->request.address + chunk->offset),
                           .size = chunk->length};
}

static bool fill_host_ring(gpuipc_engine_t *engine, push_t *push, gpuipc_segment_t *segment,
                           gpuipc_fills_t *fills)
{
    const gpuipc_env_t *env = engine->env;
    gpuipc_ring_t *table = &segment->host_ring;
    const gpuipc_chunk_t *chunk = claim(engine, push, segment, table, segment->host_slot_size);
    if (chunk == NULL) {
        return false;
    }
    gpuipc_copy_t copy =
        copy_for(push, chunk, gpuipc_segment_host_slots(segment), segment->host_slot_size);
    push->offset += copy.size;
    if (push->gpu == NULL) {
        memcpy(copy.to, copy.from, copy.size);
        gpuipc_ring_publish(table, chunk);
        return true;
    }
    gpuipc_engine_house(engine, push->gpu, &push->buffer);
    gpuipc_pin_host_ring(env, &push->link->pin, segment, push->gpu);
    gpuipc_fill_t *fill = &fills->fill[fills->started++];
    *fill = (gpuipc_fill_t){.table = table, .chunk = chunk};
    gpuipc_must(env, gpuipc_gpu_submit(env, push->gpu, GPUIPC_LANE_FILL, &fill->op, &copy),
                "copy a message to host memory");
    return true;
}

static void turn_to_host(gpuipc_engine_t *engine, push_t *push, gpuipc_counter_t reason)
{
    gpuipc_count(engine->env->counters, reason, 1);
    gpuipc_engine_warn(engine, push->request.size, gpuipc_error());
    push->request.ring = GPUIPC_HOST_RING;
}

static bool fill_device_ring(gpuipc_engine_t *engine, push_t *push, gpuipc_segment_t *segment,
                             gpuipc_fills_t *fills)
{
    const gpuipc_env_t *env = engine->env;
    const gpuipc_pull_t *request = &push->request;
    gpuipc_ring_t *table = &segment->device_rings[request->ring];
    const gpuipc_chunk_t *chunk = claim(engine, push, segment, table, request->slot_size);
    if (chunk == NULL) {
        return false;
    }
    gpuipc_engine_house(engine, push->gpu, &push->buffer);
    gpuipc_pair_t *pair = gpuipc_link_pair(env, push->link, push->gpu, &request->device.uuid);
    gpuipc_fill_t *fill = &fills->fill[fills->started];
    *fill = (gpuipc_fill_t){.table = table, .chunk = chunk};
    if (gpuipc_link_import(&engine->cache, push->link, pair, &request->export, true, &fill->ring) !=
        GPUIPC_IMPORT_MAPPED) {
        turn_to_host(engine, push, GPUIPC_COUNT_FALLBACK_OPEN_FAILED);
    } else {
        gpuipc_copy_t copy = copy_for(push, chunk, fill->ring->base, request->slot_size);
        copy.for_kernel =
            gpuipc_gpu_kernel_reaches(env, push->gpu, &push->buffer, &request->device);
        if (gpuipc_gpu_submit(env, push->gpu, GPUIPC_LANE_FILL, &fill->op, &copy) == GPUIPC_OK) {
            push->offset += copy.size;
            fills->started++;
            return true;
        }
        turn_to_host(engine, push, GPUIPC_COUNT_FALLBACK_COPY_FAILED);
        gpuipc_imports_put(&engine->cache.imports, fill->ring);
    }
    gpuipc_ring_free(table, chunk);
    return fill_host_ring(engine, push, segment, fills);
}

static bool send_handle(gpuipc_engine_t *engine, push_t *push)
{
    gpuipc_answer_t answer = {.cookie = push->request.cookie, .offer.device = push->gpu->info};
    gpuipc_offer_export(engine, push->link->peer, &push->buffer, &answer.offer);
    if (!gpuipc_engine_post(engine, push->link->peer, GPUIPC_TAG_HANDLE, &answer, sizeof(answer))) {
        return false;
    }
    push->offset = push->request.size;
    return true;
}

static bool fill_next(gpuipc_engine_t *engine, push_t *push, gpuipc_fills_t *fills)
{
    gpuipc_segment_t *segment = atomic_load(&push->link->peer->segment);
    if (segment == NULL || !gpuipc_fence_has_passed(engine->env, &push->fence)) {
        return false;
    }
    if (push->request.ring == GPUIPC_NO_RING) {
        return send_handle(engine, push);
    }
    return push->request.ring == GPUIPC_HOST_RING ? fill_host_ring(engine, push, segment, fills)
                                                  : fill_device_ring(engine, push, segment, fills);
}

int gpuipc_pushes_claim(gpuipc_engine_t *engine, gpuipc_fills_t *fills)
{
    fills->started = 0;
    fills->ended = 0;
    /* A push that was served goes to the back, and one that found no slot is first next time. */
    gpuipc_fifo_t in_turn = gpuipc_fifo_take(&engine->pushes);
    int claimed = 0;
    for (push_t *push = NULL; (push = pop(&in_turn)) != NULL;) {
        if (claimed == GPUIPC_FILLS_PER_VISIT || !fill_next(engine, push, fills)) {
            gpuipc_fifo_push(&engine->pushes, &push->item);
            continue;
        }
        claimed++;
        if (push->offset < push->request.size) {
            gpuipc_fifo_push(&in_turn, &push->item);
        } else {
            free(push);
            atomic_fetch_sub(&engine->work, 1);
        }
    }
    return claimed;
}

bool gpuipc_pushes_publish(gpuipc_engine_t *engine, gpuipc_fills_t *fills)
{
    for (gpuipc_gpu_t *gpu = engine->gpus; gpu != NULL; gpu = gpu->next) {
        gpuipc_fifo_t ended = gpuipc_gpu_poll(engine->env, gpu, GPUIPC_LANE_FILL);
        for (gpuipc_fifo_item_t *item = NULL; (item = gpuipc_fifo_pop(&ended)) != NULL;) {
            const gpuipc_fill_t *fill = GPUIPC_CONTAINER(item, gpuipc_fill_t, op.item);
            gpuipc_ring_publish(fill->table, fill->chunk);
            if (fill->ring != NULL) {
                gpuipc_imports_put(&engine->cache.imports, fill->ring);
            }
            fills->ended++;
        }
    }
    return fills->ended < fills->started;
}

void gpuipc_pushes_abandon(gpuipc_engine_t *engine)
{
    for (push_t *push = NULL; (push = pop(&engine->pushes)) != NULL;) {
        free(push);
    }
}
