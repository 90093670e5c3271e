#include "collective/task.h"

#include "collective/scratch.h"
#include "layout/packing.h"
#include "util/size.h"
#include "util/thread.h"

/* After a shorter absence the program has hardly had a turn on the card. */
#define LONG_ABSENCE (GPUIPC_MILLISECOND / 10)

static const gpuipc_env_t *env_of(const gpuipc_task_t *task)
{
    return task->collectives->engine->env;
}

static gpuipc_workspace_t *workspace_of(const gpuipc_task_t *task)
{
    return atomic_load(&task->work.card->workspace);
}

static bool fail(gpuipc_task_t *task, gpuipc_counter_t reason)
{
    task->reason = reason;
    return false;
}

/* Sets the side's buffer, to a host one if it has no bytes. False if it is not all on a device. */
static bool find_buffer(gpuipc_task_t *task, int side, uint32_t size)
{
    uint64_t low = UINT64_MAX;
    uint64_t high = 0;
    for (const gpuipc_span_t *span = task->call.spans[side]; span < task->call.spans[side] + size;
         span++) {
        int64_t below = 0;
        int64_t above = (int64_t) span->bytes;
        if (span->bytes > 0 && task->call.has_gaps[side]) {
            gpuipc_layout_bounds(&task->call.layouts[side][span - task->call.spans[side]], &below,
                                 &above);
        }
        low = span->bytes > 0 ? gpuipc_min(low, span->address + (uint64_t) below) : low;
        high = span->bytes > 0 ? gpuipc_max(high, span->address + (uint64_t) above) : high;
    }
    gpuipc_buffer_t *buffer = &task->buffers[side];
    buffer->kind = GPUIPC_MEMORY_HOST;
    if (high == 0) {
        return true;
    }
    const char *start = (const char *) (uintptr_t) low;
    gpuipc_query(env_of(task), start, buffer);
    return buffer->kind != GPUIPC_MEMORY_HOST &&
           gpuipc_buffer_reaches(env_of(task), buffer, start, high - low);
}

static bool needs_scratch(const gpuipc_call_t *call, int side)
{
    return call->overlapped[side] || call->has_gaps[side];
}

/* Peers are not asked whether they will open a handle, so one that may leak is not made. */
static bool is_mappable(const gpuipc_task_t *task, int side)
{
    const gpuipc_device_t *device = env_of(task)->device;
    const gpuipc_buffer_t *buffer = &task->buffers[side];
    return buffer->kind == GPUIPC_MEMORY_PLAIN && !needs_scratch(&task->call, side) &&
           buffer->context == workspace_of(task)->context.handle &&
           (device->exports_may_leak == NULL || !device->exports_may_leak());
}

static bool kernel_reaches(const gpuipc_task_t *task, int side)
{
    return gpuipc_workspace_owns(workspace_of(task), &task->buffers[side]);
}

bool gpuipc_collectives_are_allowed(const gpuipc_collectives_t *collectives)
{
    const gpuipc_settings_t *settings = &collectives->engine->env->settings;
    return !settings->rings_only && settings->use_ipc && settings->batch_limit > 0;
}

static bool find_card(gpuipc_collectives_t *collectives, gpuipc_task_t *task, uint32_t size)
{
    gpuipc_engine_t *engine = collectives->engine;
    task->collectives = collectives;
    if (!gpuipc_collectives_are_allowed(collectives)) {
        return fail(task, GPUIPC_COUNT_FALLBACK_COLL_SETTINGS);
    }
    if (!find_buffer(task, GPUIPC_SEND, size) || !find_buffer(task, GPUIPC_RECEIVE, size)) {
        return fail(task, GPUIPC_COUNT_FALLBACK_COLL_ARGUMENTS);
    }
    const gpuipc_buffer_t *buffer =
        &task->buffers[task->buffers[GPUIPC_RECEIVE].kind != GPUIPC_MEMORY_HOST];
    if (buffer->kind == GPUIPC_MEMORY_HOST) {
        return fail(task, GPUIPC_COUNT_FALLBACK_COLL_ARGUMENTS);
    }
    gpuipc_sync_copies_finish(&engine->sync_copies);
    gpuipc_workspace_t *workspace = gpuipc_ensure_workspace(&engine->gpus, buffer);
    gpuipc_card_t *card = &collectives->cards[workspace->ordinal];
    task->work.engine = engine;
    task->work.card = card;
    task->work.link_stream = collectives->link_stream;
    const bool *has_gaps = task->call.has_gaps;
    bool needs_kernel =
        task->call.action.reduces || has_gaps[GPUIPC_SEND] || has_gaps[GPUIPC_RECEIVE];
    if (!gpuipc_card_open(card, workspace) || (needs_kernel && !gpuipc_card_has_kernels(card))) {
        return fail(task, GPUIPC_COUNT_FALLBACK_COLL_RESOURCES);
    }
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        if (has_gaps[side] && !kernel_reaches(task, side)) {
            return fail(task, GPUIPC_COUNT_FALLBACK_COLL_ARGUMENTS);
        }
        for (uint32_t held = task->call.held_tables[side]; held != 0; held &= held - 1) {
            if (!gpuipc_table_bring(collectives->temporaries, workspace,
                                    &task->call.layouts[side][__builtin_ctz(held)])) {
                return fail(task, GPUIPC_COUNT_FALLBACK_COLL_RESOURCES);
            }
        }
    }
    return true;
}

void gpuipc_call_release(const gpuipc_collectives_t *collectives, gpuipc_call_t *call)
{
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        for (uint32_t *held = &call->held_tables[side]; *held != 0; *held &= *held - 1) {
            gpuipc_table_release(collectives->temporaries,
                                 call->layouts[side][__builtin_ctz(*held)].table);
        }
    }
}

bool gpuipc_task_prepare(gpuipc_collectives_t *collectives, gpuipc_task_t *task, uint32_t size)
{
    if (!find_card(collectives, task, size)) {
        return false;
    }
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        task->is_mappable[side] = is_mappable(task, side);
        gpuipc_prior_work_find(env_of(task), NULL, &task->buffers[side], &task->prior_work[side]);
    }
    task->sets_up = NULL;
    atomic_fetch_add(&workspace_of(task)->users, 1);
    return true;
}

void gpuipc_task_drop(gpuipc_task_t *task)
{
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        gpuipc_prior_work_forget(env_of(task), &task->prior_work[side]);
    }
    atomic_fetch_sub(&workspace_of(task)->users, 1);
}

void gpuipc_task_begin(gpuipc_task_t *task, gpuipc_sequence_t *sequence)
{
    task->state = GPUIPC_TASK_AWAITS_TURN;
    task->scratch.chunk = NULL;
    task->round = 0;
    task->work.turn = &task->turn;
    task->work.import_count = 0;
    atomic_init(&task->work.link_copies, 0);
    gpuipc_turn_begin(&task->turn, sequence);
}

void gpuipc_task_begin_setup(gpuipc_collectives_t *collectives, gpuipc_task_t *task,
                             gpuipc_sequence_t *sequence, gpuipc_sequence_t *own)
{
    *task = (gpuipc_task_t){.collectives = collectives, .sets_up = own, .work.rounds = 1};
    gpuipc_task_begin(task, sequence);
}

static gpuipc_task_state_t end(gpuipc_task_t *task, gpuipc_task_state_t state)
{
    gpuipc_work_unmap(&task->work);
    gpuipc_turn_leave(&task->turn);
    if (task->sets_up != NULL) {
        return state;
    }
    if (state == GPUIPC_TASK_DONE) {
        gpuipc_counters_t *counters = env_of(task)->counters;
        gpuipc_count(counters, GPUIPC_COUNT_COLL_DEVICE_CALLS, 1);
        gpuipc_count(counters, GPUIPC_COUNT_COLL_SCRATCH_CALLS, task->scratch.chunk != NULL);
        gpuipc_count(counters, GPUIPC_COUNT_COLL_WORKED_CALLS, task->work.works);
    }
    gpuipc_scratch_return(task->work.card, &task->scratch);
    atomic_store(&task->work.card->ended_at, gpuipc_now());
    gpuipc_task_drop(task);
    return state;
}

static gpuipc_task_state_t refuse(gpuipc_task_t *task, gpuipc_counter_t reason)
{
    if (reason != GPUIPC_COUNT_FALLBACK_COLL_PEER) {
        gpuipc_log(&env_of(task)->report, GPUIPC_LOG_DECISION,
                   "a collective does not run on the device: %s", gpuipc_error());
    }
    task->reason = reason;
    return end(task, GPUIPC_TASK_REFUSED);
}

void gpuipc_task_cancel_setup(gpuipc_task_t *task)
{
    task->state = refuse(task, GPUIPC_COUNT_FALLBACK_COLL_PEER);
}

static void describe_size(const gpuipc_task_t *task, gpuipc_descriptor_t *own)
{
    uint64_t longest = 0;
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        bool takes_turn = own->sides[side].in_scratch || task->call.has_gaps[side];
        for (uint32_t i = 0; i < task->turn.sequence->size && takes_turn; i++) {
            uint64_t bytes = task->call.spans[side][i].bytes;
            longest = gpuipc_max(longest, bytes);
            own->has_many_blocks |=
                bytes > 0 && task->call.has_gaps[side] &&
                gpuipc_layout_blocks(&task->call.layouts[side][i]) >= GPUIPC_BLOCKS_FOR_KERNEL;
        }
    }
    own->is_small_in_scratch =
        longest > 0 && longest <= gpuipc_small_on_shared_card(&env_of(task)->settings);
}

static bool describe(gpuipc_task_t *task, gpuipc_descriptor_t *own)
{
    gpuipc_card_t *card = task->work.card;
    own->action = task->call.action;
    own->device = workspace_of(task)->info;
    own->chunk_limit = UINT64_MAX;
    own->scatters = task->call.has_gaps[GPUIPC_RECEIVE];
    own->wants_all_to_work = task->collectives->settings.all_work;
    if (own->device.takes_turns) {
        uint64_t now = gpuipc_now();
        own->card_time =
            now - atomic_load(&card->ended_at) > LONG_ABSENCE ? now : atomic_load(&card->card_time);
    }
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        gpuipc_side_t *described = &own->sides[side];
        memcpy(described->spans, task->call.spans[side],
               task->turn.sequence->size * sizeof(gpuipc_span_t));
        described->in_scratch =
            task->buffers[side].kind != GPUIPC_MEMORY_HOST &&
            !(side == GPUIPC_RECEIVE && own->scatters) &&
            !(task->is_mappable[side] &&
              gpuipc_work_offer(&task->work, &task->buffers[side], &described->offer));
    }
    if (own->sides[GPUIPC_RECEIVE].in_scratch && task->call.has_padding &&
        !kernel_reaches(task, GPUIPC_RECEIVE)) {
        gpuipc_error_set("its type has padding, and its result is in another context");
        return false;
    }
    describe_size(task, own);
    return gpuipc_scratch_lay_out(&task->call, &task->work,
                                  task->collectives->settings.scratch_size, &task->scratch, own);
}

static gpuipc_task_state_t post(gpuipc_task_t *task)
{
    if (!gpuipc_turn_has_come(&task->turn) ||
        !gpuipc_prior_work_is_done(env_of(task), &task->prior_work[GPUIPC_SEND]) ||
        !gpuipc_prior_work_is_done(env_of(task), &task->prior_work[GPUIPC_RECEIVE])) {
        return task->state;
    }
    gpuipc_descriptor_t *own = gpuipc_turn_take_slot(&task->turn);
    if (own == NULL) {
        gpuipc_error_set("too many are under way");
        return refuse(task, GPUIPC_COUNT_FALLBACK_COLL_RESOURCES);
    }
    if (task->sets_up != NULL) {
        own->board = task->sets_up->members[task->sets_up->rank].board;
        own->calls = task->sets_up->calls;
    } else if (!describe(task, own)) {
        return refuse(task, GPUIPC_COUNT_FALLBACK_COLL_RESOURCES);
    }
    gpuipc_turn_reach(&task->turn, 1);
    return GPUIPC_TASK_AWAITS_DESCRIPTORS;
}

static bool stream_is_idle(const gpuipc_task_t *task)
{
    const gpuipc_env_t *env = env_of(task);
    gpuipc_scope_t scope;
    gpuipc_workspace_enter(workspace_of(task), &scope);
    gpuipc_status_t status = env->device->stream_query(task->work.card->stream);
    if (status != GPUIPC_PENDING) {
        gpuipc_must(env, status, "finish a collective on the GPU");
        atomic_store(&task->work.card->card_time, gpuipc_now());
    }
    gpuipc_leave(env, &scope);
    return status == GPUIPC_OK;
}

/* A rank that does all the work needs no scratch for its own buffers, which nobody else touches. */
static void bypass_scratch(gpuipc_task_t *task)
{
    const gpuipc_sequence_t *sequence = task->turn.sequence;
    bool works_alone =
        !task->call.overlapped[GPUIPC_SEND] && !task->call.overlapped[GPUIPC_RECEIVE];
    for (uint32_t rank = 0; rank < sequence->size; rank++) {
        works_alone &= task->work.worker_of[rank] == sequence->rank;
    }
    for (int side = 0; side < GPUIPC_SIDES && works_alone; side++) {
        gpuipc_side_t *own = gpuipc_work_own_side(&task->work, side);
        /* A kernel would fetch managed pages one fault at a time. */
        if (own->in_scratch && !task->call.has_gaps[side] &&
            task->buffers[side].kind != GPUIPC_MEMORY_MANAGED && kernel_reaches(task, side)) {
            own->in_scratch = false;
            memcpy(own->spans, task->call.spans[side], sizeof(own->spans));
        }
    }
}

static gpuipc_task_state_t agree(gpuipc_task_t *task)
{
    gpuipc_ranks_t ranks = gpuipc_turn_look(&task->turn, 1, false);
    if (ranks != GPUIPC_RANKS_HAVE_COME) {
        return ranks == GPUIPC_RANK_HAS_LEFT ? refuse(task, GPUIPC_COUNT_FALLBACK_COLL_PEER)
                                             : task->state;
    }
    if (task->sets_up != NULL) {
        for (uint32_t rank = 0; rank < task->sets_up->size; rank++) {
            const gpuipc_descriptor_t *its = &task->turn.descriptors[rank];
            task->sets_up->members[rank].board = its->board;
            task->sets_up->members[rank].ahead = its->calls - task->sets_up->calls;
        }
    } else if (!gpuipc_work_plan(&task->work)) {
        gpuipc_error_set("the ranks' arguments do not match");
        return refuse(task, GPUIPC_COUNT_FALLBACK_COLL_ARGUMENTS);
    } else if (task->work.is_quicker_by_host) {
        gpuipc_error_set("it is small, and its copies to scratch would each wait for a turn");
        return refuse(task, GPUIPC_COUNT_FALLBACK_COLL_SETTINGS);
    } else if (!gpuipc_work_map(&task->work)) {
        return refuse(task, GPUIPC_COUNT_FALLBACK_COLL_MAPPING);
    } else {
        bypass_scratch(task);
    }
    gpuipc_scratch_copy(&task->call, &task->work, GPUIPC_SEND, task->round);
    return GPUIPC_TASK_FILLS_SCRATCH;
}

static gpuipc_task_state_t filled(gpuipc_task_t *task)
{
    if (gpuipc_work_own_side(&task->work, GPUIPC_SEND)->in_scratch && !stream_is_idle(task)) {
        return task->state;
    }
    gpuipc_turn_reach(&task->turn, 2 + 2 * task->round);
    return GPUIPC_TASK_AWAITS_INPUTS;
}

static gpuipc_task_state_t launch(gpuipc_task_t *task)
{
    gpuipc_ranks_t ranks = gpuipc_turn_look(&task->turn, 2 + 2 * task->round, task->round > 0);
    if (ranks != GPUIPC_RANKS_HAVE_COME) {
        return ranks == GPUIPC_RANK_HAS_LEFT ? refuse(task, GPUIPC_COUNT_FALLBACK_COLL_PEER)
                                             : task->state;
    }
    if (task->work.works) {
        gpuipc_work_launch(&task->work, &task->call, task->round);
    }
    return GPUIPC_TASK_WORKS;
}

static gpuipc_task_state_t worked(gpuipc_task_t *task)
{
    if (task->work.works && !(gpuipc_work_links_are_idle(&task->work) && stream_is_idle(task))) {
        return task->state;
    }
    /* Before the owners hear of the end, so that their frees find the mappings idle. */
    if (task->round + 1 == task->work.rounds) {
        gpuipc_work_unmap(&task->work);
    }
    gpuipc_turn_reach(&task->turn, 3 + 2 * task->round);
    return GPUIPC_TASK_AWAITS_OUTPUTS;
}

static gpuipc_task_state_t collect(gpuipc_task_t *task)
{
    if (gpuipc_turn_look(&task->turn, 3 + 2 * task->round, true) != GPUIPC_RANKS_HAVE_COME) {
        return task->state;
    }
    gpuipc_scratch_copy(&task->call, &task->work, GPUIPC_RECEIVE, task->round);
    return GPUIPC_TASK_EMPTIES_SCRATCH;
}

/* The next round's input may follow on the stream at once, and is waited for with the output. */
static gpuipc_task_state_t emptied(gpuipc_task_t *task)
{
    bool is_last = task->round + 1 == task->work.rounds;
    if ((is_last || !gpuipc_work_own_side(&task->work, GPUIPC_SEND)->in_scratch) &&
        gpuipc_work_own_side(&task->work, GPUIPC_RECEIVE)->in_scratch && !stream_is_idle(task)) {
        return task->state;
    }
    if (is_last) {
        return end(task, GPUIPC_TASK_DONE);
    }
    task->round++;
    gpuipc_scratch_copy(&task->call, &task->work, GPUIPC_SEND, task->round);
    return GPUIPC_TASK_FILLS_SCRATCH;
}

bool gpuipc_task_advance(gpuipc_task_t *task)
{
    static gpuipc_task_state_t (*const steps[])(gpuipc_task_t *) = {
        [GPUIPC_TASK_AWAITS_TURN] = post,       [GPUIPC_TASK_AWAITS_DESCRIPTORS] = agree,
        [GPUIPC_TASK_FILLS_SCRATCH] = filled,   [GPUIPC_TASK_AWAITS_INPUTS] = launch,
        [GPUIPC_TASK_WORKS] = worked,           [GPUIPC_TASK_AWAITS_OUTPUTS] = collect,
        [GPUIPC_TASK_EMPTIES_SCRATCH] = emptied};
    while (task->state < GPUIPC_TASK_DONE) {
        gpuipc_task_state_t before = task->state;
        task->state = steps[before](task);
        if (task->state == before) {
            return false;
        }
    }
    return true;
}

bool gpuipc_reduce_locally(gpuipc_collectives_t *collectives, gpuipc_task_t *task)
{
    if (!find_card(collectives, task, 1)) {
        return false;
    }
    const gpuipc_env_t *env = env_of(task);
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        if (!kernel_reaches(task, side)) {
            return fail(task, GPUIPC_COUNT_FALLBACK_COLL_ARGUMENTS);
        }
        gpuipc_prior_work_wait(env, NULL, &task->buffers[side]);
    }
    const gpuipc_span_t *result = task->call.spans[GPUIPC_RECEIVE];
    gpuipc_reduction_t job = {.inputs = {task->call.spans[GPUIPC_SEND]->address, result->address},
                              .outputs = {result->address},
                              .bytes = result->bytes,
                              .count = 2};
    gpuipc_scope_t scope;
    gpuipc_workspace_enter(workspace_of(task), &scope);
    gpuipc_card_reduce(task->work.card, task->call.action, &job);
    gpuipc_must(env, env->device->stream_wait(task->work.card->stream),
                "finish a reduction on the GPU");
    gpuipc_leave(env, &scope);
    gpuipc_count_one(env, GPUIPC_COUNT_COLL_DEVICE_CALLS);
    gpuipc_count_one(env, GPUIPC_COUNT_COLL_WORKED_CALLS);
    return true;
}

static void context_ended(void *state, int ordinal)
{
    gpuipc_card_close(&((gpuipc_collectives_t *) state)->cards[ordinal]);
}

static void destroy(void *state)
{
    for (int ordinal = 0; ordinal < GPUIPC_MAX_DEVICES; ordinal++) {
        context_ended(state, ordinal);
    }
    gpuipc_boards_destroy(&((gpuipc_collectives_t *) state)->boards);
}

gpuipc_collectives_t *gpuipc_collectives_add(gpuipc_engine_t *engine,
                                             gpuipc_temporaries_t *temporaries)
{
    const gpuipc_feature_t feature = {.context_ended = context_ended, .destroy = destroy};
    gpuipc_collectives_t *collectives =
        gpuipc_engine_add_feature(engine, feature, sizeof(*collectives));
    collectives->engine = engine;
    collectives->temporaries = temporaries;
    collectives->link_stream = gpuipc_gpus_add_stream(&engine->gpus);
    gpuipc_boards_init(&collectives->boards, &engine->node);
    for (int ordinal = 0; ordinal < GPUIPC_MAX_DEVICES; ordinal++) {
        gpuipc_lock_init(&collectives->cards[ordinal].lock, GPUIPC_LOCK_SETUP);
    }
    return collectives;
}
