/* What the devices say about themselves. */
#include "cuda/entry.h"

#include "core/config.h"

#include <stdio.h>

CUresult cuDeviceGetCount(int *count)
{
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(count);
    *count = emu_device_count();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(device);
    REQUIRE_DEVICE(ordinal);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(name && len > 0);
    REQUIRE_DEVICE(dev);
    (void) snprintf(name, (size_t) len, "gpuipc emulated GPU");
    return CUDA_SUCCESS;
}

static CUresult get_uuid(CUuuid *uuid, CUdevice device)
{
    REQUIRE_VALID(uuid);
    REQUIRE_DEVICE(device);
    emu_card_uuid(emu_card_of(device), (unsigned char *) uuid->bytes);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    ENTER(NEEDS_DRIVER);
    return get_uuid(uuid, dev);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    ENTER(NEEDS_DRIVER);
    return get_uuid(uuid, dev);
}

static int bus_of(CUdevice device)
{
    return 0x10 + 8 * emu_card_of(device);
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(pciBusId && len > 0);
    REQUIRE_DEVICE(dev);
    (void) snprintf(pciBusId, (size_t) len, "0000:%02X:00.0", bus_of(dev));
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev)
{
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(bytes);
    REQUIRE_DEVICE(dev);
    *bytes = emu_config()->memory;
    return CUDA_SUCCESS;
}

static int attribute_of(CUdevice device, CUdevice_attribute attribute)
{
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        return bus_of(device);
    case CU_DEVICE_ATTRIBUTE_MPS_ENABLED:
        return emu_config()->mps;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return 9;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return 132;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
        return 2048;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
        return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
        return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH:
        return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT:
        return 3;
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
        return 1;
    default:
        return 0;
    }
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(pi && attrib > 0 && attrib < CU_DEVICE_ATTRIBUTE_MAX);
    REQUIRE_DEVICE(dev);
    *pi = attribute_of(dev, attrib);
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(canAccessPeer);
    REQUIRE_DEVICE(dev);
    REQUIRE_DEVICE(peerDev);
    *canAccessPeer = dev != peerDev && emu_device_reaches(dev, emu_card_of(peerDev));
    return CUDA_SUCCESS;
}
