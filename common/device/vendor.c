#include "device/vendor.h"

#include "util/report.h"

#include <string.h>
#include <unistd.h>

#ifdef GPUIPC_WITH_CUDA
#    define LOAD_CUDA gpuipc_cuda_load
#else
#    define LOAD_CUDA NULL
#endif

#ifdef GPUIPC_WITH_HIP
#    define LOAD_HIP gpuipc_hip_load
#    define HIP_IS_LOADED gpuipc_hip_is_loaded()
#else
#    define LOAD_HIP NULL
#    define HIP_IS_LOADED false
#endif

static const gpuipc_vendor_t vendors[] = {{"cuda", "cuda", LOAD_CUDA}, {"hip", "rocm", LOAD_HIP}};

static const gpuipc_vendor_t *find(const char *word, bool by_accelerator)
{
    for (size_t i = 0; i < sizeof(vendors) / sizeof(vendors[0]); i++) {
        if (strcmp(word, by_accelerator ? vendors[i].accelerator : vendors[i].name) == 0) {
            return &vendors[i];
        }
    }
    return NULL;
}

const gpuipc_vendor_t *gpuipc_vendor_named(const char *name)
{
    return find(name, false);
}

const gpuipc_vendor_t *gpuipc_vendor_of_accelerator(const char *accelerator)
{
    return find(accelerator, true);
}

const gpuipc_vendor_t *gpuipc_vendor_at_hand(void)
{
    const gpuipc_vendor_t *cuda = gpuipc_vendor_named("cuda");
    const gpuipc_vendor_t *hip = gpuipc_vendor_named("hip");
    if (HIP_IS_LOADED && gpuipc_vendor_load(hip) != NULL) {
        return hip;
    }
    if (gpuipc_vendor_load(cuda) != NULL) {
        return cuda;
    }
    /* Distributions install HIP with UCX, on nodes that lack AMD's kernel driver too. */
    return access("/dev/kfd", F_OK) == 0 && gpuipc_vendor_load(hip) != NULL ? hip : NULL;
}

const gpuipc_device_t *gpuipc_vendor_load(const gpuipc_vendor_t *vendor)
{
    if (vendor->load == NULL) {
        gpuipc_error_set("this gpuipc was built without %s; configure it with --with-%s=DIR",
                         vendor->name, vendor->accelerator);
        return NULL;
    }
    return vendor->load();
}
