/* What can be told of pml/ucx from outside. */
#ifndef GPUIPC_COMPAT_UCX_H
#define GPUIPC_COMPAT_UCX_H

#include "device/vendor.h"

/* After the choice of the PML. Whether that is pml/ucx, with a UCX that takes the vendor's memory.
 */
bool gpuipc_ucx_takes_memory_of(const gpuipc_vendor_t *vendor);

#endif
