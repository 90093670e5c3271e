/* The kernels on AMD. The load fails on a card that the bundle lacks code for. */
#include "device/hip_runtime.h"
#include "kernels/images.h"
#include "util/report.h"

#define HIP GPUIPC_HIP

gpuipc_status_t gpuipc_hip_kernels_load(gpuipc_kernels_t *kernels)
{
    /* ROCm 5 does not refuse a bundle without code for the card, but goes on with an empty one. */
    if (gpuipc_hip.version < GPUIPC_HIP_VERSION(6, 0)) {
        gpuipc_error_set("the copy kernel needs ROCm 6");
        return GPUIPC_FAILED;
    }
    hipModule_t module = NULL;
    gpuipc_status_t status = HIP(hipModuleLoadData, &module, gpuipc_hip_image);
    if (status != GPUIPC_OK) {
        return status;
    }
    gpuipc_kernels_t loaded = {.module = module};
    for (gpuipc_kernel_t kernel = 0; kernel < GPUIPC_KERNEL_COUNT; kernel++) {
        hipFunction_t function = NULL;
        status = HIP(hipModuleGetFunction, &function, module, gpuipc_kernel_name(kernel));
        if (status != GPUIPC_OK) {
            gpuipc_hip_kernels_unload(&loaded);
            return status;
        }
        loaded.functions[kernel] = function;
    }
    *kernels = loaded;
    return GPUIPC_OK;
}

void gpuipc_hip_kernels_unload(const gpuipc_kernels_t *kernels)
{
    (void) GPUIPC_HIP_TRY(hipModuleUnload, kernels->module);
}

gpuipc_status_t gpuipc_hip_launch(const gpuipc_kernels_t *kernels, gpuipc_kernel_t kernel,
                                  gpuipc_grid_t grid, void *argument, void *stream)
{
    return HIP(hipModuleLaunchKernel, kernels->functions[kernel], grid.x, grid.y, 1,
               GPUIPC_KERNEL_THREADS, 1, 1, 0, stream, &argument, NULL);
}
