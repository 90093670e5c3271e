#include "gpu/gpu.h"

#include "gpu/linger.h"
#include "gpu/pinned.h"

/* A workspace's pinned memory, in one allocation. */
typedef struct {
    char bounce[GPUIPC_COPY_IN_ROOM];
    char burst_slots[GPUIPC_BURST_SLOTS * GPUIPC_BURST_SLOT_SIZE];
    gpuipc_mailbox_t mailbox;
} pinned_t;

static gpuipc_workspace_t *create_workspace(const gpuipc_gpus_t *gpus,
                                            const gpuipc_buffer_t *buffer, const gpuipc_gpu_t *gpu)
{
    const gpuipc_device_info_t *info = &gpu->info;
    const gpuipc_env_t *env = gpus->env;
    const gpuipc_device_t *device = env->device;
    gpuipc_workspace_t *workspace = gpuipc_must_allocate(env, sizeof(*workspace));
    *workspace = (gpuipc_workspace_t){.env = env,
                                      .ordinal = buffer->ordinal,
                                      .info = *info,
                                      .has_peer = &gpus->marks->seen[gpu->mark],
                                      .sync_lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_SYNC_COPY),
                                      .streams_lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_STREAMS),
                                      .stream_count = gpus->stream_count};
    gpuipc_context_t *context = &workspace->context;
    gpuipc_scope_t scope;
    gpuipc_must(env, device->find_context(buffer, &context->handle), "find a buffer's context");
    gpuipc_enter(env, context->handle, &scope);
    gpuipc_must(env, gpuipc_allocate_pinned_near(env, info, sizeof(pinned_t), &context->probe),
                "allocate pinned memory");
    pinned_t *pinned = context->probe;
    workspace->bounce = pinned->bounce;
    workspace->burst_slots = pinned->burst_slots;
    gpuipc_linger_create(workspace, &pinned->mailbox);
    gpuipc_must(env, device->identify(context->probe, &context->id), "identify pinned memory");
    gpuipc_must(env, device->stream_create(&workspace->sync_stream), "create a stream");
    gpuipc_copy_streams_create(workspace);
    gpuipc_leave(env, &scope);
    gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "working in context %p on device %d%s",
               context->handle, buffer->ordinal, info->takes_turns ? "" : ", without taking turns");
    return workspace;
}

static void free_workspace(gpuipc_workspace_t *workspace)
{
    if (workspace != NULL) {
        gpuipc_copy_streams_free(workspace);
        free(workspace->linger);
    }
    free(workspace);
}

static void destroy_workspace(const gpuipc_device_t *device, gpuipc_workspace_t *workspace)
{
    gpuipc_scope_t scope;
    if (workspace != NULL && gpuipc_context_enter_if_alive(device, &workspace->context, &scope)) {
        gpuipc_linger_destroy(workspace);
        gpuipc_copy_streams_destroy(workspace);
        device->stream_destroy(workspace->sync_stream);
        if (workspace->kernels.module != NULL) {
            device->kernels_unload(&workspace->kernels);
        }
        if (workspace->table != NULL) {
            device->deallocate_pinned(workspace->table);
        }
        device->deallocate_pinned(workspace->context.probe);
        (void) device->leave(&scope);
    }
    free_workspace(workspace);
}

void gpuipc_gpus_destroy(gpuipc_gpus_t *gpus)
{
    for (gpuipc_gpu_t *gpu = atomic_load(&gpus->first); gpu != NULL; gpu = gpu->next) {
        destroy_workspace(gpus->env->device, atomic_load(&gpu->workspace));
        free_workspace(gpu->former);
    }
}

/* Under the lock. */
static void add_gpu(gpuipc_gpus_t *gpus, gpuipc_gpu_t *gpu, int ordinal)
{
    gpuipc_must(gpus->env, gpus->env->device->describe(ordinal, &gpu->info), "identify a GPU");
    gpu->info.takes_turns &= !gpus->env->settings.assume_mps;
    uint32_t sum = 0;
    for (size_t i = 0; i < sizeof(gpu->info.uuid.bytes); i++) {
        sum = sum * 31 + gpu->info.uuid.bytes[i];
    }
    gpuipc_lock_init(&gpu->lock, GPUIPC_LOCK_SETUP);
    gpu->next = atomic_load(&gpus->first);
    atomic_store(&gpus->first, gpu);
    atomic_store(&gpu->mark, (uint16_t) (sum % (GPUIPC_MARKS - 1) + 1));
}

gpuipc_gpu_t *gpuipc_gpu_of(gpuipc_gpus_t *gpus, const gpuipc_buffer_t *buffer)
{
    if (buffer->ordinal >= GPUIPC_MAX_DEVICES) {
        gpuipc_fatal(&gpus->env->report, "a buffer is on device %d; at most %d are supported",
                     buffer->ordinal, GPUIPC_MAX_DEVICES);
    }
    gpuipc_gpu_t *gpu = &gpus->by_ordinal[buffer->ordinal];
    if (gpu->mark == 0) {
        gpuipc_lock(&gpus->lock);
        if (gpu->mark == 0) {
            add_gpu(gpus, gpu, buffer->ordinal);
        }
        gpuipc_unlock(&gpus->lock);
    }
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
        free_workspace(gpu->former);
        gpu->former = atomic_load(&gpu->workspace);
        if (gpu->former != NULL) {
            if (atomic_load(&gpu->former->users) > 0 || atomic_load(&gpu->former->copies) > 0) {
                gpuipc_workspace_is_lost(gpu->former);
            }
            gpus->context_ended(gpus, buffer->ordinal);
        }
        workspace = create_workspace(gpus, buffer, gpu);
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

int gpuipc_gpus_progress(gpuipc_gpus_t *gpus)
{
    int ended = 0;
    for (gpuipc_gpu_t *gpu = atomic_load(&gpus->first); gpu != NULL; gpu = gpu->next) {
        gpuipc_workspace_t *workspace = atomic_load(&gpu->workspace);
        if (workspace == NULL) {
            continue;
        }
        if (atomic_load_explicit(&workspace->tend_at, memory_order_relaxed) != 0) {
            gpuipc_linger_tend(workspace);
        }
        if (atomic_load_explicit(&workspace->copies, memory_order_relaxed) > 0) {
            ended += gpuipc_workspace_poll(workspace, UINT32_MAX);
        }
    }
    return ended;
}
