/*
 * The HIP runtime's functions, found at run time, and what depends on its version. Filled once by
 * gpuipc_hip_runtime_load. The loaded runtime may be older or newer than the headers.
 */
#ifndef GPUIPC_DEVICE_HIP_RUNTIME_H
#define GPUIPC_DEVICE_HIP_RUNTIME_H

#include "device/device.h"

#include <hip/hip_runtime_api.h>

#define GPUIPC_HIP_FUNCTIONS(X)                                                                    \
    X(hipDeviceCanAccessPeer)                                                                      \
    X(hipDeviceGetByPCIBusId)                                                                      \
    X(hipDeviceGetMemPool)                                                                         \
    X(hipDeviceGetName)                                                                            \
    X(hipDeviceGetPCIBusId)                                                                        \
    X(hipDeviceGetStreamPriorityRange)                                                             \
    X(hipDeviceGetUuid)                                                                            \
    X(hipDeviceReset)                                                                              \
    X(hipDrvPointerGetAttributes)                                                                  \
    X(hipEventCreateWithFlags)                                                                     \
    X(hipEventDestroy)                                                                             \
    X(hipEventQuery)                                                                               \
    X(hipEventRecord)                                                                              \
    X(hipExtGetLinkTypeAndHopCount)                                                                \
    X(hipFree)                                                                                     \
    X(hipFreeAsync)                                                                                \
    X(hipGetDevice)                                                                                \
    X(hipGetDeviceCount)                                                                           \
    X(hipGetErrorName)                                                                             \
    X(hipGetLastError)                                                                             \
    X(hipHostFree)                                                                                 \
    X(hipHostMalloc)                                                                               \
    X(hipHostRegister)                                                                             \
    X(hipHostUnregister)                                                                           \
    X(hipIpcCloseMemHandle)                                                                        \
    X(hipIpcGetMemHandle)                                                                          \
    X(hipIpcOpenMemHandle)                                                                         \
    X(hipMalloc)                                                                                   \
    X(hipMemGetAccess)                                                                             \
    X(hipMemGetAddressRange)                                                                       \
    X(hipMemPoolGetAttribute)                                                                      \
    X(hipMemcpyAsync)                                                                              \
    X(hipModuleGetFunction)                                                                        \
    X(hipModuleLaunchKernel)                                                                       \
    X(hipModuleLoadData)                                                                           \
    X(hipModuleUnload)                                                                             \
    X(hipPeekAtLastError)                                                                          \
    X(hipPointerGetAttributes)                                                                     \
    X(hipRuntimeGetVersion)                                                                        \
    X(hipSetDevice)                                                                                \
    X(hipStreamCreateWithPriority)                                                                 \
    X(hipStreamDestroy)                                                                            \
    X(hipStreamIsCapturing)                                                                        \
    X(hipStreamQuery)                                                                              \
    X(hipStreamSynchronize)                                                                        \
    X(hipThreadExchangeStreamCaptureMode)

/* As hipRuntimeGetVersion counts. */
#define GPUIPC_HIP_VERSION(major, minor) (10000000 * (major) + 100000 * (minor))

/* The constants that ROCm 6 renumbered. */
#define GPUIPC_HIP_DEVICE_MEMORY(version) ((version) < GPUIPC_HIP_VERSION(6, 0) ? 1 : 2)
#define GPUIPC_HIP_MANAGED_MEMORY(version) ((version) < GPUIPC_HIP_VERSION(6, 0) ? 4 : 3)
#define GPUIPC_HIP_LAZY_PEER_ACCESS(version) ((version) < GPUIPC_HIP_VERSION(6, 0) ? 0U : 1U)

#define GPUIPC_HIP_MEMBER(name) __typeof__(name) *(name);
typedef struct {
    void *library;
    /* 0 until gpuipc_hip_start. */
    _Atomic int version;
    /* Of the HSA runtime beneath. NULL if HIP does not bring one. */
    int (*hsa_system_get_info)(int attribute, void *value);
    GPUIPC_HIP_FUNCTIONS(GPUIPC_HIP_MEMBER)
} gpuipc_hip_runtime_t;
#undef GPUIPC_HIP_MEMBER

extern gpuipc_hip_runtime_t gpuipc_hip;

bool gpuipc_hip_runtime_load(void);
/* Any call of HIP's starts it, so the others come after this one. Sets the error on failure. */
bool gpuipc_hip_start(void);

/* Returns `result`, having taken it back from where the program's hipGetLastError would find it. */
hipError_t gpuipc_hip_quiet(hipError_t result);
/* The same, but translates the result, and sets the error if it is a failure. */
gpuipc_status_t gpuipc_hip_status(const char *function, hipError_t result);

#define GPUIPC_HIP_TRY(name, ...) gpuipc_hip_quiet(gpuipc_hip.name(__VA_ARGS__))
#define GPUIPC_HIP(name, ...) gpuipc_hip_status(#name, gpuipc_hip.name(__VA_ARGS__))

/* hip_runtime.c: operations of device.h. */
bool gpuipc_hip_has_started(void);
size_t gpuipc_hip_free_entries(gpuipc_free_entry_t *entries);

/* hip_memory.c: operations of device.h. */
gpuipc_status_t gpuipc_hip_query(const void *address, gpuipc_buffer_t *buffer);
gpuipc_status_t gpuipc_hip_identify(const void *address, uint64_t *id);
gpuipc_status_t gpuipc_hip_allocate_pinned(size_t size, void **address);
void gpuipc_hip_deallocate_pinned(void *address);
gpuipc_status_t gpuipc_hip_export(const gpuipc_buffer_t *buffer, gpuipc_export_t *exported);

/* hip_kernels.c: operations of device.h. */
gpuipc_status_t gpuipc_hip_kernels_load(gpuipc_kernels_t *kernels);
void gpuipc_hip_kernels_unload(const gpuipc_kernels_t *kernels);
gpuipc_status_t gpuipc_hip_launch(const gpuipc_kernels_t *kernels, gpuipc_kernel_t kernel,
                                  gpuipc_grid_t grid, void *argument, void *stream);

/* HIP has devices where CUDA has contexts. */
static inline void *gpuipc_hip_context_of(int ordinal)
{
    return (void *) (intptr_t) (ordinal + 1);
}

static inline int gpuipc_hip_ordinal_of(const void *context)
{
    return (int) (intptr_t) context - 1;
}

#endif
