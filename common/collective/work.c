#include "collective/work.h"

#include "util/size.h"

/* Up to this size one launch takes less time than the slowest of several. */
#define MOST_IN_ONE_SLICE (128 * GPUIPC_KIB)

enum {
    SLICE_ALIGNMENT = 256,
    /* With this many, large copies run one after the other, and each at the full speed. */
    MOST_THREAD_BLOCKS = 65536
};

static uint32_t size_of(const gpuipc_work_t *work)
{
    return work->turn->sequence->size;
}

static uint32_t own_rank(const gpuipc_work_t *work)
{
    return work->turn->sequence->rank;
}

static uint64_t bytes_of(const gpuipc_work_t *work, uint32_t rank, int side, uint32_t span)
{
    return work->turn->descriptors[rank].sides[side].spans[span].bytes;
}

static bool reduces(const gpuipc_work_t *work)
{
    return work->turn->descriptors[0].action.reduces != 0;
}

static bool spans_match(const gpuipc_work_t *work, uint32_t rank, uint32_t span)
{
    uint64_t sent = bytes_of(work, rank, GPUIPC_SEND, span);
    if (!reduces(work)) {
        return sent == bytes_of(work, span, GPUIPC_RECEIVE, rank);
    }
    uint64_t received = bytes_of(work, rank, GPUIPC_RECEIVE, span);
    return sent == bytes_of(work, 0, GPUIPC_SEND, span) && (received == 0 || received == sent);
}

/* Where processes take turns, the one that used the card last most likely still has it. */
static uint32_t choose_worker(const gpuipc_work_t *work, uint32_t rank)
{
    const gpuipc_descriptor_t *all = work->turn->descriptors;
    uint32_t worker = UINT32_MAX;
    for (uint32_t other = 0; other < size_of(work); other++) {
        if (gpuipc_is_same_device(&all[other].device, &all[rank].device) &&
            (worker == UINT32_MAX || all[other].card_time > all[worker].card_time)) {
            worker = other;
        }
    }
    return worker;
}

static void share_out(gpuipc_work_t *work, bool all_work, uint64_t longest, bool has_one_span)
{
    uint32_t workers = 0;
    work->slice = UINT32_MAX;
    for (uint32_t rank = 0; rank < size_of(work); rank++) {
        work->worker_of[rank] = (uint8_t) (all_work || work->turn->descriptors[rank].scatters
                                               ? rank
                                               : choose_worker(work, rank));
        if (work->worker_of[rank] == rank) {
            work->slice = rank == own_rank(work) ? workers : work->slice;
            workers++;
        }
    }
    work->slices = !reduces(work) || !has_one_span             ? 0
                   : longest <= MOST_IN_ONE_SLICE && !all_work ? 1
                                                               : workers;
}

/* A rank pays two turns on the card for its scratch, and the host none. */
static bool is_quicker_by_host(const gpuipc_work_t *work)
{
    const gpuipc_descriptor_t *all = work->turn->descriptors;
    bool any = false;
    for (uint32_t rank = 0; rank < size_of(work); rank++) {
        if (all[rank].has_many_blocks) {
            return false;
        }
        for (uint32_t other = 0; other < size_of(work) && all[rank].is_small_in_scratch; other++) {
            any |= other != rank && gpuipc_devices_alternate(&all[rank].device, &all[other].device);
        }
    }
    return any;
}

static bool suits_messages(const gpuipc_descriptor_t *rank, const gpuipc_device_info_t *card)
{
    return !rank->device.takes_turns && gpuipc_is_same_device(&rank->device, card) &&
           !rank->scatters && !rank->sides[GPUIPC_SEND].in_scratch &&
           !rank->sides[GPUIPC_RECEIVE].in_scratch;
}

bool gpuipc_work_plan(gpuipc_work_t *work)
{
    const gpuipc_descriptor_t *all = work->turn->descriptors;
    uint64_t longest = 1;
    uint64_t limit = UINT64_MAX;
    bool all_work = false;
    bool has_one_span = true;
    bool all_suit = true;
    for (uint32_t rank = 0; rank < size_of(work); rank++) {
        if (memcmp(&all[rank].action, &all[0].action, sizeof(all->action)) != 0) {
            return false;
        }
        for (uint32_t span = 0; span < size_of(work); span++) {
            if (!spans_match(work, rank, span)) {
                return false;
            }
            longest = gpuipc_max(longest, bytes_of(work, rank, GPUIPC_SEND, span));
            has_one_span &= span == 0 || bytes_of(work, rank, GPUIPC_SEND, span) == 0;
        }
        limit = gpuipc_min(limit, all[rank].chunk_limit);
        all_work |= all[rank].wants_all_to_work;
        all_suit &= suits_messages(&all[rank], &all->device);
    }
    work->turn->sequence->suits_messages = all_suit;
    work->chunk = gpuipc_min(longest, limit);
    work->rounds = gpuipc_round_up(longest, work->chunk) / work->chunk;
    work->is_quicker_by_host = !all_work && is_quicker_by_host(work);
    share_out(work, all_work, longest, has_one_span);
    return true;
}

bool gpuipc_work_offer(const gpuipc_work_t *work, const gpuipc_buffer_t *buffer,
                       gpuipc_offer_t *made)
{
    gpuipc_engine_t *engine = work->engine;
    if (work->turn->sequence->size == 1) {
        return true;
    }
    gpuipc_offer_make(&engine->cache, &engine->gpus, NULL, buffer, buffer->base, buffer->size, true,
                      made);
    return made->source == GPUIPC_SOURCE_EXPORTED;
}

/* Whether we reduce span `index`, or make the copies to rank `index`. */
static bool is_ours(const gpuipc_work_t *work, uint32_t index)
{
    return work->slices > 0 ? index == 0 && work->slice < work->slices
                            : work->worker_of[index] == own_rank(work);
}

/* How many bytes of that rank's side our part touches at most. */
static uint64_t bytes_used(const gpuipc_work_t *work, uint32_t rank, int side)
{
    bool by_rank = !reduces(work) && side == GPUIPC_RECEIVE;
    uint64_t bytes = 0;
    for (uint32_t span = 0; span < size_of(work); span++) {
        bytes += is_ours(work, by_rank ? rank : span) ? bytes_of(work, rank, side, span) : 0;
    }
    return bytes;
}

static bool link_allows(const gpuipc_work_t *work, const gpuipc_remote_copy_t *copy)
{
    gpuipc_routes_t *routes = &work->engine->routes;
    const gpuipc_device_info_t *remote = &copy->offer.device;
    if (gpuipc_is_same_device(&copy->workspace->info, remote)) {
        return true;
    }
    const gpuipc_facts_t facts = {
        .size = copy->size,
        .link =
            gpuipc_route_link(routes, gpuipc_route_to(routes, copy->peer, copy->workspace, remote),
                              &copy->workspace->info, remote)};
    gpuipc_error_set("it is above the limit for the link between two of its devices");
    return !gpuipc_path_avoids_link(&work->engine->env->settings, &facts);
}

static bool map_side(gpuipc_work_t *work, uint32_t rank, int side, uint64_t bytes)
{
    gpuipc_remote_copy_t copy = {.peer = work->turn->sequence->members[rank].peer,
                                 .size = bytes,
                                 .offer = work->turn->descriptors[rank].sides[side].offer,
                                 .workspace = atomic_load(&work->card->workspace)};
    if (!link_allows(work, &copy)) {
        return false;
    }
    if (!gpuipc_exposed_use(&work->engine->cache.exposed, copy.peer, copy.offer.export.id)) {
        gpuipc_error_set("a rank has freed its buffer");
        return false;
    }
    gpuipc_remote_outcome_t outcome = gpuipc_remote_map(&work->engine->remote, &copy);
    if (outcome == GPUIPC_REMOTE_NO_ROOM) {
        gpuipc_error_set("the cache has no room");
    } else if (outcome == GPUIPC_REMOTE_STARTED) {
        work->imports[work->import_count++] = copy.import;
        work->shifts[side][rank] = (uintptr_t) copy.import->base - copy.offer.export.base;
    }
    return outcome == GPUIPC_REMOTE_STARTED;
}

bool gpuipc_work_map(gpuipc_work_t *work)
{
    work->works = false;
    for (uint32_t rank = 0; rank < size_of(work); rank++) {
        for (int side = 0; side < GPUIPC_SIDES; side++) {
            uint64_t bytes = bytes_used(work, rank, side);
            work->shifts[side][rank] = 0;
            work->works |= bytes > 0;
            if (bytes > 0 && rank != own_rank(work) && !map_side(work, rank, side, bytes)) {
                return false;
            }
        }
    }
    return true;
}

void gpuipc_work_unmap(gpuipc_work_t *work)
{
    while (work->import_count > 0) {
        gpuipc_imports_put(&work->engine->cache.imports, work->imports[--work->import_count]);
    }
}

static uint64_t address_of(const gpuipc_work_t *work, uint32_t rank, int side, uint32_t span,
                           uint64_t round)
{
    const gpuipc_side_t *its = &work->turn->descriptors[rank].sides[side];
    return its->spans[span].address + work->shifts[side][rank] +
           (its->in_scratch ? 0 : round * work->chunk);
}

static void reduce(const gpuipc_work_t *work, uint32_t span, uint64_t round)
{
    uint64_t bytes = gpuipc_work_bytes(work, bytes_of(work, 0, GPUIPC_SEND, span), round);
    uint64_t from = 0;
    if (work->slices > 1) {
        uint64_t slice =
            gpuipc_round_up(bytes, (uint64_t) work->slices * SLICE_ALIGNMENT) / work->slices;
        from = gpuipc_min(work->slice * slice, bytes);
        bytes = gpuipc_min(slice, bytes - from);
    }
    if (bytes == 0) {
        return;
    }
    gpuipc_reduction_t job = {.bytes = bytes, .count = size_of(work)};
    for (uint32_t rank = 0; rank < size_of(work); rank++) {
        job.inputs[rank] = address_of(work, rank, GPUIPC_SEND, span, round) + from;
        if (bytes_of(work, rank, GPUIPC_RECEIVE, span) > 0) {
            job.outputs[rank] = address_of(work, rank, GPUIPC_RECEIVE, span, round) + from;
        }
    }
    gpuipc_card_reduce(work->card, work->turn->descriptors[0].action, &job);
}

typedef struct {
    gpuipc_op_t op;
    gpuipc_work_t *work;
} link_copy_t;

static void link_copy_ended(gpuipc_op_t *op)
{
    link_copy_t *link_copy = GPUIPC_CONTAINER(op, link_copy_t, op);
    atomic_fetch_sub(&link_copy->work->link_copies, 1);
    free(link_copy);
}

static void copy_over_link(gpuipc_work_t *work, const gpuipc_batch_entry_t *entry,
                           const gpuipc_device_info_t *source)
{
    const gpuipc_env_t *env = work->engine->env;
    const gpuipc_copy_t copy = {.to = (void *) (uintptr_t) entry->to,
                                .from = (void *) (uintptr_t) entry->from,
                                .size = entry->size,
                                .remote = source};
    link_copy_t *link_copy = gpuipc_must_allocate(env, sizeof(*link_copy));
    *link_copy = (link_copy_t){.op.ended = link_copy_ended, .work = work};
    atomic_fetch_add(&work->link_copies, 1);
    gpuipc_must(env,
                gpuipc_workspace_submit(atomic_load(&work->card->workspace), work->link_stream,
                                        &link_copy->op, &copy),
                "copy device memory");
}

bool gpuipc_work_links_are_idle(const gpuipc_work_t *work)
{
    if (atomic_load(&work->link_copies) > 0) {
        (void) gpuipc_workspace_poll(atomic_load(&work->card->workspace), 1U << work->link_stream);
    }
    return atomic_load(&work->link_copies) == 0;
}

static void copy_batch(const gpuipc_work_t *work, gpuipc_batch_t *batch)
{
    const gpuipc_env_t *env = work->engine->env;
    if (batch->count >= GPUIPC_LOAD_KERNELS_AT) {
        (void) gpuipc_card_has_kernels(work->card);
    }
    bool launched = gpuipc_kernels_copy(atomic_load(&work->card->workspace), batch,
                                        MOST_THREAD_BLOCKS, work->card->stream);
    for (uint32_t i = 0; i < batch->count && !launched; i++) {
        const gpuipc_batch_entry_t *entry = &batch->entries[i];
        gpuipc_must(env,
                    env->device->copy((void *) (uintptr_t) entry->to,
                                      (void *) (uintptr_t) entry->from, entry->size,
                                      work->card->stream),
                    "copy device memory");
    }
    batch->count = 0;
}

void gpuipc_work_launch_packings(const gpuipc_work_t *work, gpuipc_layout_copies_t *job)
{
    if (job->count > 0) {
        gpuipc_card_launch(work->card, GPUIPC_KERNEL_COPY_LAYOUTS, gpuipc_layout_copies_grid(job),
                           job);
        job->count = 0;
    }
}

void gpuipc_work_add_packing(const gpuipc_work_t *work, const gpuipc_call_t *call, int side,
                             uint32_t span, uint64_t round, uint64_t packed,
                             gpuipc_layout_copies_t *job)
{
    uint64_t first = round * work->chunk;
    const gpuipc_span_t *own = &call->spans[side][span];
    gpuipc_layout_copy_t copy =
        gpuipc_packed_copy(&call->layouts[side][span], own->address, packed - first, own->bytes,
                           side == GPUIPC_RECEIVE);
    copy.first = first;
    copy.bytes = gpuipc_work_bytes(work, own->bytes, round);
    if (job->count == GPUIPC_MOST_LAYOUT_COPIES) {
        gpuipc_work_launch_packings(work, job);
    }
    gpuipc_layout_copies_add(job, &copy);
}

/*
 * Each worker starts with another source, so that not all read one link at once. The copies from
 * one source follow each other, and may find it in the card's cache.
 */
static void copy(gpuipc_work_t *work, const gpuipc_call_t *call, uint64_t round)
{
    const gpuipc_descriptor_t *all = work->turn->descriptors;
    const gpuipc_settings_t *settings = &work->engine->env->settings;
    gpuipc_batch_t batch;
    gpuipc_layout_copies_t packings;
    batch.count = packings.count = 0;
    for (uint32_t i = 0; i < size_of(work); i++) {
        uint32_t from = (own_rank(work) + i) % size_of(work);
        for (uint32_t to = 0; to < size_of(work); to++) {
            const gpuipc_batch_entry_t entry = {
                .to = address_of(work, to, GPUIPC_RECEIVE, from, round),
                .from = address_of(work, from, GPUIPC_SEND, to, round),
                .size = gpuipc_work_bytes(work, bytes_of(work, from, GPUIPC_SEND, to), round)};
            if (entry.size == 0 || !is_ours(work, to)) {
                continue;
            }
            if (all[to].scatters) {
                gpuipc_work_add_packing(work, call, GPUIPC_RECEIVE, from, round, entry.from,
                                        &packings);
                continue;
            }
            if (!settings->batch_between_devices &&
                !gpuipc_is_same_device(&all[from].device, &all[to].device)) {
                copy_over_link(work, &entry, &all[from].device);
                continue;
            }
            batch.entries[batch.count++] = entry;
            if (batch.count == GPUIPC_BATCH_MAX) {
                copy_batch(work, &batch);
            }
        }
    }
    copy_batch(work, &batch);
    gpuipc_work_launch_packings(work, &packings);
}

void gpuipc_work_launch(gpuipc_work_t *work, const gpuipc_call_t *call, uint64_t round)
{
    gpuipc_scope_t scope;
    gpuipc_workspace_enter(atomic_load(&work->card->workspace), &scope);
    for (uint32_t span = 0; span < size_of(work) && reduces(work); span++) {
        if (is_ours(work, span)) {
            reduce(work, span, round);
        }
    }
    if (!reduces(work)) {
        copy(work, call, round);
    }
    gpuipc_leave(work->engine->env, &scope);
}
