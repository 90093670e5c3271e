#include "gpu/sync_copy.h"

#include "util/size.h"

#define MOVE_PIECE (4 * GPUIPC_MIB)

enum {
    /* A line of the GPU's, which a kernel does not read twice at once. */
    DEFERRED_ALIGNMENT = 128,
    TINY = 64,
    UNWRITTEN = 0xa7,
    /* A query takes as long as the whole copy may, so it comes only when the bytes are overdue. */
    LOOKS_PER_QUERY = 16384
};

void gpuipc_sync_stream_copy(const gpuipc_workspace_t *workspace, void *to, const void *from,
                             size_t size, bool avoid_turn)
{
    const gpuipc_device_t *device = workspace->env->device;
    gpuipc_status_t status = avoid_turn
                                 ? device->copy_in(to, (void *) from, size, workspace->sync_stream)
                                 : device->copy(to, from, size, workspace->sync_stream);
    gpuipc_must(workspace->env, status, "copy device memory");
}

void gpuipc_sync_stream_wait(const gpuipc_workspace_t *workspace)
{
    const gpuipc_env_t *env = workspace->env;
    gpuipc_must(env, env->device->stream_wait(workspace->sync_stream), "finish a copy on the GPU");
}

void gpuipc_sync_copies_finish_deferred(gpuipc_sync_copies_t *copies)
{
    gpuipc_workspace_t *workspace = copies->deferred_on;
    gpuipc_scope_t scope;
    gpuipc_enter(copies->gpus->env, workspace->context.handle, &scope);
    if (copies->job_count > 0 && !gpuipc_linger_copy(workspace, copies->job, copies->job_count)) {
        for (const gpuipc_batch_entry_t *copy = copies->job; copy < copies->job + copies->job_count;
             copy++) {
            gpuipc_sync_stream_copy(workspace, (void *) (uintptr_t) copy->to,
                                    (void *) (uintptr_t) copy->from, copy->size, false);
        }
        copies->any_started = copies->any_suits = true;
    }
    if (copies->any_started) {
        gpuipc_sync_stream_wait(workspace);
    }
    if (copies->any_suits) {
        gpuipc_linger_note_copy(workspace);
    }
    gpuipc_leave(copies->gpus->env, &scope);
    copies->deferred_on = NULL;
    copies->deferred_bytes = 0;
    copies->job_count = 0;
    copies->any_started = copies->any_suits = false;
}

/* For a copy between the bounce buffer and `address`, which lies in `buffer`. */
static bool suits_lingering(const gpuipc_workspace_t *workspace, const gpuipc_buffer_t *buffer,
                            const void *address, const gpuipc_batch_entry_t *copy)
{
    return gpuipc_linger_suits(workspace, copy, 1) &&
           gpuipc_workspace_kernel_reaches_range(workspace, buffer, address, copy->size);
}

static void bounce_in(gpuipc_sync_copies_t *copies, gpuipc_workspace_t *workspace,
                      const gpuipc_buffer_t *target, void *to, const void *from, size_t size)
{
    if (copies->deferred_on != workspace || copies->deferred_bytes + size > GPUIPC_BOUNCE_ROOM) {
        gpuipc_sync_copies_finish(copies);
    }
    char *bounce = workspace->bounce + copies->deferred_bytes;
    memcpy(bounce, from, size);
    const gpuipc_batch_entry_t copy = {(uintptr_t) to, (uintptr_t) bounce, size};
    bool suits = suits_lingering(workspace, target, to, &copy);
    bool avoid_turn = gpuipc_workspace_takes_turns(workspace);
    if (copies->may_defer) {
        copies->deferred_on = workspace;
        copies->deferred_bytes += gpuipc_round_up(size, DEFERRED_ALIGNMENT);
        if (suits && copies->job_count < GPUIPC_JOB_MOST_COPIES &&
            gpuipc_linger_is_running(workspace)) {
            copies->job[copies->job_count++] = copy;
        } else {
            gpuipc_sync_stream_copy(workspace, to, bounce, size, avoid_turn);
            copies->any_started = true;
            copies->any_suits |= suits;
        }
    } else if (!suits || !gpuipc_linger_copy(workspace, &copy, 1)) {
        gpuipc_sync_stream_copy(workspace, to, bounce, size, avoid_turn);
        gpuipc_sync_stream_wait(workspace);
        if (suits) {
            gpuipc_linger_note_copy(workspace);
        }
    }
}

static bool all_written(const unsigned char *bytes, size_t size)
{
    for (size_t look = 0, written = 0; look < LOOKS_PER_QUERY; look++) {
        if (__atomic_load_n(&bytes[written], __ATOMIC_ACQUIRE) != UNWRITTEN && ++written == size) {
            return true;
        }
    }
    return false;
}

/*
 * The bytes are here some microseconds before the stream says so. Once each differs from what we
 * put there, the copy has read and written all that it will. If one never does, the stream tells.
 */
static void copy_tiny_out(const gpuipc_workspace_t *workspace, const void *from, size_t size)
{
    memset(workspace->bounce, UNWRITTEN, size);
    gpuipc_sync_stream_copy(workspace, workspace->bounce, from, size, false);
    gpuipc_status_t status = GPUIPC_PENDING;
    while (status == GPUIPC_PENDING) {
        status = all_written((unsigned char *) workspace->bounce, size)
                     ? GPUIPC_OK
                     : workspace->env->device->stream_query(workspace->sync_stream);
    }
    gpuipc_must(workspace->env, status, "finish a copy on the GPU");
}

static void bounce_out(gpuipc_workspace_t *workspace, const gpuipc_buffer_t *source, void *to,
                       const void *from, size_t size)
{
    const gpuipc_batch_entry_t copy = {(uintptr_t) workspace->bounce, (uintptr_t) from, size};
    bool suits = suits_lingering(workspace, source, from, &copy);
    if (!suits || !gpuipc_linger_copy(workspace, &copy, 1)) {
        if (size <= TINY) {
            copy_tiny_out(workspace, from, size);
        } else {
            gpuipc_sync_stream_copy(workspace, workspace->bounce, from, size, false);
            gpuipc_sync_stream_wait(workspace);
        }
        if (suits) {
            gpuipc_linger_note_copy(workspace);
        }
    }
    memcpy(to, workspace->bounce, size);
}

/* Which address is known to be the host's. */
typedef enum {
    NEITHER,
    TO,
    FROM
} side_t;

static void copy_disjoint(gpuipc_sync_copies_t *copies, const gpuipc_posts_t *posts, void *to,
                          const void *from, size_t size, side_t on_host)
{
    const gpuipc_env_t *env = copies->gpus->env;
    gpuipc_buffer_t target = {.kind = GPUIPC_MEMORY_HOST};
    gpuipc_buffer_t source = {.kind = GPUIPC_MEMORY_HOST};
    if (on_host != TO) {
        gpuipc_query(env, to, &target);
    }
    if (on_host != FROM) {
        gpuipc_query(env, from, &source);
    }
    bool to_host = target.kind == GPUIPC_MEMORY_HOST;
    bool from_host = source.kind == GPUIPC_MEMORY_HOST;
    if (size == 0 || (to_host && from_host)) {
        memcpy(to, from, size);
        return;
    }
    bool bounces = size <= GPUIPC_COPY_IN_ROOM && (to_host || from_host);
    if (!bounces || to_host) {
        gpuipc_sync_copies_finish(copies);
    }
    gpuipc_prior_work_wait(env, posts, &target);
    gpuipc_prior_work_wait(env, NULL, &source);

    gpuipc_workspace_t *workspace =
        gpuipc_ensure_workspace(copies->gpus, to_host ? &source : &target);
    gpuipc_lock(&workspace->sync_lock);
    gpuipc_scope_t scope;
    gpuipc_enter(env, workspace->context.handle, &scope);
    if (bounces && from_host) {
        bounce_in(copies, workspace, &target, to, from, size);
    } else if (bounces) {
        bounce_out(workspace, &source, to, from, size);
    } else {
        gpuipc_sync_stream_copy(workspace, to, from, size, false);
        gpuipc_sync_stream_wait(workspace);
    }
    gpuipc_leave(env, &scope);
    /* The processor can read managed memory, so a receiver may look at it without our help. */
    if (target.kind == GPUIPC_MEMORY_MANAGED) {
        gpuipc_sync_copies_finish(copies);
    }
    gpuipc_unlock(&workspace->sync_lock);
}

void gpuipc_sync_copy_with_host(gpuipc_sync_copies_t *copies, const gpuipc_posts_t *posts, void *to,
                                const void *from, size_t size, bool host_is_source)
{
    copy_disjoint(copies, posts, to, from, size, host_is_source ? FROM : TO);
}

void gpuipc_sync_copy(gpuipc_sync_copies_t *copies, const gpuipc_posts_t *posts, void *to,
                      const void *from, size_t size)
{
    bool upwards = (uintptr_t) to > (uintptr_t) from;
    size_t distance =
        upwards ? (uintptr_t) to - (uintptr_t) from : (uintptr_t) from - (uintptr_t) to;
    if (distance >= size) {
        copy_disjoint(copies, posts, to, from, size, NEITHER);
        return;
    }
    void *between = gpuipc_must_allocate(copies->gpus->env, gpuipc_min(size, MOVE_PIECE));
    for (size_t moved = 0; moved < size;) {
        size_t piece = gpuipc_min(size - moved, MOVE_PIECE);
        size_t offset = upwards ? size - moved - piece : moved;
        copy_disjoint(copies, posts, between, (const char *) from + offset, piece, TO);
        copy_disjoint(copies, posts, (char *) to + offset, between, piece, FROM);
        moved += piece;
    }
    free(between);
}
