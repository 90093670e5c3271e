/* The devices that the program has used. The engine owns them, and any thread may call them. */
#ifndef GPUIPC_GPU_GPU_H
#define GPUIPC_GPU_GPU_H

#include "gpu/copy_stream.h"
#include "node/marks.h"

typedef struct gpuipc_gpu {
    gpuipc_device_info_t info;
    /* 0 until the device is used. It is set last. */
    _Atomic uint16_t mark;
    /* Guards the making of a workspace. */
    gpuipc_lock_t lock;
    _Atomic(gpuipc_workspace_t *) workspace;
    /* The one before, at which a polling thread may still look. */
    gpuipc_workspace_t *former;
    struct gpuipc_gpu *next;
} gpuipc_gpu_t;

/* The owner sets the first four, and zeroes the rest. */
typedef struct gpuipc_gpus {
    const gpuipc_env_t *env;
    gpuipc_marks_t *marks;
    /* All that was made in the device's former workspace has gone. */
    void (*context_ended)(struct gpuipc_gpus *gpus, int ordinal);
    gpuipc_lock_t lock;

    uint32_t stream_count;
    _Atomic(gpuipc_gpu_t *) first;
    gpuipc_gpu_t by_ordinal[GPUIPC_MAX_DEVICES];
} gpuipc_gpus_t;

void gpuipc_gpus_destroy(gpuipc_gpus_t *gpus);

/* Before any transfer. Returns the number of a copy stream that every workspace will have. */
static inline uint32_t gpuipc_gpus_add_stream(gpuipc_gpus_t *gpus)
{
    return gpus->stream_count++;
}

/* The device of a device buffer. Makes nothing on it. */
gpuipc_gpu_t *gpuipc_gpu_of(gpuipc_gpus_t *gpus, const gpuipc_buffer_t *buffer);

/* NULL if the gpu has none whose context still exists. */
gpuipc_workspace_t *gpuipc_gpu_workspace(const gpuipc_gpus_t *gpus, const gpuipc_gpu_t *gpu);

/* The workspace on the device of `buffer`, made in that buffer's context if there is none. */
gpuipc_workspace_t *gpuipc_ensure_workspace(gpuipc_gpus_t *gpus, const gpuipc_buffer_t *buffer);

/* As gpuipc_workspace_poll, on every device. */
int gpuipc_gpus_poll(gpuipc_gpus_t *gpus, uint32_t streams);

/* From progress: tends the kernel that lingers and polls all streams, on every device. */
int gpuipc_gpus_progress(gpuipc_gpus_t *gpus);

#endif
