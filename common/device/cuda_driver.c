#include "device/cuda_driver.h"

#include "util/library.h"
#include "util/report.h"

/* The first with every function and pointer attribute that we use. */
enum {
    OLDEST_DRIVER = 11040
};

gpuipc_cuda_driver_t gpuipc_cuda;

static bool resolve(void *library, const char *name, void *function)
{
    if (!gpuipc_find_function(library, name, function)) {
        gpuipc_error_set("the CUDA driver has no %s; gpuipc needs CUDA 11.4 or later", name);
        return false;
    }
    return true;
}

bool gpuipc_cuda_driver_load(void)
{
    if (gpuipc_cuda.library != NULL) {
        return true;
    }
    /* Never unloaded: hooks patch its code. */
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (library == NULL) {
        gpuipc_error_set("%s", dlerror());
        return false;
    }
    bool complete = true;
#define QUOTE(name) #name
#define RESOLVE(name) complete &= resolve(library, QUOTE(name), &gpuipc_cuda.name);
    GPUIPC_CUDA_FUNCTIONS(RESOLVE)
    if (!complete) {
        return false;
    }
    int version = OLDEST_DRIVER;
    if (gpuipc_cuda.cuDriverGetVersion(&version) == CUDA_ERROR_STUB_LIBRARY) {
        gpuipc_error_set("libcuda.so.1 is the toolkit's stub, not a driver");
        return false;
    }
    if (version < OLDEST_DRIVER) {
        gpuipc_error_set("the CUDA driver is version %d.%d; gpuipc needs 11.4 or later",
                         version / 1000, version % 1000 / 10);
        return false;
    }
    gpuipc_cuda.library = library;
    return true;
}

gpuipc_status_t gpuipc_cuda_status(const char *function, CUresult result)
{
    if (result == CUDA_SUCCESS) {
        return GPUIPC_OK;
    }
    if (result == CUDA_ERROR_NOT_READY) {
        return GPUIPC_PENDING;
    }
    const char *name = NULL;
    if (gpuipc_cuda.cuGetErrorName(result, &name) != CUDA_SUCCESS || name == NULL) {
        name = "error";
    }
    gpuipc_error_set("%s failed with %s (%d)", function, name, (int) result);
    if (result == CUDA_ERROR_PEER_ACCESS_UNSUPPORTED) {
        return GPUIPC_NO_PEER_ACCESS;
    }
    return result == CUDA_ERROR_OUT_OF_MEMORY ? GPUIPC_NO_MEMORY : GPUIPC_FAILED;
}

size_t gpuipc_cuda_free_entries(gpuipc_free_entry_t *entries)
{
    static const gpuipc_free_entry_t known[] = {
        {.name = "cuMemFree_v2", .kind = GPUIPC_FREE_BLOCKING},
        {.name = "cuMemFreeAsync", .kind = GPUIPC_FREE_DEFERRED},
        {.name = "cuMemFreeAsync_ptsz", .kind = GPUIPC_FREE_DEFERRED},
        {.name = "cuCtxDestroy_v2", .kind = GPUIPC_FREE_CONTEXT},
        {.name = "cuDevicePrimaryCtxReset_v2", .kind = GPUIPC_FREE_CONTEXT},
        {.name = "cuDevicePrimaryCtxRelease_v2", .kind = GPUIPC_FREE_CONTEXT},
        {.name = "cuDevicePrimaryCtxReset", .kind = GPUIPC_FREE_CONTEXT},
        {.name = "cuDevicePrimaryCtxRelease", .kind = GPUIPC_FREE_CONTEXT}};
    size_t count = 0;
    for (size_t i = 0; i < sizeof(known) / sizeof(known[0]); i++) {
        gpuipc_free_entry_t entry = known[i];
        bool wanted = resolve(gpuipc_cuda.library, entry.name, &entry.function);
        for (size_t j = 0; j < count; j++) {
            wanted = wanted && entries[j].function != entry.function;
        }
        if (wanted) {
            entries[count++] = entry;
        }
    }
    return count;
}
