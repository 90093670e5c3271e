/* The vendors of GPUs, of which a build may leave some out. Constant. */
#ifndef GPUIPC_DEVICE_VENDOR_H
#define GPUIPC_DEVICE_VENDOR_H

#include "device/device.h"

typedef struct {
    /* As the parameter `vendor` names it. */
    const char *name;
    /* As Open MPI names its accelerator component, and configure its option. */
    const char *accelerator;
    /* NULL where the build has no headers of this vendor. */
    const gpuipc_device_t *(*load)(void);
} gpuipc_vendor_t;

/* NULL if there is none. */
const gpuipc_vendor_t *gpuipc_vendor_named(const char *name);
const gpuipc_vendor_t *gpuipc_vendor_of_accelerator(const char *accelerator);

/* The vendor whose library the process has, or else the first that loads. NULL if none does. */
const gpuipc_vendor_t *gpuipc_vendor_at_hand(void);

/* Returns NULL and sets the error if the build or the machine lacks what the vendor needs. */
const gpuipc_device_t *gpuipc_vendor_load(const gpuipc_vendor_t *vendor);

#endif
