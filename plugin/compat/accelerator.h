/*
 * The table of accelerator/gpuipc, from Open MPI 5.0 on. Until the runtime has started, and after
 * its end, all memory is the host's. Any thread may call it.
 *
 * Open MPI makes streams and events in MPI_Init, where no context may be made for them. So every
 * copy is over when its call returns, and streams and events hold nothing of the driver's.
 */
#ifndef GPUIPC_COMPAT_ACCELERATOR_H
#define GPUIPC_COMPAT_ACCELERATOR_H

#include "opal_config.h"

#include "opal/mca/accelerator/accelerator.h"

#include "device/vendor.h"

/* The last argument of `create_event`, which says from 6.0 on whether other processes share it. */
#if OPAL_MAJOR_VERSION >= 6
#    define GPUIPC_EVENT_IS_SHARED(argument) , argument
#else
#    define GPUIPC_EVENT_IS_SHARED(argument)
#endif

opal_accelerator_base_module_t *gpuipc_accelerator_table(const gpuipc_vendor_t *vendor);

/* The two that the wrap of Open MPI's copies has too, in wraps/device_copies.c. */
__typeof__(*opal_accelerator.check_addr) gpuipc_accelerator_check_addr;
__typeof__(*opal_accelerator.mem_copy) gpuipc_accelerator_mem_copy;

#endif
