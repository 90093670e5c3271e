#include "transfer/pull.h"

#include <string.h>

static bool make_ring(gpuipc_engine_t *engine, gpuipc_gpu_t *gpu)
{
    gpuipc_device_ring_t *ring = &gpu->ring;
    if (engine->env->settings.ring_size == 0) {
        gpuipc_error_set("btl_gpuipc_ring_size is 0");
        return false;
    }
    if (ring->index < 0) {
        if (engine->device_rings == GPUIPC_DEVICE_RINGS) {
            gpuipc_error_set("a rank has rings on at most %d devices", GPUIPC_DEVICE_RINGS);
            return false;
        }
        ring->index = engine->device_rings++;
        ring->inlet.table = &engine->node.segment->device_rings[ring->index];
    }
    return gpuipc_gpu_make_ring(engine->env, gpu);
}

bool gpuipc_pull_prepare_ring(gpuipc_engine_t *engine, gpuipc_get_t *get)
{
    const gpuipc_env_t *env = engine->env;
    gpuipc_device_ring_t *ring = &get->gpu->ring;
    bool is_new = ring->inlet.slots == NULL;
    if (ring->unexportable) {
        gpuipc_error_set("the driver exports no memory");
    } else if (is_new && !make_ring(engine, get->gpu)) {
        gpuipc_count(env->counters, GPUIPC_COUNT_FALLBACK_NO_RING, 1);
        return false;
    } else if (gpuipc_cache_export(&engine->cache, &ring->buffer, true, get->peer, &get->ring)) {
        return true;
    } else if (is_new) {
        ring->unexportable = true;
        /* A free waits for the running kernels, which under rings_only may be waiting for us. */
        if (!env->settings.rings_only) {
            gpuipc_gpu_free_ring(env, get->gpu);
        }
    }
    gpuipc_count(env->counters, GPUIPC_COUNT_FALLBACK_EXPORT_FAILED,
                 get->facts.source != GPUIPC_SOURCE_EXPORT_FAILED);
    return false;
}

static bool open_host_inlet(gpuipc_engine_t *engine)
{
    gpuipc_inlet_t *inlet = &engine->host_inlet;
    gpuipc_segment_t *segment = engine->node.segment;
    if (inlet->slots == NULL && gpuipc_segment_commit_host_ring(segment, engine->node.segment_fd)) {
        inlet->table = &segment->host_ring;
        inlet->slots = gpuipc_segment_host_slots(segment);
        inlet->slot_size = segment->host_slot_size;
    }
    return inlet->slots != NULL;
}

void gpuipc_pull_request(gpuipc_engine_t *engine, gpuipc_get_t *get)
{
    gpuipc_pull_t pull = {.cookie = (uintptr_t) get,
                          .address = get->remote,
                          .size = get->size,
                          .unposted = get->unposted,
                          .ring =
                              get->path == GPUIPC_PATH_DIRECT ? GPUIPC_NO_RING : GPUIPC_HOST_RING};
    if (get->path == GPUIPC_PATH_STAGED) {
        pull.ring = get->gpu->ring.index;
        pull.device = get->gpu->info;
        pull.slot_size = get->gpu->ring.inlet.slot_size;
        pull.export = get->ring;
    }
    if (!gpuipc_engine_post(engine, get->peer, GPUIPC_TAG_PULL, &pull, sizeof(pull))) {
        gpuipc_fifo_push(&engine->unsent, &get->op.item);
    }
}

/* The first device to copy to or from the host ring decides where it lies. */
static void place_host_ring(gpuipc_engine_t *engine, const gpuipc_get_t *get)
{
    if (!engine->host_ring_placed && get->path != GPUIPC_PATH_HOST) {
        engine->host_ring_placed = true;
        gpuipc_place_host_ring(engine->env, engine->node.segment,
                               get->gpu != NULL ? &get->gpu->info : &get->offer.device);
    }
}

void gpuipc_pull_start(gpuipc_engine_t *engine, gpuipc_get_t *get)
{
    place_host_ring(engine, get);
    if (!open_host_inlet(engine)) {
        gpuipc_engine_warn(engine, get->gpu != NULL ? get->size : 0, gpuipc_error());
        get->failed = true;
        gpuipc_get_finish(engine, get);
        return;
    }
    if (get->peer->link->pulls++ == 0) {
        atomic_fetch_add(&engine->node.segment->senders, 1);
    }
    gpuipc_pull_request(engine, get);
}

static gpuipc_get_t *get_of(const gpuipc_chunk_t *chunk)
{
    return (gpuipc_get_t *) (uintptr_t) chunk->cookie;
}

static void end_drain(gpuipc_engine_t *engine, gpuipc_ring_t *table, const gpuipc_chunk_t *chunk)
{
    gpuipc_get_t *get = get_of(chunk);
    get->drained += chunk->length;
    gpuipc_ring_free(table, chunk);
    if (get->drained == get->size) {
        if (--get->peer->link->pulls == 0) {
            atomic_fetch_sub(&engine->node.segment->senders, 1);
        }
        gpuipc_get_finish(engine, get);
    }
}

static void start_drain(gpuipc_engine_t *engine, gpuipc_inlet_t *inlet, const gpuipc_chunk_t *chunk)
{
    const gpuipc_env_t *env = engine->env;
    gpuipc_get_t *get = get_of(chunk);
    gpuipc_copy_t copy = {.to = get->local + chunk->offset,
                          .from = inlet->slots + chunk->first * inlet->slot_size,
                          .size = chunk->length};
    if (get->gpu == NULL) {
        memcpy(copy.to, copy.from, copy.size);
        end_drain(engine, inlet->table, chunk);
        return;
    }
    if (inlet == &engine->host_inlet) {
        get->path = GPUIPC_PATH_HOST_STAGED;
        gpuipc_pin_host_ring(env, &engine->host_pin, engine->node.segment, get->gpu);
        copy.avoid_turn = gpuipc_engine_shares(engine, get->gpu) &&
                          chunk->count * inlet->slot_size >= GPUIPC_COPY_IN_ROOM;
    } else {
        copy.for_kernel = gpuipc_gpu_kernel_reaches(env, get->gpu, &get->buffer, &get->gpu->info);
    }
    gpuipc_drain_t *drain = &inlet->drains[chunk->first];
    drain->table = inlet->table;
    drain->chunk = chunk;
    gpuipc_must(env, gpuipc_gpu_submit(env, get->gpu, GPUIPC_LANE_DRAIN, &drain->op, &copy),
                "copy a message out of the staging ring");
}

static int start_drains(gpuipc_engine_t *engine, gpuipc_inlet_t *inlet)
{
    uint64_t filled = inlet->slots != NULL ? gpuipc_ring_take(inlet->table) : 0;
    int started = 0;
    for (; filled != 0; filled &= filled - 1, started++) {
        start_drain(engine, inlet, &inlet->table->chunks[__builtin_ctzll(filled)]);
    }
    return started;
}

int gpuipc_pulls_advance(gpuipc_engine_t *engine)
{
    gpuipc_fifo_t unsent = gpuipc_fifo_take(&engine->unsent);
    for (gpuipc_get_t *get = NULL; (get = gpuipc_get_pop(&unsent)) != NULL;) {
        gpuipc_pull_request(engine, get);
    }
    int events = start_drains(engine, &engine->host_inlet);
    for (gpuipc_gpu_t *gpu = engine->gpus; gpu != NULL; gpu = gpu->next) {
        events += start_drains(engine, &gpu->ring.inlet);
        gpuipc_fifo_t ended = gpuipc_gpu_poll(engine->env, gpu, GPUIPC_LANE_DRAIN);
        for (gpuipc_fifo_item_t *item = NULL; (item = gpuipc_fifo_pop(&ended)) != NULL;) {
            const gpuipc_drain_t *drain = GPUIPC_CONTAINER(item, gpuipc_drain_t, op.item);
            end_drain(engine, drain->table, drain->chunk);
        }
    }
    return events;
}
