#include "gpu/workspace.h"

#include "gpu/placement.h"

gpuipc_workspace_t *gpuipc_workspace_create(const gpuipc_env_t *env, const gpuipc_buffer_t *buffer,
                                            const gpuipc_device_info_t *info, uint32_t stream_count)
{
    const gpuipc_device_t *device = env->device;
    gpuipc_workspace_t *workspace =
        gpuipc_must_allocate(env, sizeof(*workspace) + stream_count * sizeof(gpuipc_copy_stream_t));
    *workspace = (gpuipc_workspace_t){.env = env,
                                      .ordinal = buffer->ordinal,
                                      .info = *info,
                                      .sync_lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_SYNC_COPY),
                                      .streams_lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_STREAMS),
                                      .stream_count = stream_count};
    gpuipc_context_t *context = &workspace->context;
    gpuipc_scope_t scope;
    gpuipc_must(env, device->find_context(buffer, &context->handle), "find a buffer's context");
    gpuipc_enter(env, context->handle, &scope);
    gpuipc_must(env, gpuipc_allocate_pinned_near(env, info, GPUIPC_COPY_IN_ROOM, &context->probe),
                "allocate pinned memory");
    workspace->bounce = context->probe;
    gpuipc_must(env, device->identify(context->probe, &context->id), "identify pinned memory");
    gpuipc_must(env, device->stream_create(&workspace->sync_stream), "create a stream");
    for (uint32_t i = 0; i < stream_count; i++) {
        gpuipc_copy_stream_create(env, &workspace->streams[i], &workspace->kernels);
    }
    gpuipc_leave(env, &scope);
    gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "working in context %p on device %d%s",
               context->handle, buffer->ordinal, info->takes_turns ? "" : ", without taking turns");
    return workspace;
}

void gpuipc_workspace_destroy(gpuipc_workspace_t *workspace)
{
    const gpuipc_device_t *device = workspace->env->device;
    gpuipc_scope_t scope;
    if (gpuipc_context_enter_if_alive(device, &workspace->context, &scope)) {
        for (uint32_t i = 0; i < workspace->stream_count; i++) {
            gpuipc_copy_stream_destroy(workspace->env, &workspace->streams[i]);
        }
        device->stream_destroy(workspace->sync_stream);
        if (workspace->kernels.kernels.module != NULL) {
            device->kernels_unload(&workspace->kernels.kernels);
        }
        device->deallocate_pinned(workspace->bounce);
        (void) device->leave(&scope);
    }
    free(workspace);
}

_Noreturn void gpuipc_workspace_is_lost(const gpuipc_workspace_t *workspace)
{
    gpuipc_fatal(&workspace->env->report,
                 "a context on device %d was destroyed or reset while a message was under way on "
                 "that device; complete the requests first",
                 workspace->ordinal);
}

void gpuipc_workspace_enter(const gpuipc_workspace_t *workspace, gpuipc_scope_t *scope)
{
    if (!gpuipc_context_is_alive(workspace->env->device, &workspace->context)) {
        gpuipc_workspace_is_lost(workspace);
    }
    gpuipc_enter(workspace->env, workspace->context.handle, scope);
}

gpuipc_status_t gpuipc_workspace_submit(gpuipc_workspace_t *workspace, uint32_t stream,
                                        gpuipc_op_t *op, const gpuipc_copy_t *copy)
{
    const gpuipc_env_t *env = workspace->env;
    gpuipc_scope_t scope;
    gpuipc_workspace_enter(workspace, &scope);
    gpuipc_lock(&workspace->streams_lock);
    gpuipc_status_t status = gpuipc_copy_stream_submit(env, &workspace->streams[stream], op, copy);
    bool wants_kernels = gpuipc_copy_stream_wants_kernels(&workspace->streams[stream]);
    atomic_fetch_add(&workspace->copies, status == GPUIPC_OK);
    gpuipc_unlock(&workspace->streams_lock);
    if (wants_kernels) {
        gpuipc_kernels_load_once(env, &workspace->kernels);
    }
    gpuipc_leave(env, &scope);
    return status;
}

int gpuipc_workspace_poll(gpuipc_workspace_t *workspace, uint32_t streams)
{
    if (atomic_load_explicit(&workspace->copies, memory_order_relaxed) == 0 ||
        !gpuipc_try_lock(&workspace->streams_lock)) {
        return 0;
    }
    gpuipc_fifo_t ended = {0};
    for (uint32_t i = 0; i < workspace->stream_count; i++) {
        gpuipc_copy_stream_t *stream = &workspace->streams[i];
        if ((streams >> i & 1) != 0 && gpuipc_copy_stream_is_busy(stream)) {
            gpuipc_scope_t scope;
            gpuipc_workspace_enter(workspace, &scope);
            gpuipc_fifo_append(&ended, gpuipc_copy_stream_poll(workspace->env, stream));
            gpuipc_leave(workspace->env, &scope);
        }
    }
    gpuipc_unlock(&workspace->streams_lock);
    int count = 0;
    for (gpuipc_op_t *op = NULL; (op = GPUIPC_FIFO_POP(&ended, gpuipc_op_t, item)) != NULL;
         count++) {
        atomic_fetch_sub(&workspace->copies, 1);
        op->ended(op);
    }
    return count;
}

/*
 * Within a device a plain copy is a kernel too. Between two it runs on a copy engine, however full
 * the card is. A kernel would also move managed pages, and cannot see into another context.
 */
bool gpuipc_workspace_kernel_reaches(const gpuipc_workspace_t *workspace,
                                     const gpuipc_buffer_t *buffer,
                                     const gpuipc_device_info_t *other)
{
    return (workspace->env->settings.batch_between_devices ||
            gpuipc_is_same_device(&workspace->info, other)) &&
           (buffer->kind == GPUIPC_MEMORY_POOL || buffer->kind == GPUIPC_MEMORY_VIRTUAL ||
            (buffer->kind == GPUIPC_MEMORY_PLAIN && buffer->context == workspace->context.handle));
}
