/* Staging, on the receiver's side: owns the rings and drains them. */
#include "message/staging.h"

#include "gpu/pinned.h"
#include "util/size.h"
#include "util/thread.h"

#include <inttypes.h>

#define RING_RETRY_INTERVAL (1000 * GPUIPC_MILLISECOND)

typedef struct {
    gpuipc_op_t op;
    gpuipc_ring_t *table;
    const gpuipc_chunk_t *chunk;
} drain_t;

/* The receiver's end of one ring. */
typedef struct {
    _Atomic bool ready;
    char *slots;
    uint64_t size;
    /* Chunks that were taken and left for the next visit. */
    _Atomic uint64_t left;
    /* The copy out of each chunk, by its first slot. */
    drain_t drains[GPUIPC_RING_SLOTS];

    /* The rest is for a device ring. One that has slots and is not ready cannot be exported. */
    const gpuipc_workspace_t *workspace;
    gpuipc_buffer_t buffer;
    bool unexportable;
    uint64_t retry_at;
} reader_t;

typedef struct gpuipc_pulls {
    gpuipc_staging_t *staging;
    gpuipc_engine_t *engine;
    uint32_t stream;
    _Atomic uint32_t under_way;
    _Atomic bool host_ring_placed;
    gpuipc_pins_t host_pins;
    _Atomic uint32_t device_rings;
    /* By ordinal; 0 for none yet. */
    _Atomic uint32_t ring_of[GPUIPC_MAX_DEVICES];
    reader_t readers[GPUIPC_RINGS];
} pulls_t;

/* Frees the memory too, unless that has gone with its context. */
static void drop_ring(const gpuipc_env_t *env, reader_t *reader)
{
    gpuipc_scope_t scope;
    if (reader->slots == NULL) {
        return;
    }
    if (gpuipc_context_enter_if_alive(env->device, &reader->workspace->context, &scope)) {
        env->device->deallocate(reader->slots);
        (void) env->device->leave(&scope);
    }
    gpuipc_count(env->counters, GPUIPC_COUNT_RING_BYTES, -reader->size);
    atomic_store(&reader->ready, false);
    reader->slots = NULL;
}

/* As large as the settings and the card allow. */
static bool allocate_ring(const gpuipc_env_t *env, reader_t *reader)
{
    if (gpuipc_now() < reader->retry_at) {
        gpuipc_error_set("the card had no room for a staging ring");
        return false;
    }
    int ordinal = reader->workspace->ordinal;
    if (!gpuipc_workspace_allocate(reader->workspace, env->settings.ring_size, &reader->buffer)) {
        gpuipc_error_set("there is no staging ring on device %d (%s)", ordinal, gpuipc_error());
        reader->retry_at = gpuipc_now() + RING_RETRY_INTERVAL;
        return false;
    }
    reader->slots = reader->buffer.base;
    reader->size = reader->buffer.size;
    gpuipc_count(env->counters, GPUIPC_COUNT_RING_BYTES, reader->size);
    gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "made a ring of %" PRIu64 " MiB on device %d",
               reader->size / GPUIPC_MIB, ordinal);
    return true;
}

static bool export_ring(pulls_t *pulls, gpuipc_pull_t *pull, uint32_t ring)
{
    gpuipc_offer_t *offer = &pull->request.offer;
    offer->device = pull->copy->workspace->info;
    offer->allocation_size = pulls->readers[ring].size;
    bool exported = gpuipc_cache_export(&pulls->engine->cache, &pulls->readers[ring].buffer, true,
                                        pull->copy->peer, &offer->export);
    pull->request.ring = exported ? ring : GPUIPC_HOST_RING;
    return exported;
}

/* Under the setup lock. Returns the counter of the reason, should the pull be left without one. */
static gpuipc_counter_t make_ring(pulls_t *pulls, gpuipc_pull_t *pull)
{
    const gpuipc_env_t *env = pulls->engine->env;
    _Atomic uint32_t *ring = &pulls->ring_of[pull->copy->workspace->ordinal];
    if (env->settings.ring_size == 0) {
        gpuipc_error_set("%sring_size is 0", env->report.setting_prefix);
        return GPUIPC_COUNT_FALLBACK_NO_RING;
    }
    if (*ring == 0) {
        if (pulls->device_rings == GPUIPC_RINGS - 1) {
            gpuipc_error_set("a rank has rings on at most %d devices", GPUIPC_RINGS - 1);
            return GPUIPC_COUNT_FALLBACK_NO_RING;
        }
        *ring = ++pulls->device_rings;
    }
    reader_t *reader = &pulls->readers[*ring];
    reader->workspace = pull->copy->workspace;
    if (reader->unexportable) {
        gpuipc_error_set("the driver exports no memory");
    } else if (reader->slots == NULL && !allocate_ring(env, reader)) {
        return GPUIPC_COUNT_FALLBACK_NO_RING;
    } else if (export_ring(pulls, pull, *ring)) {
        atomic_store(&reader->ready, true);
    } else if (!atomic_load(&reader->ready)) {
        reader->unexportable = true;
        /* A free waits for the running kernels, which under rings_only may be waiting for us. */
        if (!env->settings.rings_only) {
            drop_ring(env, reader);
        }
    }
    return GPUIPC_COUNT_FALLBACK_EXPORT_FAILED;
}

bool gpuipc_pull_prepare_device_ring(gpuipc_pull_t *pull)
{
    pulls_t *pulls = pull->staging->pulls;
    gpuipc_counter_t reason = GPUIPC_COUNT_FALLBACK_EXPORT_FAILED;
    uint32_t ring = atomic_load(&pulls->ring_of[pull->copy->workspace->ordinal]);
    if (ring != 0 && atomic_load(&pulls->readers[ring].ready)) {
        (void) export_ring(pulls, pull, ring);
    } else {
        gpuipc_lock(&pulls->staging->setup_lock);
        reason = make_ring(pulls, pull);
        gpuipc_unlock(&pulls->staging->setup_lock);
    }
    bool counted = reason == GPUIPC_COUNT_FALLBACK_EXPORT_FAILED &&
                   pull->copy->offer.source == GPUIPC_SOURCE_EXPORT_FAILED;
    gpuipc_count(pulls->engine->env->counters, reason,
                 pull->request.ring == GPUIPC_HOST_RING && !counted);
    return pull->request.ring != GPUIPC_HOST_RING;
}

bool gpuipc_pull_prepare_host_ring(const gpuipc_pull_t *pull)
{
    pulls_t *pulls = pull->staging->pulls;
    gpuipc_node_t *node = &pulls->engine->node;
    const gpuipc_remote_copy_t *copy = pull->copy;
    reader_t *reader = &pulls->readers[GPUIPC_HOST_RING];
    /* The first device to copy to or from it decides where it lies. */
    if ((copy->workspace != NULL || copy->offer.source != GPUIPC_SOURCE_HOST) &&
        !atomic_exchange(&pulls->host_ring_placed, true)) {
        gpuipc_place_host_ring(pulls->engine->env, node->segment,
                               copy->workspace != NULL ? &copy->workspace->info
                                                       : &copy->offer.device);
    }
    if (!atomic_load(&reader->ready) &&
        gpuipc_segment_commit_host_ring(node->segment, node->segment_fd)) {
        atomic_store(&reader->ready, true);
    }
    return atomic_load(&reader->ready);
}

void gpuipc_pull_start(gpuipc_pull_t *pull)
{
    atomic_fetch_add(&pull->staging->pulls->under_way, 1);
    pull->request.cookie = (uintptr_t) pull;
    pull->request.address = pull->copy->remote;
    pull->request.size = pull->copy->size;
    gpuipc_channel_send(&pull->staging->engine->channel, pull->copy->peer, pull->staging->pull_tag,
                        &pull->request, sizeof(pull->request));
}

static void drained(gpuipc_op_t *op)
{
    const drain_t *drain = GPUIPC_CONTAINER(op, drain_t, op);
    gpuipc_pull_t *pull = (gpuipc_pull_t *) (uintptr_t) drain->chunk->cookie;
    uint64_t length = drain->chunk->length;
    uint64_t size = pull->copy->size;
    gpuipc_ring_free(drain->table, drain->chunk);
    if (atomic_fetch_add(&pull->drained, length) + length == size) {
        atomic_fetch_sub(&pull->staging->pulls->under_way, 1);
        pull->copy->ended(pull->copy);
    }
}

/* Returns how many bytes the processor has copied. */
static uint64_t start_drain(pulls_t *pulls, uint32_t ring, int first)
{
    gpuipc_engine_t *engine = pulls->engine;
    gpuipc_segment_t *segment = engine->node.segment;
    reader_t *reader = &pulls->readers[ring];
    gpuipc_ring_t *table = &gpuipc_own_tables(pulls->staging)->rings[ring];
    const gpuipc_chunk_t *chunk = &table->chunks[first];
    gpuipc_pull_t *pull = (gpuipc_pull_t *) (uintptr_t) chunk->cookie;
    gpuipc_workspace_t *workspace = pull->copy->workspace;
    drain_t *drain = &reader->drains[first];
    *drain = (drain_t){.op.ended = drained, .table = table, .chunk = chunk};
    gpuipc_copy_t copy = {.to = pull->copy->local + chunk->offset, .size = chunk->length};
    uint64_t slot_size =
        gpuipc_slot_size(ring == GPUIPC_HOST_RING ? segment->host_ring_size : reader->size);
    if (workspace == NULL) {
        memcpy(copy.to, gpuipc_segment_host_slots(segment) + chunk->first * slot_size, copy.size);
        drained(&drain->op);
        return copy.size;
    }
    char *slots = reader->slots;
    if (ring == GPUIPC_HOST_RING) {
        atomic_store(&pull->through_host, true);
        slots = gpuipc_pin_host_ring(workspace, &pulls->host_pins, &pulls->staging->setup_lock,
                                     segment);
        copy.avoid_turn = gpuipc_workspace_takes_turns(workspace) &&
                          chunk->count * slot_size >= GPUIPC_COPY_IN_ROOM;
    } else {
        copy.for_kernel = gpuipc_workspace_kernel_reaches(workspace, &pull->copy->buffer,
                                                          &workspace->info, false);
        copy.may_linger = copy.for_kernel;
    }
    copy.from = slots + chunk->first * slot_size;
    gpuipc_must(engine->env, gpuipc_workspace_submit(workspace, pulls->stream, &drain->op, &copy),
                "copy a message out of the staging ring");
    return 0;
}

static int poll(void *state)
{
    pulls_t *pulls = state;
    gpuipc_ring_tables_t *tables = gpuipc_own_tables(pulls->staging);
    int started = 0;
    for (uint32_t ring = 0; ring <= pulls->device_rings; ring++) {
        _Atomic uint64_t *left = &pulls->readers[ring].left;
        uint64_t filled = atomic_load(left) != 0 ? atomic_exchange(left, 0)
                                                 : gpuipc_ring_take(&tables->rings[ring]);
        for (uint64_t copied = 0; filled != 0 && copied < GPUIPC_HOST_BYTES_PER_VISIT;
             filled &= filled - 1, started++) {
            copied += start_drain(pulls, ring, __builtin_ctzll(filled));
        }
        if (filled != 0) {
            atomic_fetch_or(left, filled);
        }
    }
    return started;
}

static void context_ended(void *state, int ordinal)
{
    pulls_t *pulls = state;
    if (pulls->ring_of[ordinal] != 0) {
        reader_t *reader = &pulls->readers[pulls->ring_of[ordinal]];
        drop_ring(pulls->engine->env, reader);
        reader->retry_at = 0;
        reader->unexportable = false;
    }
}

static void destroy(void *state)
{
    pulls_t *pulls = state;
    gpuipc_unpin_host_ring(pulls->engine->env, &pulls->host_pins);
    for (uint32_t ring = 1; ring <= pulls->device_rings; ring++) {
        drop_ring(pulls->engine->env, &pulls->readers[ring]);
    }
}

void gpuipc_pulls_add(gpuipc_staging_t *staging)
{
    gpuipc_engine_t *engine = staging->engine;
    const gpuipc_feature_t feature = {.context_ended = context_ended, .destroy = destroy};
    pulls_t *pulls = gpuipc_engine_add_feature(engine, feature, sizeof(*pulls));
    gpuipc_engine_add_poller(engine, (gpuipc_poller_t){poll, pulls, &pulls->under_way});
    pulls->staging = staging;
    pulls->engine = engine;
    pulls->stream = gpuipc_gpus_add_stream(&engine->gpus);
    staging->pulls = pulls;
}
