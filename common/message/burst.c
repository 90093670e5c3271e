#include "message/burst.h"

#include "util/size.h"

#include <string.h>

enum {
    /* How many sends in a row are copied at once. Blocking sends only look like a burst. */
    LEAST_BEFORE = 4,
    MOST_BEFORE = 256,
    SENDS_PER_POLL = 4
};

struct gpuipc_bursts {
    gpuipc_engine_t *engine;
    gpuipc_stream_watch_t *watch;
    /* No large copy holds these back. */
    uint32_t stream;
    _Atomic uint32_t in_a_row;
    _Atomic uint32_t before;
    _Atomic uint32_t copying;
};

typedef struct {
    gpuipc_op_t op;
    gpuipc_bursts_t *bursts;
    gpuipc_peer_t *peer;
    gpuipc_outgoing_t *record;
    void *to;
    size_t size;
    gpuipc_workspace_t *workspace;
    int slot;
} send_t;

bool gpuipc_burst_takes(gpuipc_bursts_t *bursts, const gpuipc_peer_t *peer, size_t size)
{
    /* The thread must not be the one to make first contact. */
    return size <= GPUIPC_BURST_SLOT_SIZE &&
           atomic_fetch_add(&bursts->in_a_row, 1) >= atomic_load(&bursts->before) &&
           atomic_load(&peer->segment) != NULL;
}

static char *slot_of(const send_t *send)
{
    return send->workspace->burst_slots + (size_t) send->slot * GPUIPC_BURST_SLOT_SIZE;
}

/* Where all are taken, it waits for a copy to the host, as the send would have anyway. */
static int take_slot(const gpuipc_bursts_t *bursts, gpuipc_workspace_t *workspace)
{
    for (;;) {
        uint64_t taken = atomic_load(&workspace->burst_slots_taken);
        if (taken == UINT64_MAX) {
            (void) gpuipc_workspace_poll(workspace, 1U << bursts->stream);
        } else if (atomic_compare_exchange_weak(&workspace->burst_slots_taken, &taken,
                                                taken | (taken + 1))) {
            return __builtin_ctzll(~taken);
        }
    }
}

static void end_send(send_t *send)
{
    gpuipc_channel_complete(&send->bursts->engine->channel, send->peer, send->record);
    atomic_fetch_and(&send->workspace->burst_slots_taken, ~((uint64_t) 1 << send->slot));
    atomic_fetch_sub(&send->workspace->users, 1);
    atomic_fetch_sub(&send->bursts->watch->copies, 1);
    atomic_fetch_sub(&send->bursts->copying, 1);
    free(send);
}

static void copied(gpuipc_op_t *op)
{
    send_t *send = GPUIPC_CONTAINER(op, send_t, op);
    memcpy(send->to, slot_of(send), send->size);
    end_send(send);
}

bool gpuipc_burst_send(gpuipc_bursts_t *bursts, gpuipc_peer_t *peer, gpuipc_outgoing_t *record,
                       void *to, void *from, size_t size)
{
    gpuipc_engine_t *engine = bursts->engine;
    gpuipc_buffer_t source;
    gpuipc_query(engine->env, from, &source);
    if (source.kind == GPUIPC_MEMORY_HOST) {
        return false;
    }
    gpuipc_sync_copies_finish(&engine->sync_copies);
    gpuipc_prior_work_wait(engine->env, NULL, &source);
    gpuipc_workspace_t *workspace = gpuipc_ensure_workspace(&engine->gpus, &source);
    send_t *send = gpuipc_must_allocate(engine->env, sizeof(*send));
    *send = (send_t){.op.ended = copied,
                     .bursts = bursts,
                     .peer = peer,
                     .record = record,
                     .to = to,
                     .size = size,
                     .workspace = workspace,
                     .slot = take_slot(bursts, workspace)};
    const gpuipc_copy_t copy = {
        .to = slot_of(send),
        .from = from,
        .size = size,
        .may_linger = gpuipc_workspace_kernel_reaches_range(workspace, &source, from, size),
        .is_awaited = true};
    atomic_fetch_add(&workspace->users, 1);
    atomic_fetch_add(&bursts->copying, 1);
    gpuipc_stream_watch_add_copy(bursts->watch);
    record->is_incomplete = true;
    gpuipc_channel_send_later(&engine->channel, peer, record);
    if (gpuipc_workspace_submit(workspace, bursts->stream, &send->op, &copy) != GPUIPC_OK) {
        gpuipc_sync_copy_with_host(&engine->sync_copies, NULL, to, from, size, false);
        end_send(send);
        return true;
    }
    gpuipc_count_one(engine->env, GPUIPC_COUNT_BURST_SENDS);
    if (atomic_load(&bursts->in_a_row) % SENDS_PER_POLL == 0) {
        (void) gpuipc_workspace_poll(workspace, 1U << bursts->stream);
    }
    return true;
}

static int poll(void *state)
{
    gpuipc_bursts_t *bursts = state;
    uint32_t sends = atomic_exchange(&bursts->in_a_row, 0);
    uint64_t before = atomic_load(&bursts->before);
    if (sends > before) {
        atomic_store(&bursts->before, sends == before + 1
                                          ? (uint32_t) gpuipc_min(2 * before, MOST_BEFORE)
                                          : LEAST_BEFORE);
    } else if (sends > LEAST_BEFORE) {
        /* This may have been a burst that the raised number hid. */
        atomic_store(&bursts->before, (uint32_t) gpuipc_max(before / 2, LEAST_BEFORE));
    }
    return 0;
}

/* The program may have freed the requests. */
static void drop_peer(void *state, gpuipc_peer_t *peer)
{
    gpuipc_bursts_t *bursts = state;
    while (atomic_load(&bursts->copying) > 0) {
        (void) gpuipc_gpus_poll(&bursts->engine->gpus, 1U << bursts->stream);
    }
    gpuipc_channel_flush(&bursts->engine->channel, peer);
}

gpuipc_bursts_t *gpuipc_bursts_add(gpuipc_engine_t *engine, gpuipc_stream_watch_t *watch)
{
    const gpuipc_feature_t feature = {.drop_peer = drop_peer};
    gpuipc_bursts_t *bursts = gpuipc_engine_add_feature(engine, feature, sizeof(*bursts));
    gpuipc_engine_add_poller(engine, (gpuipc_poller_t){poll, bursts, &bursts->in_a_row});
    *bursts = (gpuipc_bursts_t){.engine = engine,
                                .watch = watch,
                                .stream = gpuipc_gpus_add_stream(&engine->gpus),
                                .before = LEAST_BEFORE};
    watch->streams |= 1U << bursts->stream;
    return bursts;
}
