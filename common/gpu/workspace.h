/*
 * What gpuipc has made on one device. All of it lies in one of the program's contexts and ends with
 * that; the next buffer then brings a new workspace. A gpu owns it, and any thread may call it.
 */
#ifndef GPUIPC_GPU_WORKSPACE_H
#define GPUIPC_GPU_WORKSPACE_H

#include "device/buffer.h"
#include "device/context.h"
#include "gpu/copy_stream.h"
#include "util/lock.h"

typedef struct {
    const gpuipc_env_t *env;
    int ordinal;
    gpuipc_device_info_t info;
    gpuipc_context_t context;
    gpuipc_loaded_kernels_t kernels;
    /* Transfers that rely on the context, and copies in the streams. */
    _Atomic uint32_t users;
    _Atomic uint32_t copies;

    /* Guards the stream for synchronous copies, and GPUIPC_COPY_IN_ROOM pinned bytes. */
    gpuipc_lock_t sync_lock;
    void *sync_stream;
    char *bounce;

    gpuipc_lock_t streams_lock;
    uint32_t stream_count;
    gpuipc_copy_stream_t streams[];
} gpuipc_workspace_t;

/* In the context of `buffer`. */
gpuipc_workspace_t *gpuipc_workspace_create(const gpuipc_env_t *env, const gpuipc_buffer_t *buffer,
                                            const gpuipc_device_info_t *info,
                                            uint32_t stream_count);
void gpuipc_workspace_destroy(gpuipc_workspace_t *workspace);

/* Ends the job, since the context has gone under a transfer. */
_Noreturn void gpuipc_workspace_is_lost(const gpuipc_workspace_t *workspace);
void gpuipc_workspace_enter(const gpuipc_workspace_t *workspace, gpuipc_scope_t *scope);

/* Unless this fails, a poll calls the op's `ended`, which may happen before this returns. */
gpuipc_status_t gpuipc_workspace_submit(gpuipc_workspace_t *workspace, uint32_t stream,
                                        gpuipc_op_t *op, const gpuipc_copy_t *copy);
/* `streams` has a bit for each. Never waits, and returns how many copies have ended. */
int gpuipc_workspace_poll(gpuipc_workspace_t *workspace, uint32_t streams);

/* Whether our kernel may copy between `buffer` and memory mapped from the device `other`. */
bool gpuipc_workspace_kernel_reaches(const gpuipc_workspace_t *workspace,
                                     const gpuipc_buffer_t *buffer,
                                     const gpuipc_device_info_t *other);

#endif
