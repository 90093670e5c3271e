/* Whether NVLink joins two NVIDIA devices. NVML is optional. */
#include "device/cuda_driver.h"
#include "util/library.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* NVML's header does not come with every toolkit; these parts of its interface are frozen. */
enum {
    NVML_OK = 0,
    P2P_INDEX_NVLINK = 2,
    P2P_STATUS_OK = 0
};

static struct {
    int (*init)(void);
    int (*by_uuid)(const char *uuid, void **device);
    int (*p2p_status)(void *first, void *second, int index, int *status);
    bool is_running;
} nvml;

/* Starting takes milliseconds, so it then runs for as long as the process. */
static void start(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    nvml.is_running = library != NULL && gpuipc_find_function(library, "nvmlInit_v2", &nvml.init) &&
                      gpuipc_find_function(library, "nvmlDeviceGetHandleByUUID", &nvml.by_uuid) &&
                      gpuipc_find_function(library, "nvmlDeviceGetP2PStatus", &nvml.p2p_status) &&
                      nvml.init() == NVML_OK;
}

static bool find_device(const gpuipc_uuid_t *uuid, void **device)
{
    char text[48] = "GPU";
    char *at = text + strlen(text);
    for (size_t i = 0; i < sizeof(uuid->bytes); i++) {
        bool group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        at += snprintf(at, 4, group ? "-%02x" : "%02x", uuid->bytes[i]);
    }
    return nvml.by_uuid(text, device) == NVML_OK;
}

gpuipc_fabric_t gpuipc_nvml_fabric(const gpuipc_uuid_t *local, const gpuipc_uuid_t *remote)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void) pthread_once(&once, start);
    void *near = NULL;
    void *far = NULL;
    int status = 0;
    if (!nvml.is_running || !find_device(local, &near) || !find_device(remote, &far) ||
        nvml.p2p_status(near, far, P2P_INDEX_NVLINK, &status) != NVML_OK) {
        return GPUIPC_FABRIC_UNKNOWN;
    }
    return status == P2P_STATUS_OK ? GPUIPC_FABRIC_NVLINK : GPUIPC_FABRIC_NONE;
}
