/* Device, managed, pinned and pool memory, and copies. The frees are in frees.c. */
#include "hip/entry.h"

#include "core/config.h"
#include "core/copy.h"
#include "core/memory.h"
#include "core/pool.h"

static hipError_t allocate(struct emu_context *owner, enum emu_memory memory, size_t size,
                           void **pointer)
{
    uintptr_t address = 0;
    REQUIRE_VALID(pointer);
    if (size) {
        TRY(result_of(emu_memory_allocate(owner, memory, size, 0, &address)));
    }
    *pointer = emu_pointer(address);
    return hipSuccess;
}

hipError_t hipMalloc(void **ptr, size_t size)
{
    ENTER(NEEDS_DEVICE | UNSAFE_IN_CAPTURE);
    return allocate(call.context, EMU_DEVICE, size, ptr);
}

hipError_t hipMallocManaged(void **dev_ptr, size_t size, unsigned int flags)
{
    ENTER(NEEDS_DEVICE | UNSAFE_IN_CAPTURE);
    REQUIRE_VALID(size && (flags == hipMemAttachGlobal || flags == hipMemAttachHost));
    return allocate(call.context, EMU_MANAGED, size, dev_ptr);
}

/* Managed memory has one copy that both sides reach, so a prefetch moves nothing. */
hipError_t hipMemPrefetchAsync(const void *dev_ptr, size_t count, int device, hipStream_t stream)
{
    ENTER_WORK(stream);
    const struct emu_buffer *buffer = emu_buffer_at((uintptr_t) dev_ptr);
    REQUIRE_VALID(buffer && buffer->memory == EMU_MANAGED && count <= buffer->size);
    REQUIRE(device == hipCpuDeviceId || emu_device_exists(device), hipErrorInvalidDevice);
    return hipSuccess;
}

hipError_t hipMemGetInfo(size_t *free, size_t *total)
{
    ENTER(NEEDS_RUNTIME);
    REQUIRE_VALID(free && total);
    *free = emu_node_free_memory(emu_card_of(call.device));
    *total = emu_config()->memory;
    return hipSuccess;
}

/* Host memory belongs to all devices, so a reset takes it only if there is just one. */
static struct emu_context *host_owner(const struct call *call)
{
    static struct emu_context *shared;
    if (emu_device_count() == 1) {
        return call->context;
    }
    return shared ? shared : (shared = emu_context_create(0, 0));
}

static hipError_t release_host(const struct call *call, enum emu_memory memory, void *pointer,
                               hipError_t unknown)
{
    emu_queue_drain(call->context);
    const struct emu_buffer *buffer = emu_buffer_starting(memory, (uintptr_t) pointer);
    REQUIRE(buffer, unknown);
    return result_of(emu_memory_free(buffer));
}

hipError_t hipHostMalloc(void **ptr, size_t size, unsigned int flags)
{
    ENTER(NEEDS_DEVICE | UNSAFE_IN_CAPTURE);
    REQUIRE_VALID((flags & ~hipHostMallocCoherent) <=
                  (hipHostMallocPortable | hipHostMallocMapped));
    return allocate(host_owner(&call), EMU_PINNED, size, ptr);
}

hipError_t hipHostFree(void *ptr)
{
    ENTER(NEEDS_DEVICE | UNSAFE_IN_CAPTURE);
    return ptr ? release_host(&call, EMU_PINNED, ptr, hipErrorInvalidValue) : hipSuccess;
}

hipError_t hipHostRegister(void *hostPtr, size_t sizeBytes, unsigned int flags)
{
    ENTER(NEEDS_DEVICE | UNSAFE_IN_CAPTURE);
    return result_of(emu_memory_register(host_owner(&call), (uintptr_t) hostPtr, sizeBytes, flags));
}

hipError_t hipHostUnregister(void *hostPtr)
{
    ENTER(NEEDS_DEVICE | UNSAFE_IN_CAPTURE);
    return release_host(&call, EMU_REGISTERED, hostPtr, hipErrorHostMemoryNotRegistered);
}

/* Before ROCm 7 a pool hands out ordinary allocations, which nothing tells from hipMalloc's. */
hipError_t hipMallocAsync(void **dev_ptr, size_t size, hipStream_t stream)
{
    uintptr_t address;
    ENTER_WORK(stream);
    struct emu_context *context = call.stream->context;
    if (!rocm_is_at_least(7, 0)) {
        return allocate(context, EMU_DEVICE, size, dev_ptr);
    }
    REQUIRE_VALID(dev_ptr);
    TRY(result_of(
        emu_pool_allocate(emu_pool_default(context->device), size, call.stream, &address)));
    *dev_ptr = emu_pointer(address);
    return hipSuccess;
}

static hipError_t hand_out_pool(hipMemPool_t *mem_pool, int device)
{
    REQUIRE_DEVICE(device);
    REQUIRE_VALID(mem_pool);
    *mem_pool = emu_pointer(emu_pool_default(device)->handle);
    return hipSuccess;
}

hipError_t hipDeviceGetDefaultMemPool(hipMemPool_t *mem_pool, int device)
{
    ENTER(NEEDS_RUNTIME);
    return hand_out_pool(mem_pool, device);
}

hipError_t hipDeviceGetMemPool(hipMemPool_t *mem_pool, int device)
{
    ENTER(NEEDS_RUNTIME);
    return hand_out_pool(mem_pool, device);
}

hipError_t hipMemPoolTrimTo(hipMemPool_t mem_pool, size_t min_bytes_to_hold)
{
    ENTER(NEEDS_RUNTIME);
    struct emu_pool *pool = emu_pool_find((uintptr_t) mem_pool);
    REQUIRE_VALID(pool);
    emu_pool_trim(pool, min_bytes_to_hold);
    return hipSuccess;
}

hipError_t hipMemPoolGetAttribute(hipMemPool_t mem_pool, hipMemPoolAttr attr, void *value)
{
    ENTER(NEEDS_RUNTIME);
    const struct emu_pool *pool = emu_pool_find((uintptr_t) mem_pool);
    REQUIRE_VALID(pool && value);
    bool used = attr == hipMemPoolAttrUsedMemCurrent;
    REQUIRE(used || attr == hipMemPoolAttrReservedMemCurrent, hipErrorNotSupported);
    *(uint64_t *) value = used ? pool->used.now : pool->reserved.now;
    return hipSuccess;
}

static hipError_t copy(const struct call *call, void *to, const void *from, size_t size,
                       hipMemcpyKind kind, bool blocking)
{
    struct emu_transfer transfer = {.to = {.address = (uintptr_t) to},
                                    .from = {.address = (uintptr_t) from},
                                    .width = size,
                                    .rows = 1};
    REQUIRE_VALID(kind <= hipMemcpyDefault);
    return result_of(emu_transfer(call->stream, &transfer, blocking));
}

hipError_t hipMemcpy(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind)
{
    ENTER_WORK(NULL);
    return copy(&call, dst, src, sizeBytes, kind, true);
}

hipError_t hipMemcpyAsync(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind,
                          hipStream_t stream)
{
    ENTER_WORK(stream);
    return copy(&call, dst, src, sizeBytes, kind, false);
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t dst, hipDeviceptr_t src, size_t sizeBytes,
                              hipStream_t stream)
{
    ENTER_WORK(stream);
    return copy(&call, dst, src, sizeBytes, hipMemcpyDeviceToDevice, false);
}

hipError_t hipMemset(void *dst, int value, size_t sizeBytes)
{
    struct emu_transfer fill = {.to = {(uintptr_t) dst, 0, EMU_DEVICE_MEMORY},
                                .width = sizeBytes,
                                .rows = 1,
                                .pattern = (unsigned char) value,
                                .pattern_size = 1};
    ENTER_WORK(NULL);
    return result_of(emu_transfer(call.stream, &fill, true));
}
