/* The HIP back end of gpu.h: the runtime and its devices, which stand in for contexts. */
#include "hip_runtime.h"

#include <dlfcn.h>
#include <pthread.h>

/* The headers deprecate the only call that says whether a device is in use. */
typedef hipError_t (*get_state_t)(hipDevice_t device, unsigned *flags, int *active);

static void *library;

static void open_library(void)
{
    static const char *const names[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};
    const size_t count = sizeof names / sizeof *names;
    /* First the one that Open MPI has loaded. */
    for (size_t i = 0; library == NULL && i < 2 * count; i++) {
        library = dlopen(names[i % count], i < count ? RTLD_NOW | RTLD_NOLOAD : RTLD_NOW);
    }
}

bool hip_backend_loads(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_library);
    return library != NULL;
}

bool hip_exports(const char *name)
{
    return hip_backend_loads() && dlsym(library, name) != NULL;
}

gpu_function_t hip_backend_lookup(const char *name)
{
    if (!hip_exports(name)) {
        gpu_die("there is no libamdhip64.so with %s", name);
    }
    return (gpu_function_t) dlsym(library, name);
}

void hip_check(hipError_t result, const char *name)
{
    if (result != hipSuccess) {
        gpu_die("%s returned %s (%d)", name, HIP_TRY(hipGetErrorName, result), (int) result);
    }
}

bool hip_is_at_least(int major, int minor)
{
    int version = 0;
    HIP_DO(hipRuntimeGetVersion, &version);
    return version / 100000 >= 100 * major + minor;
}

int hip_current_device(void)
{
    int device = 0;
    HIP_DO(hipGetDevice, &device);
    return device;
}

int hip_device_count(void)
{
    int count = 0;
    return hip_backend_loads() && HIP_TRY(hipGetDeviceCount, &count) == hipSuccess ? count : 0;
}

bool hip_is_emulated(void)
{
    return hip_exports("gpuipc_emulator");
}

bool hip_takes_turns(void)
{
    return false;
}

bool hip_driver_started(void)
{
    enum {
        NOT_INITIALIZED = 0x100B
    };
    uint16_t major = 0;
    int (*ask_hsa)(int, void *) =
        hip_backend_loads()
            ? (int (*)(int, void *))(gpu_function_t) dlsym(library, "hsa_system_get_info")
            : NULL;
    return ask_hsa != NULL ? ask_hsa(0, &major) != NOT_INITIALIZED : hip_device_count() > 0;
}

void hip_device_name(int device, char *name, size_t size)
{
    HIP_DO(hipDeviceGetName, name, (int) size, device);
}

/* A device counts as used from its first allocation. */
void hip_choose(int device)
{
    void *byte = NULL;
    HIP_DO(hipSetDevice, device);
    if (!hip_has_context(device)) {
        HIP_DO(hipMalloc, &byte, 1);
        HIP_DO(hipFree, byte);
    }
}

bool hip_has_context(int device)
{
    unsigned flags = 0;
    int active = 0;
    get_state_t get_state = (get_state_t) hip_backend_lookup("hipDevicePrimaryCtxGetState");
    hip_check(get_state(device, &flags, &active), "hipDevicePrimaryCtxGetState");
    return active != 0;
}

void hip_reset(void)
{
    hip_check(HIP_FUNCTION(hipDeviceReset)(), "hipDeviceReset");
    hip_choose(hip_current_device());
}

void hip_synchronize(void)
{
    hip_check(HIP_FUNCTION(hipDeviceSynchronize)(), "hipDeviceSynchronize");
}

static size_t memory_info(bool total)
{
    size_t sizes[2] = {0, 0};
    HIP_DO(hipMemGetInfo, &sizes[0], &sizes[1]);
    return sizes[total];
}

size_t hip_free_memory(void)
{
    return memory_info(false);
}

size_t hip_total_memory(void)
{
    return memory_info(true);
}

const void *hip_free_entry_point(void)
{
    return (const void *) hip_backend_lookup("hipFree");
}

const void *hip_open_entry_point(void)
{
    return (const void *) hip_backend_lookup("hipIpcOpenMemHandle");
}

gpu_context_t *hip_context_current(void)
{
    return (gpu_context_t *) (intptr_t) hip_current_device();
}

void hip_context_set(gpu_context_t *context)
{
    HIP_DO(hipSetDevice, (int) (intptr_t) context);
}

gpu_context_t *hip_context_create(int device)
{
    gpu_die("HIP has no second context on device %d", device);
}

void hip_context_destroy(gpu_context_t *context)
{
    gpu_die("HIP cannot destroy the context of device %d", (int) (intptr_t) context);
}

int hip_rocm_major(void)
{
    return hip_is_at_least(7, 0) ? 7 : hip_is_at_least(6, 0) ? 6 : 5;
}
