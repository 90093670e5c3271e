/* Which GPU driver to use. */
#ifndef GPUIPC_COMPAT_DRIVER_H
#define GPUIPC_COMPAT_DRIVER_H

#include "device/vendor.h"

/*
 * The driver whose buffers Open MPI hands to its transports, or NULL and the error. `wanted` is the
 * user's choice, or NULL.
 */
const gpuipc_device_t *gpuipc_find_driver(const gpuipc_vendor_t *wanted);

#endif
