/* The runtime's version, and its devices. hipDeviceReset is in frees.c. */
#include "hip/entry.h"

#include "core/capture.h"
#include "core/config.h"
#include "core/pool.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int version;

/* Lets a test tell the emulator from a runtime. */
EMU_EXPORT int gpuipc_emulator(void);

int gpuipc_emulator(void)
{
    return 1;
}

static int version_of(long major, long minor)
{
    return (int) (10000000 * major + 100000 * minor);
}

static void read_version(void)
{
    const char *text = emu_setting("ROCM");
    char *end;
    long major = strtol(text ? text : "7.2", &end, 10);
    long minor = *end == '.' ? strtol(end + 1, &end, 10) : -1;
    if (*end || major < 5 || major > 7 || minor < 0 || minor > 99) {
        emu_bad_setting("ROCM", "a release of ROCm 5, 6 or 7, such as 6.4");
    }
    version = version_of(major, minor);
}

static int rocm_version(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_version);
    return version;
}

bool rocm_is_at_least(int major, int minor)
{
    return rocm_version() >= version_of(major, minor);
}

/* It answers even where there is no device. */
hipError_t hipRuntimeGetVersion(int *runtimeVersion)
{
    struct call call = call_enter(__func__, __builtin_return_address(0), NEEDS_RUNTIME);
    call_leave(&call);
    TRY(call.result == hipErrorNoDevice ? hipSuccess : call.result);
    REQUIRE_VALID(runtimeVersion);
    *runtimeVersion = rocm_version();
    return hipSuccess;
}

hipError_t hipGetDeviceCount(int *count)
{
    ENTER(NEEDS_RUNTIME);
    REQUIRE_VALID(count);
    *count = emu_device_count();
    return hipSuccess;
}

hipError_t hipGetDevice(int *deviceId)
{
    ENTER(NEEDS_RUNTIME);
    REQUIRE_VALID(deviceId);
    *deviceId = call.device;
    return hipSuccess;
}

hipError_t hipSetDevice(int deviceId)
{
    ENTER(NEEDS_RUNTIME);
    REQUIRE_DEVICE(deviceId);
    call_choose_device(deviceId);
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *pi, hipDeviceAttribute_t attr, int deviceId)
{
    ENTER(NEEDS_RUNTIME);
    REQUIRE_VALID(pi);
    REQUIRE_DEVICE(deviceId);
    switch (attr) {
    case hipDeviceAttributeMultiprocessorCount:
        *pi = 104;
        return hipSuccess;
    case hipDeviceAttributeMaxThreadsPerMultiProcessor:
        *pi = 2048;
        return hipSuccess;
    default:
        return hipErrorNotSupported;
    }
}

hipError_t hipDevicePrimaryCtxGetState(hipDevice_t dev, unsigned int *flags, int *active)
{
    ENTER(NEEDS_RUNTIME);
    REQUIRE_DEVICE(dev);
    REQUIRE_VALID(flags && active);
    *flags = 0;
    *active = emu_primary(dev)->active;
    return hipSuccess;
}

hipError_t hipDeviceSynchronize(void)
{
    ENTER(NEEDS_DEVICE);
    TRY(result_of(emu_capture_forbid_in(call.context)));
    emu_queue_drain(call.context);
    emu_pools_release_excess();
    return result_of(emu_context_check(call.context));
}

hipError_t hipDeviceGetName(char *name, int len, hipDevice_t device)
{
    ENTER(NEEDS_RUNTIME);
    REQUIRE_DEVICE(device);
    REQUIRE_VALID(name && len > 0);
    (void) snprintf(name, (size_t) len, "gpuipc emulator (HIP)");
    return hipSuccess;
}

/* Sixteen hexadecimal digits, as text. */
hipError_t hipDeviceGetUuid(hipUUID *uuid, hipDevice_t device)
{
    unsigned char bytes[EMU_UUID_SIZE];
    ENTER(NEEDS_RUNTIME);
    REQUIRE_DEVICE(device);
    REQUIRE_VALID(uuid);
    emu_card_uuid(emu_card_of(device), bytes);
    for (size_t i = 0; i < sizeof uuid->bytes; i++) {
        uuid->bytes[i] = "0123456789abcdef"[bytes[i] % 16];
    }
    return hipSuccess;
}

static int write_address(char *text, size_t size, int device)
{
    return snprintf(text, size, "0000:%02x:00.0", 0x10 + 8 * emu_card_of(device));
}

hipError_t hipDeviceGetPCIBusId(char *pciBusId, int len, int device)
{
    ENTER(NEEDS_RUNTIME);
    REQUIRE_DEVICE(device);
    REQUIRE_VALID(pciBusId && len > 0 && write_address(pciBusId, (size_t) len, device) < len);
    return hipSuccess;
}

hipError_t hipDeviceGetByPCIBusId(int *device, const char *pciBusId)
{
    char address[32];
    ENTER(NEEDS_RUNTIME);
    REQUIRE_VALID(device && pciBusId);
    for (*device = 0; *device < emu_device_count(); ++*device) {
        (void) write_address(address, sizeof address, *device);
        if (strcmp(address, pciBusId) == 0) {
            return hipSuccess;
        }
    }
    return result_is(hipErrorInvalidValue);
}

hipError_t hipDeviceCanAccessPeer(int *canAccessPeer, int deviceId, int peerDeviceId)
{
    ENTER(NEEDS_RUNTIME);
    REQUIRE_DEVICE(deviceId);
    REQUIRE_DEVICE(peerDeviceId);
    REQUIRE_VALID(canAccessPeer);
    *canAccessPeer =
        deviceId != peerDeviceId && emu_device_reaches(deviceId, emu_card_of(peerDeviceId));
    return hipSuccess;
}

/* 4 is XGMI and 2 is PCIe. */
hipError_t hipExtGetLinkTypeAndHopCount(int device1, int device2, uint32_t *linktype,
                                        uint32_t *hopcount)
{
    ENTER(NEEDS_RUNTIME);
    REQUIRE_DEVICE(device1);
    REQUIRE_DEVICE(device2);
    REQUIRE_VALID(linktype && hopcount && device1 != device2);
    bool xgmi = emu_config()->nvlink && emu_device_reaches(device1, emu_card_of(device2));
    *linktype = xgmi ? 4 : 2;
    *hopcount = xgmi ? 1 : 2;
    return hipSuccess;
}
