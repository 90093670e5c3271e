#include "device/hip_runtime.h"

#include "util/library.h"
#include "util/report.h"

#include <assert.h>

/* Each set of headers vouches for its own version's row, and for what no version may change. */
static_assert(GPUIPC_HIP_DEVICE_MEMORY(HIP_VERSION) == hipMemoryTypeDevice, "device memory");
static_assert(GPUIPC_HIP_MANAGED_MEMORY(HIP_VERSION) == hipMemoryTypeManaged, "managed memory");
static_assert(GPUIPC_HIP_LAZY_PEER_ACCESS(HIP_VERSION) == hipIpcMemLazyEnablePeerAccess,
              "the flag of an open");
static_assert(HIP_VERSION / 100000 * 100000 ==
                  GPUIPC_HIP_VERSION(HIP_VERSION_MAJOR, HIP_VERSION_MINOR),
              "how versions count");
static_assert(sizeof(hipPointerAttribute_t) == 32 && offsetof(hipPointerAttribute_t, type) == 0 &&
                  offsetof(hipPointerAttribute_t, device) == 4,
              "pointer attributes");
static_assert(sizeof(hipIpcMemHandle_t) == sizeof(((gpuipc_export_t *) NULL)->handle), "handles");
static_assert(HIP_POINTER_ATTRIBUTE_BUFFER_ID == 7 &&
                  HIP_POINTER_ATTRIBUTE_IS_LEGACY_HIP_IPC_CAPABLE == 10,
              "attribute numbers");
static_assert(hipMemcpyDefault == 4 && hipStreamCaptureModeRelaxed == 2 &&
                  hipMemLocationTypeDevice == 1 && hipMemPoolAttrUsedMemCurrent == 7,
              "enumerations");
static_assert(hipStreamNonBlocking == 1 && hipEventDisableTiming == 2, "flags");
static_assert(hipHostMallocPortable == 1 && hipHostMallocCoherent == 0x40000000,
              "the flags of pinned memory");
static_assert(hipHostRegisterPortable == 1, "the flag of registered memory");
static_assert(hipErrorInvalidValue == 1 && hipErrorOutOfMemory == 2 && hipErrorDeinitialized == 4 &&
                  hipErrorNoDevice == 100 && hipErrorInvalidDevice == 101 &&
                  hipErrorNotReady == 600 && hipErrorHostMemoryAlreadyRegistered == 712 &&
                  hipErrorStreamCaptureImplicit == 906,
              "results");

/* As the HSA runtime, whose headers we do without, numbers an attribute and a result. */
enum {
    HSA_MAJOR_VERSION = 0,
    HSA_NOT_INITIALIZED = 0x100B
};

gpuipc_hip_runtime_t gpuipc_hip;

/* Never unloaded: hooks patch its code. */
static void *open_runtime(int flags)
{
    static const char *const names[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};
    void *library = NULL;
    for (size_t i = 0; library == NULL && i < sizeof(names) / sizeof(names[0]); i++) {
        library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE | flags);
    }
    return library;
}

static bool resolve(void *library, const char *name, void *function)
{
    if (!gpuipc_find_function(library, name, function)) {
        gpuipc_error_set("the HIP runtime has no %s; gpuipc needs ROCm 5.7 or later", name);
        return false;
    }
    return true;
}

bool gpuipc_hip_runtime_load(void)
{
    if (gpuipc_hip.library != NULL) {
        return true;
    }
    /* A second runtime beside the program's would know nothing of its memory. */
    void *library = open_runtime(RTLD_NOLOAD);
    if (library == NULL && (library = open_runtime(0)) == NULL) {
        gpuipc_error_set("no libamdhip64.so of ROCm 5, 6 or 7 can be loaded (%s)", dlerror());
        return false;
    }
    bool complete = true;
#define RESOLVE(name) complete &= resolve(library, #name, &gpuipc_hip.name);
    GPUIPC_HIP_FUNCTIONS(RESOLVE)
    if (!complete) {
        return false;
    }
    (void) gpuipc_find_function(library, "hsa_system_get_info", &gpuipc_hip.hsa_system_get_info);
    if (gpuipc_hip_has_started() && !gpuipc_hip_start()) {
        return false;
    }
    gpuipc_hip.library = library;
    return true;
}

bool gpuipc_hip_is_loaded(void)
{
    return open_runtime(RTLD_NOLOAD) != NULL;
}

/* HIP starts the HSA runtime first, and that says whether it runs without being started by it. */
bool gpuipc_hip_has_started(void)
{
    uint16_t major = 0;
    return gpuipc_hip.version != 0 || gpuipc_hip.hsa_system_get_info == NULL ||
           gpuipc_hip.hsa_system_get_info(HSA_MAJOR_VERSION, &major) != HSA_NOT_INITIALIZED;
}

bool gpuipc_hip_start(void)
{
    int version = gpuipc_hip.version;
    if (version != 0) {
        return true;
    }
    /* Every other answer depends on this one, so it gets a second try. */
    if (GPUIPC_HIP_TRY(hipRuntimeGetVersion, &version) != hipSuccess &&
        GPUIPC_HIP(hipRuntimeGetVersion, &version) != GPUIPC_OK) {
        return false;
    }
    if (version < GPUIPC_HIP_VERSION(5, 7)) {
        gpuipc_error_set("the HIP runtime is version %d.%d; gpuipc needs 5.7 or later",
                         version / GPUIPC_HIP_VERSION(1, 0),
                         version / GPUIPC_HIP_VERSION(0, 1) % 100);
        return false;
    }
    gpuipc_hip.version = version;
    return true;
}

hipError_t gpuipc_hip_quiet(hipError_t result)
{
    if (result != hipSuccess && gpuipc_hip.hipPeekAtLastError() == result) {
        (void) gpuipc_hip.hipGetLastError();
    }
    return result;
}

gpuipc_status_t gpuipc_hip_status(const char *function, hipError_t result)
{
    if (gpuipc_hip_quiet(result) == hipSuccess) {
        return GPUIPC_OK;
    }
    if (result == hipErrorNotReady) {
        return GPUIPC_PENDING;
    }
    gpuipc_error_set("%s failed with %s (%d)", function, gpuipc_hip.hipGetErrorName(result),
                     (int) result);
    return result == hipErrorOutOfMemory ? GPUIPC_NO_MEMORY : GPUIPC_FAILED;
}

/* Where a pool hands out ordinary allocations, peers map those too: hence hipFreeAsync. */
size_t gpuipc_hip_free_entries(gpuipc_free_entry_t *entries)
{
    entries[0] =
        (gpuipc_free_entry_t){"hipFree", (void (*)(void)) gpuipc_hip.hipFree, GPUIPC_FREE_BLOCKING};
    entries[1] = (gpuipc_free_entry_t){"hipFreeAsync", (void (*)(void)) gpuipc_hip.hipFreeAsync,
                                       GPUIPC_FREE_NONBLOCKING};
    entries[2] = (gpuipc_free_entry_t){"hipDeviceReset", (void (*)(void)) gpuipc_hip.hipDeviceReset,
                                       GPUIPC_FREE_CONTEXT};
    return 3;
}
