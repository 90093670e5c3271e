#include "gpu/workspace.h"

#include "util/size.h"

#define SMALLEST_ALLOCATION (2 * GPUIPC_MIB)
#define BYTES_PER_THREAD_BLOCK (32 * GPUIPC_KIB)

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

bool gpuipc_workspace_allocate(const gpuipc_workspace_t *workspace, uint64_t size,
                               gpuipc_buffer_t *buffer)
{
    const gpuipc_env_t *env = workspace->env;
    void *memory = NULL;
    gpuipc_scope_t scope;
    gpuipc_workspace_enter(workspace, &scope);
    gpuipc_status_t status = GPUIPC_OK;
    while ((status = env->device->allocate(size, &memory)) == GPUIPC_NO_MEMORY &&
           size > SMALLEST_ALLOCATION) {
        size = gpuipc_round_up(size / 2, SMALLEST_ALLOCATION);
    }
    gpuipc_leave(env, &scope);
    if (status == GPUIPC_OK) {
        gpuipc_query(env, memory, buffer);
        buffer->base = memory;
        buffer->size = size;
    }
    return status == GPUIPC_OK;
}

static bool give_up_kernels(gpuipc_workspace_t *workspace)
{
    atomic_store(&workspace->kernels_state, GPUIPC_KERNELS_UNUSABLE);
    gpuipc_log(&workspace->env->report, GPUIPC_LOG_DECISION, "copies go one by one: %s",
               gpuipc_error());
    return false;
}

/* A driver may put off part of the loading until a kernel's first launch, which has no work here.
 */
static bool load_kernels(gpuipc_workspace_t *workspace)
{
    static uint64_t zeroes[GPUIPC_MOST_ARGUMENT_BYTES / sizeof(uint64_t)];
    const gpuipc_device_t *device = workspace->env->device;
    gpuipc_expect_slow_call("the loading of kernels");
    gpuipc_status_t status = device->kernels_load(&workspace->kernels);
    for (gpuipc_kernel_t kernel = 0; kernel < GPUIPC_KERNEL_COUNT && status == GPUIPC_OK;
         kernel++) {
        status = device->launch(&workspace->kernels, kernel, (gpuipc_grid_t){1, 1}, zeroes,
                                workspace->sync_stream);
    }
    return status == GPUIPC_OK;
}

void gpuipc_kernels_load_once(gpuipc_workspace_t *workspace)
{
    gpuipc_kernels_state_t state = GPUIPC_KERNELS_UNTRIED;
    if (atomic_compare_exchange_strong(&workspace->kernels_state, &state, GPUIPC_KERNELS_LOADING) &&
        (load_kernels(workspace) || give_up_kernels(workspace))) {
        atomic_store(&workspace->kernels_state, GPUIPC_KERNELS_USABLE);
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

bool gpuipc_kernels_copy(gpuipc_workspace_t *workspace, gpuipc_batch_t *batch,
                         uint32_t most_thread_blocks, void *stream)
{
    if (batch->count < 2) {
        return false;
    }
    uint64_t longest = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        longest = gpuipc_max(longest, batch->entries[i].size);
    }
    batch->width = (uint32_t) gpuipc_min(gpuipc_round_up(longest, BYTES_PER_THREAD_BLOCK) /
                                             BYTES_PER_THREAD_BLOCK,
                                         most_thread_blocks / batch->count);
    return gpuipc_kernels_launch(workspace, GPUIPC_KERNEL_COPY_MANY, gpuipc_batch_grid(batch),
                                 batch, stream);
}

/*
 * Within a device a plain copy is a kernel too. Between two it runs on a copy engine, however full
 * the card is. A kernel would also move managed pages, and cannot see into another context.
 */
bool gpuipc_workspace_kernel_reaches(const gpuipc_workspace_t *workspace,
                                     const gpuipc_buffer_t *buffer,
                                     const gpuipc_device_info_t *other, bool is_block)
{
    return (is_block || workspace->env->settings.batch_between_devices ||
            gpuipc_is_same_device(&workspace->info, other)) &&
           (buffer->kind == GPUIPC_MEMORY_POOL || buffer->kind == GPUIPC_MEMORY_VIRTUAL ||
            (buffer->kind == GPUIPC_MEMORY_PLAIN && buffer->context == workspace->context.handle));
}
