/* Virtual memory management. */
#include "cuda/entry.h"

#include "core/vmm.h"

/* CU_MEM_LOCATION_TYPE_HOST_NUMA, which older headers lack. */
static bool is_on_host(const CUmemAllocationProp *properties)
{
    return (int) properties->location.type == 3 && properties->location.id == 0;
}

static CUresult check_properties(const CUmemAllocationProp *properties)
{
    REQUIRE_VALID(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    REQUIRE(properties->requestedHandleTypes <= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
            CUDA_ERROR_NOT_SUPPORTED);
    return is_on_host(properties) ? CUDA_SUCCESS : check_device_location(&properties->location);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option)
{
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(granularity && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    TRY(check_properties(prop));
    *granularity = EMU_BLOCK_UNIT;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    uintptr_t address;
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(ptr && flags == 0);
    TRY(result_of(emu_vmm_reserve(size, alignment, addr, &address)));
    *ptr = address;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    ENTER(NEEDS_DRIVER);
    return result_of(emu_vmm_unreserve(ptr, size));
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags)
{
    uintptr_t piece;
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(handle && flags == 0);
    TRY(check_properties(prop));
    TRY(result_of(emu_vmm_create(prop->location.id, size, prop->requestedHandleTypes, &piece)));
    emu_vmm_find(piece)->on_host = is_on_host(prop);
    *handle = piece;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    ENTER(NEEDS_DRIVER);
    return result_of(emu_vmm_release(handle));
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(flags == 0);
    REQUIRE(offset == 0, CUDA_ERROR_NOT_SUPPORTED);
    return result_of(emu_vmm_map(ptr, size, handle));
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    ENTER(NEEDS_DRIVER);
    return result_of(emu_vmm_unmap(ptr, size));
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(desc && count);
    for (size_t i = 0; i < count; i++) {
        TRY(check_device_location(&desc[i].location));
        TRY(result_of(emu_vmm_set_access(ptr, size, desc[i].location.id,
                                         desc[i].flags != CU_MEM_ACCESS_FLAGS_PROT_NONE,
                                         desc[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE)));
    }
    return CUDA_SUCCESS;
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location, CUdeviceptr ptr)
{
    ENTER(NEEDS_DRIVER);
    const struct emu_buffer *buffer = emu_buffer_at(ptr);
    REQUIRE_VALID(flags && buffer && buffer->source);
    TRY(check_device_location(location));
    uint32_t bit = 1U << location->id;
    *flags = buffer->writers & bit   ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
             : buffer->readers & bit ? CU_MEM_ACCESS_FLAGS_PROT_READ
                                     : CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *addr)
{
    ENTER(NEEDS_DRIVER);
    const struct emu_buffer *buffer = emu_buffer_at((uintptr_t) addr);
    REQUIRE_VALID(handle && buffer && buffer->source);
    buffer->source->retains++;
    *handle = buffer->source->handle;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *prop,
                                                CUmemGenericAllocationHandle handle)
{
    ENTER(NEEDS_DRIVER);
    const struct emu_physical *physical = emu_vmm_find(handle);
    REQUIRE_VALID(prop && physical);
    *prop = (CUmemAllocationProp){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = physical->shareable ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                                                    : CU_MEM_HANDLE_TYPE_NONE,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = physical->device},
    };
    return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType,
                                      unsigned long long flags)
{
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(shareableHandle && handleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
                  !flags);
    return result_of(emu_vmm_export(handle, shareableHandle));
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                        CUmemAllocationHandleType shHandleType)
{
    uintptr_t piece;
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(handle && shHandleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    TRY(result_of(emu_vmm_import((int) (intptr_t) osHandle, &piece)));
    *handle = piece;
    return CUDA_SUCCESS;
}
