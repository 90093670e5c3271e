/* The kernels of copy_kernel.cu on AMD. The load fails on a card that the bundle lacks code for. */
#include "device/hip_runtime.h"
#include "util/report.h"

#define HIP GPUIPC_HIP

static _Alignas(4096) const unsigned char bundle[] = {
#include "device/copy_kernel_amd.inc"
};

gpuipc_status_t gpuipc_hip_copier_load(gpuipc_copier_t *copier)
{
    /* ROCm 5 does not refuse a bundle without code for the card, but goes on with an empty one. */
    if (gpuipc_hip.version < GPUIPC_HIP_VERSION(6, 0)) {
        gpuipc_error_set("the copy kernel needs ROCm 6");
        return GPUIPC_FAILED;
    }
    hipModule_t module = NULL;
    hipFunction_t function = NULL;
    hipFunction_t pieces = NULL;
    gpuipc_status_t status = HIP(hipModuleLoadData, &module, bundle);
    if (status == GPUIPC_OK) {
        status = HIP(hipModuleGetFunction, &function, module, GPUIPC_KERNEL_NAME);
    }
    if (status == GPUIPC_OK) {
        status = HIP(hipModuleGetFunction, &pieces, module, GPUIPC_PIECES_KERNEL_NAME);
    }
    if (status == GPUIPC_OK) {
        *copier =
            (gpuipc_copier_t){.module = module, .function = function, .pieces_function = pieces};
    } else if (module != NULL) {
        (void) GPUIPC_HIP_TRY(hipModuleUnload, module);
    }
    return status;
}

void gpuipc_hip_copier_unload(const gpuipc_copier_t *copier)
{
    (void) GPUIPC_HIP_TRY(hipModuleUnload, copier->module);
}

gpuipc_status_t gpuipc_hip_copy_many(const gpuipc_copier_t *copier, gpuipc_batch_t *batch,
                                     void *stream)
{
    void *arguments[] = {batch};
    return HIP(hipModuleLaunchKernel, copier->function, batch->width, batch->count, 1,
               GPUIPC_KERNEL_THREADS, 1, 1, 0, stream, arguments, NULL);
}

gpuipc_status_t gpuipc_hip_copy_pieces(const gpuipc_copier_t *copier, gpuipc_pieces_t *job,
                                       void *stream)
{
    void *arguments[] = {job};
    return HIP(hipModuleLaunchKernel, copier->pieces_function, gpuipc_pieces_grid(job), 1, 1,
               GPUIPC_KERNEL_THREADS, 1, 1, 0, stream, arguments, NULL);
}
