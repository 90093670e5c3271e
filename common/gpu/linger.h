/*
 * A kernel that stays for the next small copy. Starting a copy and seeing it end takes 7 to 14
 * microseconds, and a kernel that runs already does it in 3 to 5. So once small copies have
 * followed each other closely for a while, one is launched. It waits only for its own process, and
 * ends by its own clock.
 *
 * It gets a job only after it has said that it runs, so no copy waits for room on the card. A
 * workspace has one, which takes one job at a time. Any thread may call these, inside the
 * workspace's context.
 */
#ifndef GPUIPC_GPU_LINGER_H
#define GPUIPC_GPU_LINGER_H

#include "gpu/workspace.h"
#include "kernels/linger.h"

/* The mailbox is pinned. Where the settings or the device allow no such kernel, none is launched.
 */
void gpuipc_linger_create(gpuipc_workspace_t *workspace, gpuipc_mailbox_t *mailbox);
/* The workspace's owner frees `linger`, whether or not the context has ended. */
void gpuipc_linger_destroy(const gpuipc_workspace_t *workspace);

/* Whether the kernel would be the quicker way for this copy, if it were one of `count`. */
bool gpuipc_linger_suits(const gpuipc_workspace_t *workspace, const gpuipc_batch_entry_t *copy,
                         uint32_t count);
bool gpuipc_linger_is_running(const gpuipc_workspace_t *workspace);

typedef enum {
    GPUIPC_JOB_UNDER_WAY,
    GPUIPC_JOB_DONE,
    /* The kernel ended first, and has touched nothing. */
    GPUIPC_JOB_LEFT,
} gpuipc_job_outcome_t;

/* A kernel must reach both sides of each copy. After true, the caller looks until the job is over.
 */
bool gpuipc_linger_give(gpuipc_workspace_t *workspace, const gpuipc_batch_entry_t *copies,
                        uint32_t count);
gpuipc_job_outcome_t gpuipc_linger_look(const gpuipc_workspace_t *workspace);
/* Both steps. False if the copies are still the caller's to make. */
bool gpuipc_linger_copy(gpuipc_workspace_t *workspace, const gpuipc_batch_entry_t *copies,
                        uint32_t count);

/* A copy that suits the kernel has just been made without it. This may launch it. */
void gpuipc_linger_note_copy(gpuipc_workspace_t *workspace);

/*
 * From progress, while `tend_at` is set: outside the context, and with no lock held. It keeps the
 * kernel a little longer while the program is inside MPI, and loads the kernels once enough copies
 * have been noted.
 */
void gpuipc_linger_tend(gpuipc_workspace_t *workspace);

#endif
