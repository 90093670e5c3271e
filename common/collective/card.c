#include "collective/card.h"

#include "util/size.h"
#include "util/thread.h"

#define SCRATCH_RETRY_INTERVAL (1000 * GPUIPC_MILLISECOND)

bool gpuipc_card_open(gpuipc_card_t *card, gpuipc_workspace_t *workspace)
{
    if (atomic_load(&card->workspace) == workspace) {
        return true;
    }
    gpuipc_lock(&card->lock);
    if (atomic_load(&card->workspace) == NULL) {
        gpuipc_scope_t scope;
        gpuipc_workspace_enter(workspace, &scope);
        if (workspace->env->device->stream_create(&card->stream) == GPUIPC_OK) {
            atomic_store(&card->workspace, workspace);
        }
        gpuipc_leave(workspace->env, &scope);
    }
    gpuipc_unlock(&card->lock);
    return atomic_load(&card->workspace) == workspace;
}

void gpuipc_card_close(gpuipc_card_t *card)
{
    const gpuipc_workspace_t *workspace = atomic_exchange(&card->workspace, NULL);
    if (workspace == NULL) {
        return;
    }
    const gpuipc_env_t *env = workspace->env;
    bool had_scratch = atomic_exchange(&card->has_scratch, false);
    gpuipc_scope_t scope;
    if (gpuipc_context_enter_if_alive(env->device, &workspace->context, &scope)) {
        env->device->stream_destroy(card->stream);
        if (had_scratch) {
            env->device->deallocate(card->scratch.base);
        }
        (void) env->device->leave(&scope);
    }
    gpuipc_count(env->counters, GPUIPC_COUNT_COLL_SCRATCH_BYTES,
                 had_scratch ? -card->scratch.size : 0);
    free(card->parts);
    card->parts = NULL;
    card->retry_at = 0;
}

/* Under the lock. */
static void make_scratch(gpuipc_card_t *card, uint64_t size)
{
    const gpuipc_workspace_t *workspace = atomic_load(&card->workspace);
    const gpuipc_env_t *env = workspace->env;
    gpuipc_error_set("there is no room for scratch memory");
    if (size == 0 || gpuipc_now() < card->retry_at ||
        (card->parts == NULL &&
         (card->parts = aligned_alloc(GPUIPC_CACHE_LINE, sizeof(*card->parts))) == NULL)) {
        return;
    }
    if (!gpuipc_workspace_allocate(workspace, size, &card->scratch)) {
        card->retry_at = gpuipc_now() + SCRATCH_RETRY_INTERVAL;
        return;
    }
    memset(card->parts, 0, sizeof(*card->parts));
    gpuipc_count(env->counters, GPUIPC_COUNT_COLL_SCRATCH_BYTES, card->scratch.size);
    atomic_store(&card->has_scratch, true);
}

bool gpuipc_scratch_take(gpuipc_card_t *card, uint64_t size, uint64_t wanted,
                         gpuipc_scratch_t *scratch)
{
    if (!atomic_load(&card->has_scratch)) {
        gpuipc_lock(&card->lock);
        if (!atomic_load(&card->has_scratch)) {
            make_scratch(card, size);
        }
        gpuipc_unlock(&card->lock);
        if (!atomic_load(&card->has_scratch)) {
            return false;
        }
    }
    uint64_t part = card->scratch.size / GPUIPC_RING_SLOTS;
    uint64_t parts = gpuipc_min(gpuipc_round_up(wanted, part) / part, GPUIPC_RING_SLOTS);
    scratch->chunk = gpuipc_ring_claim(card->parts, 1, 1, (uint32_t) parts);
    if (scratch->chunk == NULL) {
        gpuipc_error_set("other collectives hold all the scratch memory");
        return false;
    }
    scratch->span = (gpuipc_span_t){(uintptr_t) card->scratch.base + scratch->chunk->first * part,
                                    scratch->chunk->count * part};
    return true;
}

void gpuipc_scratch_return(gpuipc_card_t *card, gpuipc_scratch_t *scratch)
{
    if (scratch->chunk != NULL) {
        gpuipc_ring_free(card->parts, scratch->chunk);
        scratch->chunk = NULL;
    }
}

bool gpuipc_card_has_kernels(gpuipc_card_t *card)
{
    gpuipc_workspace_t *workspace = atomic_load(&card->workspace);
    if (atomic_load(&workspace->kernels_state) == GPUIPC_KERNELS_UNTRIED) {
        gpuipc_scope_t scope;
        gpuipc_workspace_enter(workspace, &scope);
        if (workspace->env->device->default_stream_is_idle()) {
            gpuipc_kernels_load_once(workspace);
        }
        gpuipc_leave(workspace->env, &scope);
    }
    return atomic_load(&workspace->kernels_state) == GPUIPC_KERNELS_USABLE;
}

void gpuipc_card_launch(gpuipc_card_t *card, gpuipc_kernel_t kernel, gpuipc_grid_t grid,
                        void *argument)
{
    const gpuipc_workspace_t *workspace = atomic_load(&card->workspace);
    gpuipc_must(
        workspace->env,
        workspace->env->device->launch(&workspace->kernels, kernel, grid, argument, card->stream),
        "launch a collective's kernel");
}

void gpuipc_card_reduce(gpuipc_card_t *card, gpuipc_action_t action, gpuipc_reduction_t *operands)
{
    operands->op = action.op;
    operands->type = action.type;
    operands->form = action.form;
    gpuipc_card_launch(card, GPUIPC_KERNEL_REDUCE, gpuipc_reduction_grid(operands), operands);
}
