/* The kernels on NVIDIA. The driver compiles their PTX for the card at hand. */
#include "device/cuda_driver.h"
#include "kernels/images.h"

#define CU GPUIPC_CU

gpuipc_status_t gpuipc_cuda_kernels_load(gpuipc_kernels_t *kernels)
{
    CUmodule module = NULL;
    gpuipc_status_t status = CU(cuModuleLoadData, &module, gpuipc_cuda_image);
    if (status != GPUIPC_OK) {
        return status;
    }
    gpuipc_kernels_t loaded = {.module = module};
    for (gpuipc_kernel_t kernel = 0; kernel < GPUIPC_KERNEL_COUNT; kernel++) {
        CUfunction function = NULL;
        status = CU(cuModuleGetFunction, &function, module, gpuipc_kernel_name(kernel));
        if (status != GPUIPC_OK) {
            gpuipc_cuda_kernels_unload(&loaded);
            return status;
        }
        loaded.functions[kernel] = function;
    }
    *kernels = loaded;
    return GPUIPC_OK;
}

void gpuipc_cuda_kernels_unload(const gpuipc_kernels_t *kernels)
{
    (void) gpuipc_cuda.cuModuleUnload(kernels->module);
}

gpuipc_status_t gpuipc_cuda_launch(const gpuipc_kernels_t *kernels, gpuipc_kernel_t kernel,
                                   gpuipc_grid_t grid, void *argument, void *stream)
{
    return CU(cuLaunchKernel, kernels->functions[kernel], grid.x, grid.y, 1, GPUIPC_KERNEL_THREADS,
              1, 1, 0, stream, &argument, NULL);
}
