/*
 * A libamdhip64.so.5 for NVIDIA GPUs. HIP's own headers for CUDA are inline functions; this gives
 * those that gpuipc, its tests and Open MPI's component call the symbols and numbers of ROCm 5.7.
 */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <hip/hip_runtime_api.h>

#include <cstdint>

/* The inline function has the name already, so the exported one gets it from the assembler. */
#define EXPORT(type, name, parameters)                                                             \
    extern "C" type exported_##name parameters __asm__(#name);                                     \
    type exported_##name parameters

#define PASS(name, parameters, ...)                                                                \
    EXPORT(hipError_t, name, parameters)                                                           \
    {                                                                                              \
        return name(__VA_ARGS__);                                                                  \
    }

/* Lets a test know that pools are CUDA's. */
extern "C" int gpuipc_hip_on_cuda(void)
{
    return 1;
}

static hipDeviceptr_t on_device(const void *address)
{
    return reinterpret_cast<std::uintptr_t>(address);
}

/* The header's would give CUDA's version. */
EXPORT(hipError_t, hipRuntimeGetVersion, (int *version))
{
    *version = HIP_VERSION;
    return hipSuccess;
}

/* ROCm 5 wants the flag 0 where CUDA wants 1. */
EXPORT(hipError_t, hipIpcOpenMemHandle, (void **base, hipIpcMemHandle_t handle, unsigned flags))
{
    return flags == 0 ? hipIpcOpenMemHandle(base, handle, hipIpcMemLazyEnablePeerAccess)
                      : hipErrorInvalidValue;
}

/* The header's needs a current context, which HIP does not ask of a thread. */
EXPORT(hipError_t, hipMemGetAddressRange, (void **base, size_t *size, void *address))
{
    hipPointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                         CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {base, size};
    return hipDrvPointerGetAttributes(2, attributes, values, on_device(address));
}

EXPORT(hipError_t, hipDevicePrimaryCtxGetState, (int device, unsigned *flags, int *active))
{
    hipError_t result = hipInit(0);
    return result == hipSuccess ? hipDevicePrimaryCtxGetState(device, flags, active) : result;
}

EXPORT(const char *, hipGetErrorName, (hipError_t error))
{
    return hipGetErrorName(error);
}

EXPORT(const char *, hipGetErrorString, (hipError_t error))
{
    return hipGetErrorString(error);
}

/* clang-format off */
PASS(hipGetLastError, (void), )
PASS(hipPeekAtLastError, (void), )

PASS(hipGetDeviceCount, (int *count), count)
PASS(hipGetDevice, (int *device), device)
PASS(hipSetDevice, (int device), device)
PASS(hipDeviceReset, (void), )
PASS(hipDeviceSynchronize, (void), )
PASS(hipDeviceGetName, (char *name, int size, int device), name, size, device)
PASS(hipDeviceGetAttribute, (int *value, hipDeviceAttribute_t which, int device), value, which, device)
PASS(hipDeviceGetUuid, (hipUUID *uuid, int device), uuid, device)
PASS(hipDeviceGetPCIBusId, (char *text, int size, int device), text, size, device)
PASS(hipDeviceGetByPCIBusId, (int *device, const char *text), device, text)
PASS(hipDeviceCanAccessPeer, (int *can, int device, int peer), can, device, peer)
PASS(hipDeviceGetStreamPriorityRange, (int *least, int *greatest), least, greatest)

PASS(hipMalloc, (void **address, size_t size), address, size)
PASS(hipFree, (void *address), address)
PASS(hipMallocManaged, (void **address, size_t size, unsigned flags), address, size, flags)
PASS(hipMallocAsync, (void **address, size_t size, hipStream_t stream), address, size, stream)
PASS(hipFreeAsync, (void *address, hipStream_t stream), address, stream)
PASS(hipDeviceGetDefaultMemPool, (hipMemPool_t *pool, int device), pool, device)
PASS(hipDeviceGetMemPool, (hipMemPool_t *pool, int device), pool, device)
PASS(hipMemPoolTrimTo, (hipMemPool_t pool, size_t keep), pool, keep)
PASS(hipMemPoolGetAttribute, (hipMemPool_t pool, hipMemPoolAttr which, void *value), pool, which, value)
PASS(hipMemGetInfo, (size_t *free, size_t *total), free, total)
PASS(hipHostMalloc, (void **address, size_t size, unsigned flags), address, size, flags)
PASS(hipHostFree, (void *address), address)
PASS(hipHostRegister, (void *address, size_t size, unsigned flags), address, size, flags)
PASS(hipHostUnregister, (void *address), address)

PASS(hipPointerGetAttributes, (hipPointerAttribute_t *values, const void *address), values, address)
PASS(hipPointerGetAttribute, (void *value, hipPointer_attribute which, void *address),
     value, which, on_device(address))
PASS(hipDrvPointerGetAttributes, (unsigned count, hipPointer_attribute *which, void **values, void *address),
     count, which, values, on_device(address))
PASS(hipMemGetAccess, (unsigned long long *rights, const hipMemLocation *location, void *address),
     rights, location, on_device(address))

PASS(hipIpcGetMemHandle, (hipIpcMemHandle_t *handle, void *address), handle, address)
PASS(hipIpcCloseMemHandle, (void *base), base)

PASS(hipMemcpy, (void *to, const void *from, size_t size, hipMemcpyKind kind), to, from, size, kind)
PASS(hipMemcpyAsync, (void *to, const void *from, size_t size, hipMemcpyKind kind, hipStream_t stream),
     to, from, size, kind, stream)
PASS(hipMemset, (void *to, int value, size_t size), to, value, size)

PASS(hipStreamCreate, (hipStream_t *stream), stream)
PASS(hipStreamCreateWithPriority, (hipStream_t *stream, unsigned flags, int priority), stream, flags, priority)
PASS(hipStreamDestroy, (hipStream_t stream), stream)
PASS(hipStreamQuery, (hipStream_t stream), stream)
PASS(hipStreamSynchronize, (hipStream_t stream), stream)
PASS(hipEventCreateWithFlags, (hipEvent_t *event, unsigned flags), event, flags)
PASS(hipEventDestroy, (hipEvent_t event), event)
PASS(hipEventQuery, (hipEvent_t event), event)
PASS(hipEventRecord, (hipEvent_t event, hipStream_t stream), event, stream)

PASS(hipModuleUnload, (hipModule_t module), module)
PASS(hipModuleGetFunction, (hipFunction_t *function, hipModule_t module, const char *name), function, module, name)
PASS(hipModuleLaunchKernel, (hipFunction_t function, unsigned x, unsigned y, unsigned z, unsigned width,
                             unsigned height, unsigned depth, unsigned shared, hipStream_t stream,
                             void **arguments, void **extra),
     function, x, y, z, width, height, depth, shared, stream, arguments, extra)
/* clang-format on */

/* The headers have nothing on links. */
EXPORT(hipError_t, hipExtGetLinkTypeAndHopCount, (int, int, uint32_t *, uint32_t *))
{
    return hipErrorNotSupported;
}

/* Every image is AMD's code, so this is a card for which there is none. */
EXPORT(hipError_t, hipModuleLoadData, (hipModule_t *, const void *))
{
    return hipErrorNoBinaryForGpu;
}

/* The headers have the next two for nvcc only, and the last not at all. */

EXPORT(hipError_t, hipStreamIsCapturing, (hipStream_t stream, cudaStreamCaptureStatus *status))
{
    return hipCUDAErrorTohipError(cudaStreamIsCapturing(stream, status));
}

EXPORT(hipError_t, hipThreadExchangeStreamCaptureMode, (cudaStreamCaptureMode *mode))
{
    return hipCUDAErrorTohipError(cudaThreadExchangeStreamCaptureMode(mode));
}

EXPORT(hipError_t, hipPointerSetAttribute,
       (const void *value, hipPointer_attribute which, void *address))
{
    return hipCUResultTohipError(cuPointerSetAttribute(value, which, on_device(address)));
}
