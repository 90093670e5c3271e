/* The counters, as MPI_T performance variables. */
#ifndef GPUIPC_PVARS_H
#define GPUIPC_PVARS_H

#include "util/counters.h"

void gpuipc_pvars_register(gpuipc_counters_t *values);

#endif
