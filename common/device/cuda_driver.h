/* The CUDA driver's functions, found at run time. Filled once by gpuipc_cuda_driver_load. */
#ifndef GPUIPC_DEVICE_CUDA_DRIVER_H
#define GPUIPC_DEVICE_CUDA_DRIVER_H

#include "device/device.h"

#include <cuda.h>

/* cuda.h turns many of these names into versioned ones, here and at each call alike. */
#define GPUIPC_CUDA_FUNCTIONS(X)                                                                   \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxGetStreamPriorityRange)                                                                 \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxPushCurrent)                                                                            \
    X(cuDeviceCanAccessPeer)                                                                       \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetPCIBusId)                                                                         \
    X(cuDeviceGetUuid_v2)                                                                          \
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDriverGetVersion)                                                                          \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy)                                                                              \
    X(cuEventQuery)                                                                                \
    X(cuEventRecord)                                                                               \
    X(cuGetErrorName)                                                                              \
    X(cuInit)                                                                                      \
    X(cuIpcCloseMemHandle)                                                                         \
    X(cuIpcGetMemHandle)                                                                           \
    X(cuIpcOpenMemHandle)                                                                          \
    X(cuLaunchKernel)                                                                              \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemFreeHost)                                                                               \
    X(cuMemGetAccess)                                                                              \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemHostRegister)                                                                           \
    X(cuMemHostUnregister)                                                                         \
    X(cuMemPoolGetAccess)                                                                          \
    X(cuMemcpy2DAsync)                                                                             \
    X(cuMemcpyAsync)                                                                               \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleUnload)                                                                              \
    X(cuPointerGetAttribute)                                                                       \
    X(cuPointerGetAttributes)                                                                      \
    X(cuPointerSetAttribute)                                                                       \
    X(cuStreamCreateWithPriority)                                                                  \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamQuery)                                                                               \
    X(cuStreamSynchronize)                                                                         \
    X(cuThreadExchangeStreamCaptureMode)

#define GPUIPC_CUDA_MEMBER(name) __typeof__(name) *(name);
typedef struct {
    void *library;
    GPUIPC_CUDA_FUNCTIONS(GPUIPC_CUDA_MEMBER)
} gpuipc_cuda_driver_t;
#undef GPUIPC_CUDA_MEMBER

extern gpuipc_cuda_driver_t gpuipc_cuda;

bool gpuipc_cuda_driver_load(void);

/* Translates a result, and sets the error if it is a failure. */
gpuipc_status_t gpuipc_cuda_status(const char *function, CUresult result);

#define GPUIPC_CU(name, ...) gpuipc_cuda_status(#name, gpuipc_cuda.name(__VA_ARGS__))

size_t gpuipc_cuda_free_entries(gpuipc_free_entry_t *entries);
gpuipc_status_t gpuipc_cuda_kernels_load(gpuipc_kernels_t *kernels);
void gpuipc_cuda_kernels_unload(const gpuipc_kernels_t *kernels);
gpuipc_status_t gpuipc_cuda_launch(const gpuipc_kernels_t *kernels, gpuipc_kernel_t kernel,
                                   gpuipc_grid_t grid, void *argument, void *stream);
gpuipc_fabric_t gpuipc_nvml_fabric(const gpuipc_uuid_t *local, const gpuipc_uuid_t *remote);

#endif
