/*
 * accelerator/gpuipc, which tells Open MPI of device memory where no accelerator of its own is at
 * work: in a build without GPU support, and in conda's. Open MPI 4.1 has no such framework. These
 * are called from one thread, in MPI_Init.
 */
#ifndef GPUIPC_ACCELERATOR_COMPONENT_H
#define GPUIPC_ACCELERATOR_COMPONENT_H

#include "device/vendor.h"

/* The vendor that it serves. NULL, and the error says why, unless Open MPI has selected it. */
const gpuipc_vendor_t *gpuipc_accelerator_vendor(void);

/*
 * Once device buffers are known to reach every rank, and every reduction. MPIX_Query_cuda_support
 * and its like look only at the selected component's name, so it takes that of its vendor.
 * Transports have started by now, so none takes it for Open MPI's own.
 */
void gpuipc_accelerator_claim_support(void);

#endif
