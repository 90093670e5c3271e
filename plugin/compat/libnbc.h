/* A fault of coll/libnbc: it frees neither the schedule nor the buffer of a persistent request. */
#ifndef GPUIPC_COMPAT_LIBNBC_H
#define GPUIPC_COMPAT_LIBNBC_H

#include "ompi_config.h"

#include "ompi/communicator/communicator.h"
#include "ompi/request/request.h"

/*
 * Frees those two for an inactive request of `comm`, which must itself be freed next. It leaves
 * alone any request that is not libnbc's, or not laid out as in the releases that we know.
 */
void gpuipc_libnbc_free_schedule(ompi_request_t *request, const ompi_communicator_t *comm);

#endif
