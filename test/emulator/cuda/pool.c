/* Stream-ordered allocation. */
#include "cuda/entry.h"

#include "core/pool.h"

#define FIND_POOL(found, handle)                                                                   \
    struct emu_pool *const found = emu_pool_find((uintptr_t) (handle));                            \
    REQUIRE_VALID(found)

static CUresult allocate(const struct call *call, struct emu_pool *pool, size_t size,
                         CUdeviceptr *pointer)
{
    uintptr_t address;
    REQUIRE_VALID(pointer);
    TRY(result_of(emu_pool_allocate(pool, size, call->stream, &address)));
    *pointer = address;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    ENTER_WORK(hStream);
    return allocate(&call, emu_pool_current(call.stream->context->device), bytesize, dptr);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                 CUstream hStream)
{
    ENTER_WORK(hStream);
    FIND_POOL(found, pool);
    return allocate(&call, found, bytesize, dptr);
}

static CUresult hand_out(CUmemoryPool *handle, CUdevice device, struct emu_pool *(*pool_of)(int) )
{
    REQUIRE_VALID(handle);
    REQUIRE_DEVICE(device);
    *handle = emu_pointer(pool_of(device)->handle);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool_out, CUdevice dev)
{
    ENTER(NEEDS_DRIVER);
    return hand_out(pool_out, dev, emu_pool_default);
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice dev)
{
    ENTER(NEEDS_DRIVER);
    return hand_out(pool, dev, emu_pool_current);
}

CUresult cuDeviceSetMemPool(CUdevice dev, CUmemoryPool pool)
{
    ENTER(NEEDS_DRIVER);
    FIND_POOL(found, pool);
    REQUIRE_VALID(found->device == dev);
    emu_pool_make_current(found);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(poolProps && poolProps->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    REQUIRE(poolProps->location.type == CU_MEM_LOCATION_TYPE_DEVICE && !poolProps->handleTypes,
            CUDA_ERROR_NOT_SUPPORTED);
    return hand_out(pool, poolProps->location.id, emu_pool_create);
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTER(NEEDS_DRIVER);
    return result_of(emu_pool_destroy((uintptr_t) pool));
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t minBytesToKeep)
{
    ENTER(NEEDS_DRIVER);
    FIND_POOL(found, pool);
    emu_pool_trim(found, minBytesToKeep);
    return CUDA_SUCCESS;
}

static uint64_t *field_of(struct emu_pool *pool, CUmemPool_attribute attribute)
{
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        return &pool->release_threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        return &pool->reserved.now;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return &pool->reserved.peak;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
        return &pool->used.now;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return &pool->used.peak;
    default:
        return NULL;
    }
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value)
{
    ENTER(NEEDS_DRIVER);
    FIND_POOL(found, pool);
    const uint64_t *field = field_of(found, attr);
    REQUIRE_VALID(value);
    REQUIRE(field, CUDA_ERROR_NOT_SUPPORTED);
    *(cuuint64_t *) value = *field;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value)
{
    ENTER(NEEDS_DRIVER);
    FIND_POOL(found, pool);
    uint64_t *field = field_of(found, attr);
    REQUIRE(field, CUDA_ERROR_NOT_SUPPORTED);
    bool is_peak = field == &found->reserved.peak || field == &found->used.peak;
    REQUIRE_VALID(value &&
                  (field == &found->release_threshold || (is_peak && !*(cuuint64_t *) value)));
    *field = *(cuuint64_t *) value;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAccess(CUmemAccess_flags *flags, CUmemoryPool memPool, CUmemLocation *location)
{
    ENTER(NEEDS_DRIVER);
    FIND_POOL(found, memPool);
    REQUIRE_VALID(flags);
    TRY(check_device_location(location));
    *flags = found->accessors & 1U << location->id ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                                   : CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *map, size_t count)
{
    ENTER(NEEDS_DRIVER);
    FIND_POOL(found, pool);
    REQUIRE_VALID(map);
    for (size_t i = 0; i < count; i++) {
        TRY(check_device_location(&map[i].location));
        uint32_t bit = 1U << map[i].location.id;
        REQUIRE(emu_device_reaches(map[i].location.id, emu_card_of(found->device)),
                CUDA_ERROR_INVALID_DEVICE);
        found->accessors = map[i].flags ? found->accessors | bit : found->accessors & ~bit;
    }
    return CUDA_SUCCESS;
}
