/* The calls that free device memory. gpuipc and UCX patch these entry points in memory, so
 * they begin as the driver's do, and nothing in the emulator calls them. */
#include "cuda/entry.h"
#include "cuda/patchable.h"

#include "core/memory.h"
#include "core/pool.h"

PATCHABLE(cuMemFree_v2, CUdeviceptr dptr)
{
    ENTER_AS("cuMemFree", UNSAFE_IN_CAPTURE);
    if (!dptr) {
        return CUDA_SUCCESS;
    }
    struct emu_buffer *buffer = emu_buffer_at(dptr);
    REQUIRE_VALID(buffer && buffer->base == dptr);
    if (buffer->memory == EMU_POOLED) {
        return result_of(emu_pool_free(buffer, NULL));
    }
    REQUIRE_VALID(buffer->memory == EMU_DEVICE || buffer->memory == EMU_MANAGED);
    return result_of(emu_memory_free(buffer));
}

PATCHABLE(cuMemFreeAsync, CUdeviceptr dptr, CUstream hStream)
{
    ENTER_AS("cuMemFreeAsync", NEEDS_CONTEXT);
    TRY(call_admit_work(&call, hStream));
    if (!dptr) {
        return CUDA_SUCCESS;
    }
    struct emu_buffer *buffer = emu_buffer_starting(EMU_POOLED, dptr);
    if (buffer) {
        return result_of(emu_pool_free(buffer, call.stream));
    }
    buffer = emu_buffer_starting(EMU_DEVICE, dptr);
    REQUIRE_VALID(buffer);
    return result_of(emu_memory_free(buffer));
}

PATCHABLE(cuCtxDestroy_v2, CUcontext ctx)
{
    ENTER_AS("cuCtxDestroy", NEEDS_DRIVER);
    struct emu_context *context = emu_context_find((uintptr_t) ctx);
    REQUIRE_VALID(ctx);
    REQUIRE(context && context->active && !context->primary, CUDA_ERROR_INVALID_CONTEXT);
    emu_context_destroy(context);
    if (call.context == context) {
        emu_context_pop();
    }
    return CUDA_SUCCESS;
}

PATCHABLE(cuDevicePrimaryCtxReset_v2, CUdevice dev)
{
    ENTER_AS("cuDevicePrimaryCtxReset", NEEDS_DRIVER);
    REQUIRE_DEVICE(dev);
    emu_context_destroy(emu_primary(dev));
    return CUDA_SUCCESS;
}

PATCHABLE(cuDevicePrimaryCtxRelease_v2, CUdevice dev)
{
    ENTER_AS("cuDevicePrimaryCtxRelease", NEEDS_DRIVER);
    REQUIRE_DEVICE(dev);
    return result_of(emu_primary_release(dev));
}
