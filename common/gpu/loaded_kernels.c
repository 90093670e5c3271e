#include "gpu/loaded_kernels.h"

#include "util/lock.h"

static bool give_up(const gpuipc_env_t *env, gpuipc_loaded_kernels_t *loaded)
{
    atomic_store(&loaded->state, GPUIPC_KERNELS_UNUSABLE);
    gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "copies go one by one: %s", gpuipc_error());
    return false;
}

void gpuipc_kernels_load_once(const gpuipc_env_t *env, gpuipc_loaded_kernels_t *loaded)
{
    gpuipc_kernels_state_t state = GPUIPC_KERNELS_UNTRIED;
    if (atomic_compare_exchange_strong(&loaded->state, &state, GPUIPC_KERNELS_LOADING)) {
        gpuipc_expect_slow_call("the loading of kernels");
        if (env->device->kernels_load(&loaded->kernels) == GPUIPC_OK || give_up(env, loaded)) {
            atomic_store(&loaded->state, GPUIPC_KERNELS_USABLE);
        }
    }
}

bool gpuipc_kernels_launch(const gpuipc_env_t *env, gpuipc_loaded_kernels_t *loaded,
                           gpuipc_kernel_t kernel, gpuipc_grid_t grid, void *argument, void *stream)
{
    return atomic_load(&loaded->state) == GPUIPC_KERNELS_USABLE &&
           (env->device->launch(&loaded->kernels, kernel, grid, argument, stream) == GPUIPC_OK ||
            give_up(env, loaded));
}
