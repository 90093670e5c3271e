#include "layout/packed_message.h"

#include "layout/packing.h"

enum {
    REMEMBERED_ALLOCATIONS = 16
};

/* A look at every allocation that a layout reaches. */
typedef struct {
    gpuipc_packed_message_t *message;
    uint64_t count;
    gpuipc_buffer_t seen[REMEMBERED_ALLOCATIONS];
    const gpuipc_buffer_t *latest;
} search_t;

static const gpuipc_env_t *env_of(const gpuipc_packed_message_t *message)
{
    return message->temporaries->engine->env;
}

static bool add_allocation(gpuipc_packed_message_t *message, const gpuipc_buffer_t *buffer)
{
    if (!gpuipc_workspace_owns(message->workspace, buffer)) {
        return false;
    }
    /* One wait for the default stream serves all. */
    if (message->prior_work.event == NULL) {
        gpuipc_prior_work_find(env_of(message), NULL, buffer, &message->prior_work);
    }
    return true;
}

static bool check_block(void *state, uint64_t address, uint64_t size)
{
    search_t *search = state;
    const char *start = (const char *) (uintptr_t) address;
    if (gpuipc_buffer_covers(search->latest, start, size)) {
        return true;
    }
    for (uint64_t i = 0; i < search->count && i < REMEMBERED_ALLOCATIONS; i++) {
        if (gpuipc_buffer_covers(&search->seen[i], start, size)) {
            search->latest = &search->seen[i];
            return true;
        }
    }
    const gpuipc_env_t *env = env_of(search->message);
    gpuipc_buffer_t *buffer = &search->seen[search->count++ % REMEMBERED_ALLOCATIONS];
    gpuipc_query(env, start, buffer);
    search->latest = buffer;
    return gpuipc_buffer_reaches(env, buffer, start, size) &&
           add_allocation(search->message, buffer);
}

/* Whether our kernel reaches every block. `lowest` is the allocation of the lowest. */
static bool check_allocations(gpuipc_packed_message_t *message, const gpuipc_buffer_t *lowest,
                              const char *start, uint64_t reach)
{
    gpuipc_error_set("some of it is not in the context of its device's first buffer");
    if (gpuipc_buffer_covers(lowest, start, reach)) {
        return add_allocation(message, lowest);
    }
    const gpuipc_buffer_t none = {.kind = GPUIPC_MEMORY_HOST};
    search_t search = {.message = message, .latest = &none};
    return gpuipc_layout_walk(&message->layout, message->address, message->size, check_block,
                              &search);
}

/* A few plain copies to and from the host need no turn on a shared card, and no kernel. */
static bool is_better_in_fragments(const gpuipc_packed_message_t *message)
{
    const gpuipc_settings_t *settings = &env_of(message)->settings;
    uint64_t blocks = gpuipc_layout_blocks(&message->layout);
    return (blocks >= GPUIPC_BLOCKS_FOR_KERNEL &&
            atomic_load(&message->workspace->kernels_state) == GPUIPC_KERNELS_UNUSABLE) ||
           (blocks < GPUIPC_BLOCKS_FOR_KERNEL &&
            message->size <= gpuipc_small_on_shared_card(settings) &&
            gpuipc_workspace_takes_turns(message->workspace));
}

bool gpuipc_packed_message_begin(gpuipc_packed_message_t *message, bool on_host)
{
    const gpuipc_env_t *env = env_of(message);
    int64_t low = 0;
    int64_t high = 0;
    gpuipc_layout_bounds(&message->layout, &low, &high);
    const char *start = (const char *) (uintptr_t) (message->address + (uint64_t) low);
    gpuipc_buffer_t lowest;
    gpuipc_query(env, start, &lowest);
    if (lowest.kind == GPUIPC_MEMORY_HOST) {
        return false;
    }
    message->workspace = gpuipc_ensure_workspace(&message->temporaries->engine->gpus, &lowest);
    if (is_better_in_fragments(message)) {
        return false;
    }
    message->prior_work = (gpuipc_prior_work_t){0};
    if (!check_allocations(message, &lowest, start, (uint64_t) (high - low)) ||
        !gpuipc_table_bring(message->temporaries, message->workspace, &message->layout) ||
        !gpuipc_temporary_take(message->temporaries, message->workspace, on_host,
                               message->size + message->spare, &message->temporary)) {
        gpuipc_log(&env->report, GPUIPC_LOG_MESSAGE, "a message with gaps is not packed: %s",
                   gpuipc_error());
        gpuipc_count_one(env, GPUIPC_COUNT_FALLBACK_UNPACKED);
        gpuipc_prior_work_forget(env, &message->prior_work);
        return false;
    }
    message->scatter = (gpuipc_scatter_t){.layout = &message->layout, .address = message->address};
    if (message->scatters && !on_host && message->prior_work.event == NULL &&
        atomic_load(&message->workspace->kernels_state) == GPUIPC_KERNELS_USABLE) {
        message->temporary.scatter = &message->scatter;
    }
    atomic_store(&message->state, GPUIPC_PACKED_WAITING);
    atomic_fetch_add(&message->workspace->users, 1);
    return true;
}

static void copied(gpuipc_op_t *op)
{
    atomic_store(&GPUIPC_CONTAINER(op, gpuipc_packed_message_t, op)->state, GPUIPC_PACKED_COPIED);
}

static bool lacks_kernels(const gpuipc_packed_message_t *message)
{
    return atomic_load(&message->workspace->kernels_state) < GPUIPC_KERNELS_USABLE &&
           gpuipc_layout_blocks(&message->layout) >= GPUIPC_BLOCKS_FOR_KERNEL;
}

bool gpuipc_packed_message_copy(gpuipc_packed_message_t *message, uint64_t bytes, bool may_load)
{
    const gpuipc_env_t *env = env_of(message);
    if (atomic_load(&message->scatter.done)) {
        return true;
    }
    if (atomic_load(&message->state) != GPUIPC_PACKED_WAITING) {
        return atomic_load(&message->state) == GPUIPC_PACKED_COPIED;
    }
    if (may_load && lacks_kernels(message)) {
        gpuipc_scope_t scope;
        gpuipc_workspace_enter(message->workspace, &scope);
        gpuipc_kernels_load_once(message->workspace);
        gpuipc_leave(env, &scope);
    }
    if (lacks_kernels(message) || !gpuipc_prior_work_is_done(env, &message->prior_work)) {
        return false;
    }
    gpuipc_sync_copies_finish(&message->temporaries->engine->sync_copies);
    const gpuipc_layout_copy_t copy =
        gpuipc_packed_copy(&message->layout, message->address,
                           (uintptr_t) message->temporary.address, bytes, message->scatters);
    gpuipc_count_one(env,
                     message->scatters ? GPUIPC_COUNT_PACKED_RECEIVES : GPUIPC_COUNT_PACKED_SENDS);
    atomic_store(&message->state, GPUIPC_PACKED_COPYING);
    message->op.ended = copied;
    gpuipc_workspace_submit_packing(message->workspace, message->temporaries->stream, &message->op,
                                    &copy, NULL);
    return false;
}

bool gpuipc_packed_message_is_copying(const gpuipc_packed_message_t *message)
{
    return atomic_load(&message->state) == GPUIPC_PACKED_COPYING;
}

void gpuipc_packed_message_end(gpuipc_packed_message_t *message)
{
    gpuipc_prior_work_forget(env_of(message), &message->prior_work);
    gpuipc_temporary_return(message->temporaries, &message->temporary);
    atomic_fetch_sub(&message->workspace->users, 1);
}
