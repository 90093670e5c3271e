/*
 * op/gpuipc. Open MPI applies a predefined operation with the processor, wherever the operands are.
 * This component takes those that are in device memory through the host.
 */
#ifndef GPUIPC_OP_COMPONENT_H
#define GPUIPC_OP_COMPONENT_H

#include <stdbool.h>

/* While a thread has this set, its reductions are spared the questions to the driver. */
extern _Thread_local bool gpuipc_operands_are_on_host;

#endif
