/*
 * What gpuipc has made on one device. All of it lies in one of the program's contexts and ends with
 * that; the next buffer then brings a new workspace. A gpu owns it, and any thread may call it.
 */
#ifndef GPUIPC_GPU_WORKSPACE_H
#define GPUIPC_GPU_WORKSPACE_H

#include "device/buffer.h"
#include "device/context.h"
#include "kernels/copy.h"
#include "util/lock.h"

/* Fewer copies at a time do not repay loading the kernels. */
enum {
    GPUIPC_LOAD_KERNELS_AT = 8
};

enum {
    GPUIPC_BURST_SLOTS = 64,
    GPUIPC_BURST_SLOT_SIZE = 4096
};

typedef enum {
    GPUIPC_KERNELS_UNTRIED,
    GPUIPC_KERNELS_LOADING,
    GPUIPC_KERNELS_USABLE,
    GPUIPC_KERNELS_UNUSABLE,
} gpuipc_kernels_state_t;

typedef struct {
    const gpuipc_env_t *env;
    int ordinal;
    gpuipc_device_info_t info;
    /* Set once a peer is known to work on this device. */
    const _Atomic bool *has_peer;
    gpuipc_context_t context;
    _Atomic gpuipc_kernels_state_t kernels_state;
    gpuipc_kernels_t kernels;
    /* Transfers that rely on the context, and copies in the streams. */
    _Atomic uint32_t users;
    _Atomic uint32_t copies;

    /* Guards the stream for synchronous work, and the pinned memory that this work uses. */
    gpuipc_lock_t sync_lock;
    void *sync_stream;
    /* GPUIPC_COPY_IN_ROOM bytes. */
    char *bounce;
    /* The table of pieces that the packing kernel reads. NULL until that is first launched. */
    void *table;

    /* NULL where no kernel may linger. */
    struct gpuipc_linger *linger;
    /* When progress is next to tend that kernel, or 0. */
    _Atomic uint64_t tend_at;
    /* Pinned memory for the messages of a burst, and a bit for each slot of it. */
    char *burst_slots;
    _Atomic uint64_t burst_slots_taken;

    gpuipc_lock_t streams_lock;
    uint32_t stream_count;
    struct gpuipc_copy_stream *streams;
} gpuipc_workspace_t;

/* Ends the job, since the context has gone under a transfer. */
_Noreturn void gpuipc_workspace_is_lost(const gpuipc_workspace_t *workspace);
void gpuipc_workspace_enter(const gpuipc_workspace_t *workspace, gpuipc_scope_t *scope);

/* Device memory of `size` bytes, halved until it fits on the card. Sets the error on failure. */
bool gpuipc_workspace_allocate(const gpuipc_workspace_t *workspace, uint64_t size,
                               gpuipc_buffer_t *buffer);

/* These three are called inside the context. Loading waits for the program's running kernels. */
void gpuipc_kernels_load_once(gpuipc_workspace_t *workspace);
/* False if they are not usable, as while another thread loads them. Plain copies serve then. */
bool gpuipc_kernels_launch(gpuipc_workspace_t *workspace, gpuipc_kernel_t kernel,
                           gpuipc_grid_t grid, void *argument, void *stream);
/* The same for a batch of copies, if there are several. */
bool gpuipc_kernels_copy(gpuipc_workspace_t *workspace, gpuipc_batch_t *batch,
                         uint32_t most_thread_blocks, void *stream);

/* Whether a peer competes with this process for turns on the device. */
static inline bool gpuipc_workspace_takes_turns(const gpuipc_workspace_t *workspace)
{
    return workspace->info.takes_turns &&
           atomic_load_explicit(workspace->has_peer, memory_order_relaxed);
}

/* Whether the device buffer is on the workspace's device, and in no other context. */
static inline bool gpuipc_workspace_owns(const gpuipc_workspace_t *workspace,
                                         const gpuipc_buffer_t *buffer)
{
    return buffer->ordinal == workspace->ordinal &&
           (buffer->context == NULL || buffer->context == workspace->context.handle);
}

/*
 * Whether our kernel may copy between `buffer` and memory mapped from the device `other`. A block
 * is a small put or get, of which a datatype makes thousands, or a copy for a kernel that runs.
 */
bool gpuipc_workspace_kernel_reaches(const gpuipc_workspace_t *workspace,
                                     const gpuipc_buffer_t *buffer,
                                     const gpuipc_device_info_t *other, bool is_block);

/* Whether it may copy between pinned memory and these bytes, which begin in `buffer`. */
static inline bool gpuipc_workspace_kernel_reaches_range(const gpuipc_workspace_t *workspace,
                                                         const gpuipc_buffer_t *buffer,
                                                         const void *address, uint64_t size)
{
    return gpuipc_buffer_covers(buffer, address, size) &&
           gpuipc_workspace_kernel_reaches(workspace, buffer, &workspace->info, true);
}

#endif
