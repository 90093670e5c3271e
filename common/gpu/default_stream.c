#include "gpu/default_stream.h"

#include <sched.h>

enum {
    /* After a post of pool or VMM memory, whose transfer may not have begun yet. */
    LOOKS_AT_OTHER_POSTS = 256
};

/* VMM memory refuses to be synchronous. Pool memory agrees, and copies to it still return early. */
static bool follows_default_stream(const gpuipc_buffer_t *buffer)
{
    return buffer->kind == GPUIPC_MEMORY_POOL || buffer->kind == GPUIPC_MEMORY_VIRTUAL;
}

static uint64_t bit_of(const gpuipc_buffer_t *buffer)
{
    return buffer->kind != GPUIPC_MEMORY_HOST && buffer->ordinal < GPUIPC_MAX_DEVICES
               ? (uint64_t) 1 << buffer->ordinal
               : 0;
}

static void *context_of(const gpuipc_env_t *env, const gpuipc_buffer_t *buffer)
{
    void *context = NULL;
    gpuipc_must(env, env->device->find_context(buffer, &context), "find a buffer's context");
    return context;
}

static void note(gpuipc_posts_t *posts, int ordinal, void *context)
{
    const gpuipc_env_t *env = posts->gpus->env;
    gpuipc_scope_t scope;
    gpuipc_enter(env, context, &scope);
    gpuipc_lock(&posts->lock);
    uint64_t unseen = atomic_load(&posts->unseen);
    bool idle = env->device->default_stream_is_idle();
    void *busy = atomic_load(&posts->busy[ordinal]);
    if (busy == NULL || busy == context) {
        atomic_store(&posts->busy[ordinal], idle ? NULL : context);
    } else if (!idle) {
        /* Two contexts: no post clears this, and every transfer looks for itself. */
        atomic_store(&posts->busy[ordinal], (void *) posts);
    }
    atomic_store(&posts->covered[ordinal], unseen);
    atomic_fetch_or(&posts->noted, (uint64_t) 1 << ordinal);
    gpuipc_unlock(&posts->lock);
    gpuipc_leave(env, &scope);
}

void gpuipc_posts_note(gpuipc_posts_t *posts, const gpuipc_buffer_t *buffer)
{
    if (follows_default_stream(buffer) && !buffer->synchronous) {
        if ((atomic_load(&posts->noted) & bit_of(buffer)) == 0) {
            /* Posts on other devices find this one's context there. */
            (void) gpuipc_ensure_workspace(posts->gpus, buffer);
        }
        note(posts, buffer->ordinal, context_of(posts->gpus->env, buffer));
        atomic_store(&posts->looks_left, LOOKS_AT_OTHER_POSTS);
    }
}

void gpuipc_posts_note_argument(gpuipc_posts_t *posts, const gpuipc_buffer_t *buffer)
{
    gpuipc_gpus_t *gpus = posts->gpus;
    uint64_t noted = atomic_load(&posts->noted);
    if (follows_default_stream(buffer) && !buffer->synchronous) {
        gpuipc_posts_note(posts, buffer);
    } else if (noted == 0) {
        return;
    } else if (atomic_load(&posts->looks_left) <= 0) {
        atomic_fetch_add(&posts->unseen, 1);
        return;
    } else {
        atomic_fetch_sub(&posts->looks_left, 1);
        if ((noted & bit_of(buffer)) != 0) {
            note(posts, buffer->ordinal, context_of(gpus->env, buffer));
        }
    }
    for (uint64_t others = noted & ~bit_of(buffer); others != 0; others &= others - 1) {
        int ordinal = __builtin_ctzll(others);
        const gpuipc_workspace_t *workspace =
            gpuipc_gpu_workspace(gpus, &gpus->by_ordinal[ordinal]);
        if (workspace != NULL) {
            note(posts, ordinal, workspace->context.handle);
        } else {
            atomic_fetch_and(&posts->noted, ~((uint64_t) 1 << ordinal));
        }
    }
}

void gpuipc_prior_work_find(const gpuipc_env_t *env, const gpuipc_posts_t *posts,
                            const gpuipc_buffer_t *buffer, gpuipc_prior_work_t *work)
{
    *work = (gpuipc_prior_work_t){0};
    if (buffer->kind == GPUIPC_MEMORY_HOST || buffer->synchronous ||
        (follows_default_stream(buffer) && posts != NULL &&
         (atomic_load(&posts->noted) & bit_of(buffer)) != 0 &&
         atomic_load(&posts->covered[buffer->ordinal]) == atomic_load(&posts->unseen) &&
         atomic_load(&posts->busy[buffer->ordinal]) == NULL)) {
        return;
    }
    gpuipc_scope_t scope;
    work->context = context_of(env, buffer);
    gpuipc_enter(env, work->context, &scope);
    const gpuipc_device_t *device = env->device;
    if ((follows_default_stream(buffer) || device->make_synchronous(buffer) != GPUIPC_OK) &&
        !device->default_stream_is_idle()) {
        gpuipc_must(env, device->event_create(&work->event), "wait for the default stream");
        gpuipc_must(env, device->event_record(work->event, NULL), "wait for the default stream");
    }
    gpuipc_leave(env, &scope);
}

void gpuipc_prior_work_forget(const gpuipc_env_t *env, gpuipc_prior_work_t *work)
{
    if (work->event != NULL) {
        gpuipc_scope_t scope;
        gpuipc_enter(env, work->context, &scope);
        env->device->event_destroy(work->event);
        gpuipc_leave(env, &scope);
        work->event = NULL;
    }
}

bool gpuipc_prior_work_is_done(const gpuipc_env_t *env, gpuipc_prior_work_t *work)
{
    if (work->event == NULL) {
        return true;
    }
    gpuipc_scope_t scope;
    gpuipc_enter(env, work->context, &scope);
    gpuipc_status_t status = env->device->event_query(work->event);
    gpuipc_leave(env, &scope);
    if (status != GPUIPC_PENDING) {
        gpuipc_must(env, status, "wait for the default stream");
        gpuipc_prior_work_forget(env, work);
    }
    return work->event == NULL;
}

void gpuipc_prior_work_wait(const gpuipc_env_t *env, const gpuipc_posts_t *posts,
                            const gpuipc_buffer_t *buffer)
{
    gpuipc_prior_work_t work;
    gpuipc_prior_work_find(env, posts, buffer, &work);
    while (!gpuipc_prior_work_is_done(env, &work)) {
        sched_yield();
    }
}

void gpuipc_default_stream_wait(const gpuipc_env_t *env, const gpuipc_buffer_t *buffer)
{
    gpuipc_buffer_t as_pool = *buffer;
    as_pool.kind = GPUIPC_MEMORY_POOL;
    as_pool.synchronous = false;
    gpuipc_prior_work_wait(env, NULL, &as_pool);
}
