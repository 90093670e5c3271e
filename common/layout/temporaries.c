#include "layout/temporaries.h"

#include "gpu/pinned.h"
#include "util/size.h"
#include "util/thread.h"

#define ARENA_UNIT (2 * GPUIPC_MIB)
#define RETRY_INTERVAL (1000 * GPUIPC_MILLISECOND)

enum {
    ALIGNMENT = 256
};

typedef struct gpuipc_arena {
    const gpuipc_workspace_t *workspace;
    bool on_host;
    char *base;
    uint64_t size;
    /* By rising address. */
    gpuipc_temporary_t *taken;
    struct gpuipc_arena *next;
} arena_t;

static bool take_from(arena_t *arena, uint64_t size, gpuipc_temporary_t *temporary)
{
    char *start = arena->base;
    gpuipc_temporary_t **place = &arena->taken;
    for (; *place != NULL && (uint64_t) ((*place)->address - start) < size;
         place = &(*place)->next) {
        start = (*place)->address + gpuipc_round_up((*place)->size, ALIGNMENT);
    }
    if ((uint64_t) (arena->base + arena->size - start) < size) {
        return false;
    }
    *temporary =
        (gpuipc_temporary_t){.address = start, .size = size, .arena = arena, .next = *place};
    *place = temporary;
    return true;
}

/* `kind` has the workspace and the side. On failure `total` is the size of all such arenas. */
static bool take_from_any(gpuipc_temporaries_t *temporaries, const arena_t *kind, uint64_t size,
                          gpuipc_temporary_t *temporary, uint64_t *total)
{
    bool taken = false;
    *total = 0;
    gpuipc_lock(&temporaries->lock);
    for (arena_t *arena = temporaries->arenas; arena != NULL && !taken; arena = arena->next) {
        if (arena->workspace == kind->workspace && arena->on_host == kind->on_host) {
            taken = take_from(arena, size, temporary);
            *total += arena->size;
        }
    }
    gpuipc_unlock(&temporaries->lock);
    return taken;
}

static bool allocate(arena_t *arena)
{
    const gpuipc_env_t *env = arena->workspace->env;
    void *base = NULL;
    gpuipc_scope_t scope;
    gpuipc_workspace_enter(arena->workspace, &scope);
    gpuipc_status_t status =
        arena->on_host
            ? gpuipc_allocate_pinned_near(env, &arena->workspace->info, arena->size, &base)
            : env->device->allocate(arena->size, &base);
    gpuipc_leave(env, &scope);
    arena->base = base;
    return status == GPUIPC_OK;
}

/* Under the lock for growth. Each arena doubles the total, so that there are few to map. */
static bool grow(gpuipc_temporaries_t *temporaries, arena_t made, uint64_t size,
                 gpuipc_temporary_t *temporary)
{
    const gpuipc_env_t *env = temporaries->engine->env;
    uint64_t total = 0;
    if (take_from_any(temporaries, &made, size, temporary, &total)) {
        return true;
    }
    made.size = gpuipc_min(gpuipc_max(gpuipc_round_up(size, ARENA_UNIT), total),
                           env->settings.temporaries_size - total);
    if (made.size < size) {
        gpuipc_error_set("it does not fit in %stemporaries_size", env->report.setting_prefix);
        return false;
    }
    if (gpuipc_now() < temporaries->retry_at) {
        gpuipc_error_set("there was no memory for a temporary just now");
        return false;
    }
    if (!allocate(&made)) {
        temporaries->retry_at = gpuipc_now() + RETRY_INTERVAL;
        return false;
    }
    gpuipc_count(env->counters, GPUIPC_COUNT_TEMPORARY_BYTES, made.size);
    arena_t *arena = gpuipc_must_allocate(env, sizeof(*arena));
    *arena = made;
    (void) take_from(arena, size, temporary);
    gpuipc_lock(&temporaries->lock);
    arena->next = temporaries->arenas;
    temporaries->arenas = arena;
    gpuipc_unlock(&temporaries->lock);
    return true;
}

bool gpuipc_temporary_take(gpuipc_temporaries_t *temporaries, const gpuipc_workspace_t *workspace,
                           bool on_host, uint64_t size, gpuipc_temporary_t *temporary)
{
    const arena_t kind = {.workspace = workspace, .on_host = on_host};
    uint64_t total = 0;
    if (take_from_any(temporaries, &kind, size, temporary, &total)) {
        return true;
    }
    gpuipc_lock(&temporaries->growth_lock);
    bool taken = grow(temporaries, kind, size, temporary);
    gpuipc_unlock(&temporaries->growth_lock);
    return taken;
}

void gpuipc_temporary_return(gpuipc_temporaries_t *temporaries, gpuipc_temporary_t *temporary)
{
    gpuipc_lock(&temporaries->lock);
    if (temporary->arena != NULL) {
        gpuipc_temporary_t **place = &temporary->arena->taken;
        while (*place != temporary) {
            place = &(*place)->next;
        }
        *place = temporary->next;
        temporary->arena = NULL;
    }
    gpuipc_unlock(&temporaries->lock);
}

const gpuipc_temporary_t *gpuipc_temporary_at(gpuipc_temporaries_t *temporaries,
                                              const void *address)
{
    if (atomic_load_explicit(&temporaries->arenas, memory_order_relaxed) == NULL) {
        return NULL;
    }
    gpuipc_lock(&temporaries->lock);
    const arena_t *arena = temporaries->arenas;
    while (arena != NULL && (uintptr_t) address - (uintptr_t) arena->base >= arena->size) {
        arena = arena->next;
    }
    const gpuipc_temporary_t *taken = arena != NULL ? arena->taken : NULL;
    while (taken != NULL && taken->address != address) {
        taken = taken->next;
    }
    gpuipc_unlock(&temporaries->lock);
    return taken;
}

/* Frees what has not gone with its context. */
static void free_arena(const gpuipc_env_t *env, arena_t *arena)
{
    gpuipc_scope_t scope;
    if (gpuipc_context_enter_if_alive(env->device, &arena->workspace->context, &scope)) {
        (arena->on_host ? env->device->deallocate_pinned : env->device->deallocate)(arena->base);
        (void) env->device->leave(&scope);
    }
    gpuipc_count(env->counters, GPUIPC_COUNT_TEMPORARY_BYTES, -arena->size);
    free(arena);
}

static void context_ended(void *state, int ordinal)
{
    gpuipc_temporaries_t *temporaries = state;
    arena_t *ended = NULL;
    arena_t *kept = NULL;
    gpuipc_lock(&temporaries->lock);
    for (arena_t *arena = temporaries->arenas, *next = NULL; arena != NULL; arena = next) {
        arena_t **list = arena->workspace->ordinal == ordinal ? &ended : &kept;
        for (gpuipc_temporary_t *taken = arena->taken; taken != NULL && list == &ended;
             taken = taken->next) {
            taken->arena = NULL;
        }
        next = arena->next;
        arena->next = *list;
        *list = arena;
    }
    temporaries->arenas = kept;
    gpuipc_unlock(&temporaries->lock);
    for (arena_t *next = NULL; ended != NULL; ended = next) {
        next = ended->next;
        free_arena(temporaries->engine->env, ended);
    }
}

static void destroy(void *state)
{
    for (int ordinal = 0; ordinal < GPUIPC_MAX_DEVICES; ordinal++) {
        context_ended(state, ordinal);
    }
}

gpuipc_temporaries_t *gpuipc_temporaries_add(gpuipc_engine_t *engine)
{
    const gpuipc_feature_t feature = {.context_ended = context_ended, .destroy = destroy};
    gpuipc_temporaries_t *temporaries =
        gpuipc_engine_add_feature(engine, feature, sizeof(*temporaries));
    temporaries->engine = engine;
    temporaries->stream = gpuipc_gpus_add_stream(&engine->gpus);
    gpuipc_lock_init(&temporaries->lock, GPUIPC_LOCK_TABLE);
    gpuipc_lock_init(&temporaries->growth_lock, GPUIPC_LOCK_SETUP);
    return temporaries;
}
