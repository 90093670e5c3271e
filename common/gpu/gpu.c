#include "gpu/gpu.h"

static gpuipc_gpu_t *create(const gpuipc_env_t *env, int ordinal)
{
    gpuipc_gpu_t *gpu = gpuipc_must_allocate(env, sizeof(*gpu));
    gpuipc_must(env, env->device->describe(ordinal, &gpu->info), "identify a GPU");
    uint32_t sum = 0;
    for (size_t i = 0; i < sizeof(gpu->info.uuid.bytes); i++) {
        sum = sum * 31 + gpu->info.uuid.bytes[i];
    }
    gpu->mark = (uint16_t) (sum % (GPUIPC_MARKS - 1) + 1);
    gpuipc_lock_init(&gpu->lock, GPUIPC_LOCK_SETUP);
    return gpu;
}

void gpuipc_gpus_destroy(gpuipc_gpus_t *gpus)
{
    gpuipc_gpu_t *next = NULL;
    for (gpuipc_gpu_t *gpu = atomic_load(&gpus->first); gpu != NULL; gpu = next) {
        if (atomic_load(&gpu->workspace) != NULL) {
            gpuipc_workspace_destroy(atomic_load(&gpu->workspace));
        }
        next = gpu->next;
        free(gpu->former);
        free(gpu);
    }
}

gpuipc_gpu_t *gpuipc_gpu_of(gpuipc_gpus_t *gpus, const gpuipc_buffer_t *buffer)
{
    if (buffer->ordinal >= GPUIPC_MAX_DEVICES) {
        gpuipc_fatal(&gpus->env->report, "a buffer is on device %d; at most %d are supported",
                     buffer->ordinal, GPUIPC_MAX_DEVICES);
    }
    _Atomic(gpuipc_gpu_t *) *known = &gpus->by_ordinal[buffer->ordinal];
    if (atomic_load(known) == NULL) {
        gpuipc_lock(&gpus->lock);
        if (atomic_load(known) == NULL) {
            gpuipc_gpu_t *gpu = create(gpus->env, buffer->ordinal);
            gpu->next = atomic_load(&gpus->first);
            atomic_store(&gpus->first, gpu);
            atomic_store(known, gpu);
        }
        gpuipc_unlock(&gpus->lock);
    }
    gpuipc_gpu_t *gpu = atomic_load(known);
    atomic_store_explicit(&gpus->marks->own, gpu->mark, memory_order_relaxed);
    return gpu;
}

gpuipc_workspace_t *gpuipc_gpu_workspace(const gpuipc_gpus_t *gpus, const gpuipc_gpu_t *gpu)
{
    gpuipc_workspace_t *workspace = atomic_load(&gpu->workspace);
    return workspace != NULL && gpuipc_context_is_alive(gpus->env->device, &workspace->context)
               ? workspace
               : NULL;
}

gpuipc_workspace_t *gpuipc_ensure_workspace(gpuipc_gpus_t *gpus, const gpuipc_buffer_t *buffer)
{
    gpuipc_gpu_t *gpu = gpuipc_gpu_of(gpus, buffer);
    gpuipc_workspace_t *workspace = gpuipc_gpu_workspace(gpus, gpu);
    if (workspace != NULL) {
        return workspace;
    }
    gpuipc_lock(&gpu->lock);
    if ((workspace = gpuipc_gpu_workspace(gpus, gpu)) == NULL) {
        free(gpu->former);
        gpu->former = atomic_load(&gpu->workspace);
        if (gpu->former != NULL) {
            if (atomic_load(&gpu->former->users) > 0 || atomic_load(&gpu->former->copies) > 0) {
                gpuipc_workspace_is_lost(gpu->former);
            }
            gpus->context_ended(gpus, buffer->ordinal);
        }
        workspace = gpuipc_workspace_create(gpus->env, buffer, &gpu->info, gpus->stream_count);
        atomic_store(&gpu->workspace, workspace);
    }
    gpuipc_unlock(&gpu->lock);
    return workspace;
}

int gpuipc_gpus_poll(gpuipc_gpus_t *gpus, uint32_t streams)
{
    int ended = 0;
    for (gpuipc_gpu_t *gpu = atomic_load(&gpus->first); gpu != NULL; gpu = gpu->next) {
        gpuipc_workspace_t *workspace = atomic_load(&gpu->workspace);
        ended += workspace != NULL ? gpuipc_workspace_poll(workspace, streams) : 0;
    }
    return ended;
}

bool gpuipc_gpu_is_shared(const gpuipc_gpus_t *gpus, const gpuipc_workspace_t *workspace)
{
    const gpuipc_gpu_t *gpu = atomic_load(&gpus->by_ordinal[workspace->ordinal]);
    return gpu->info.takes_turns &&
           atomic_load_explicit(&gpus->marks->seen[gpu->mark], memory_order_relaxed);
}
