/*
 * Copies between any two kinds of memory that are over when they return, as Open MPI requires for
 * eager messages and for packing. The engine owns the object, and any thread may call it. A failure
 * of the driver ends the job.
 *
 * In a process where one thread at a time is inside MPI, nobody can look at a receive buffer while
 * the engine delivers records. Small copies to the device are then only started, and waited for
 * together: before the delivery ends, and before anything else touches device memory.
 */
#ifndef GPUIPC_GPU_SYNC_COPY_H
#define GPUIPC_GPU_SYNC_COPY_H

#include "gpu/default_stream.h"
#include "gpu/linger.h"

/* For deferred copies and packing. The bounce buffer's other half is for the device's `copy_in`. */
#define GPUIPC_BOUNCE_ROOM (GPUIPC_COPY_IN_ROOM / 2)

typedef struct {
    gpuipc_gpus_t *gpus;
    /* With one thread only: how much of which bounce buffer is in flight. */
    bool may_defer;
    gpuipc_workspace_t *deferred_on;
    size_t deferred_bytes;
    /* Some of those copies have been started, and one of them suits the lingering kernel. */
    bool any_started;
    bool any_suits;
    /* The others wait to be that kernel's next job. */
    uint32_t job_count;
    gpuipc_batch_entry_t job[GPUIPC_JOB_MOST_COPIES];
} gpuipc_sync_copies_t;

/* The two ranges may overlap. `posts` is NULL unless the post of `to` was noted. */
void gpuipc_sync_copy(gpuipc_sync_copies_t *copies, const gpuipc_posts_t *posts, void *to,
                      const void *from, size_t size);

/* The same where one side is known to be host memory, which the driver is slow to say. */
void gpuipc_sync_copy_with_host(gpuipc_sync_copies_t *copies, const gpuipc_posts_t *posts, void *to,
                                const void *from, size_t size, bool host_is_source);

void gpuipc_sync_copies_finish_deferred(gpuipc_sync_copies_t *copies);

/* Waits for the copies that were only started, if there are any. */
static inline void gpuipc_sync_copies_finish(gpuipc_sync_copies_t *copies)
{
    if (copies->deferred_on != NULL) {
        gpuipc_sync_copies_finish_deferred(copies);
    }
}

/* The two steps of a copy, inside the workspace's context and under its `sync_lock`. */
void gpuipc_sync_stream_copy(const gpuipc_workspace_t *workspace, void *to, const void *from,
                             size_t size, bool avoid_turn);
void gpuipc_sync_stream_wait(const gpuipc_workspace_t *workspace);

#endif
