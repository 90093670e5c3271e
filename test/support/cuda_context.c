/* The CUDA back end of gpu.h: the driver, devices and contexts. */
#include "cuda_driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#define DRIVER_NAME "libcuda.so.1"
/* Older headers have no name for it. */
#define ATTRIBUTE_MPS_ENABLED ((CUdevice_attribute) 133)

/* The one form of this call that the drivers of CUDA 12 and 13 share; the headers of 13 omit it. */
typedef CUresult (*context_create_t)(CUcontext *context, unsigned flags, CUdevice device);

static void *library;
static atomic_uint context_generation;

static void open_library(void)
{
    library = dlopen(DRIVER_NAME, RTLD_NOW);
}

bool cuda_backend_loads(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_library);
    return library != NULL;
}

gpu_function_t cuda_backend_lookup(const char *name)
{
    if (!cuda_backend_loads()) {
        gpu_die("%s cannot be loaded", DRIVER_NAME);
    }
    gpu_function_t function = (gpu_function_t) dlsym(library, name);
    if (function == NULL) {
        gpu_die("%s has no %s", DRIVER_NAME, name);
    }
    return function;
}

void cuda_check(CUresult result, const char *name)
{
    if (result != CUDA_SUCCESS) {
        const char *text = NULL;
        CUDA_TRY(cuGetErrorName, result, &text);
        gpu_die("%s returned %s (%d)", name, text != NULL ? text : "an error", (int) result);
    }
}

unsigned cuda_context_generation(void)
{
    return atomic_load(&context_generation);
}

static CUdevice device_at(int ordinal)
{
    CUdevice device = 0;
    CUDA_DO(cuInit, 0);
    CUDA_DO(cuDeviceGet, &device, ordinal);
    return device;
}

int cuda_device_count(void)
{
    int count = 0;
    if (cuda_backend_loads() && CUDA_TRY(cuInit, 0) == CUDA_SUCCESS) {
        CUDA_DO(cuDeviceGetCount, &count);
    }
    return count;
}

bool cuda_is_emulated(void)
{
    return cuda_backend_loads() && dlsym(library, "gpuipc_emulator") != NULL;
}

bool cuda_takes_turns(void)
{
    int mps = 0;
    /* A driver that is too old to tell is taken to have no MPS. */
    CUDA_TRY(cuDeviceGetAttribute, &mps, ATTRIBUTE_MPS_ENABLED, device_at(0));
    return mps == 0;
}

bool cuda_driver_started(void)
{
    int count = 0;
    return cuda_backend_loads() && CUDA_TRY(cuDeviceGetCount, &count) == CUDA_SUCCESS;
}

void cuda_device_name(int device, char *name, size_t size)
{
    CUDA_DO(cuDeviceGetName, name, (int) size, device_at(device));
}

static void make_primary_current(CUdevice device)
{
    CUcontext context = NULL;
    CUDA_DO(cuDevicePrimaryCtxRetain, &context, device);
    CUDA_DO(cuCtxSetCurrent, context);
}

void cuda_choose(int device)
{
    make_primary_current(device_at(device));
}

bool cuda_has_context(int device)
{
    unsigned flags = 0;
    int active = 0;
    if (gpu_driver_started()) {
        CUDA_DO(cuDevicePrimaryCtxGetState, device_at(device), &flags, &active);
    }
    return active != 0;
}

void cuda_reset(void)
{
    CUdevice device = cuda_current_device();
    atomic_fetch_add(&context_generation, 1);
    CUDA_DO(cuDevicePrimaryCtxReset, device);
    make_primary_current(device);
}

void cuda_synchronize(void)
{
    cuda_check(((CUresult(*)(void)) cuda_backend_lookup("cuCtxSynchronize"))(), "cuCtxSynchronize");
}

size_t cuda_free_memory(void)
{
    size_t available = 0;
    size_t total = 0;
    CUDA_DO(cuMemGetInfo, &available, &total);
    return available;
}

size_t cuda_total_memory(void)
{
    size_t total = 0;
    CUDA_DO(cuDeviceTotalMem, &total, cuda_current_device());
    return total;
}

const void *cuda_free_entry_point(void)
{
    return (const void *) cuda_backend_lookup("cuMemFree_v2");
}

const void *cuda_open_entry_point(void)
{
    return (const void *) cuda_backend_lookup("cuIpcOpenMemHandle_v2");
}

gpu_context_t *cuda_context_current(void)
{
    CUcontext context = NULL;
    if (gpu_driver_started()) {
        CUDA_DO(cuCtxGetCurrent, &context);
    }
    return (gpu_context_t *) context;
}

gpu_context_t *cuda_context_create(int device)
{
    CUcontext context = NULL;
    context_create_t create = (context_create_t) cuda_backend_lookup("cuCtxCreate_v2");
    cuda_check(create(&context, 0, device_at(device)), "cuCtxCreate");
    return (gpu_context_t *) context;
}

void cuda_context_set(gpu_context_t *context)
{
    CUDA_DO(cuCtxSetCurrent, (CUcontext) context);
}

void cuda_context_destroy(gpu_context_t *context)
{
    atomic_fetch_add(&context_generation, 1);
    CUDA_DO(cuCtxDestroy, (CUcontext) context);
}

int cuda_rocm_major(void)
{
    return 0;
}
