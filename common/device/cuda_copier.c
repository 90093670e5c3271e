/* The kernels of copy_kernel.cu on NVIDIA. The driver compiles their PTX for the card at hand. */
#include "device/cuda_driver.h"

#include <stddef.h>

#define CU GPUIPC_CU

static const char ptx[] =
#include "device/copy_kernel_ptx.inc"
    ;

gpuipc_status_t gpuipc_cuda_copier_load(gpuipc_copier_t *copier)
{
    CUmodule module = NULL;
    CUfunction function = NULL;
    CUfunction pieces = NULL;
    gpuipc_status_t status = CU(cuModuleLoadData, &module, ptx);
    if (status != GPUIPC_OK) {
        return status;
    }
    status = CU(cuModuleGetFunction, &function, module, GPUIPC_KERNEL_NAME);
    if (status == GPUIPC_OK) {
        status = CU(cuModuleGetFunction, &pieces, module, GPUIPC_PIECES_KERNEL_NAME);
    }
    if (status != GPUIPC_OK) {
        (void) gpuipc_cuda.cuModuleUnload(module);
        return status;
    }
    *copier = (gpuipc_copier_t){.module = module, .function = function, .pieces_function = pieces};
    return GPUIPC_OK;
}

void gpuipc_cuda_copier_unload(const gpuipc_copier_t *copier)
{
    (void) gpuipc_cuda.cuModuleUnload(copier->module);
}

gpuipc_status_t gpuipc_cuda_copy_many(const gpuipc_copier_t *copier, gpuipc_batch_t *batch,
                                      void *stream)
{
    void *arguments[] = {batch};
    return CU(cuLaunchKernel, copier->function, batch->width, batch->count, 1,
              GPUIPC_KERNEL_THREADS, 1, 1, 0, stream, arguments, NULL);
}

gpuipc_status_t gpuipc_cuda_copy_pieces(const gpuipc_copier_t *copier, gpuipc_pieces_t *job,
                                        void *stream)
{
    void *arguments[] = {job};
    return CU(cuLaunchKernel, copier->pieces_function, gpuipc_pieces_grid(job), 1, 1,
              GPUIPC_KERNEL_THREADS, 1, 1, 0, stream, arguments, NULL);
}
