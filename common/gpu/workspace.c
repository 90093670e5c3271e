#include "gpu/workspace.h"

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

static bool give_up_kernels(gpuipc_workspace_t *workspace)
{
    atomic_store(&workspace->kernels_state, GPUIPC_KERNELS_UNUSABLE);
    gpuipc_log(&workspace->env->report, GPUIPC_LOG_DECISION, "copies go one by one: %s",
               gpuipc_error());
    return false;
}

void gpuipc_kernels_load_once(gpuipc_workspace_t *workspace)
{
    gpuipc_kernels_state_t state = GPUIPC_KERNELS_UNTRIED;
    if (atomic_compare_exchange_strong(&workspace->kernels_state, &state, GPUIPC_KERNELS_LOADING)) {
        gpuipc_expect_slow_call("the loading of kernels");
        if (workspace->env->device->kernels_load(&workspace->kernels) == GPUIPC_OK ||
            give_up_kernels(workspace)) {
            atomic_store(&workspace->kernels_state, GPUIPC_KERNELS_USABLE);
        }
    }
}

bool gpuipc_kernels_launch(gpuipc_workspace_t *workspace, gpuipc_kernel_t kernel,
                           gpuipc_grid_t grid, void *argument, void *stream)
{
    return atomic_load(&workspace->kernels_state) == GPUIPC_KERNELS_USABLE &&
           (workspace->env->device->launch(&workspace->kernels, kernel, grid, argument, stream) ==
                GPUIPC_OK ||
            give_up_kernels(workspace));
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
