/* What differs between the series in the interface of a coll component. */
#ifndef GPUIPC_COMPAT_COLL_H
#define GPUIPC_COMPAT_COLL_H

#include "ompi_config.h"

#include "ompi/communicator/communicator.h"

#if OMPI_MAJOR_VERSION == 4
#    define GPUIPC_COLL_BASE_VERSION MCA_COLL_BASE_VERSION_2_0_0
#else
#    define GPUIPC_COLL_BASE_VERSION MCA_COLL_BASE_VERSION_2_4_0
#endif

/* UINT32_MAX if its ranks know it by different ids, as those of a session's communicator do. */
static inline uint32_t gpuipc_communicator_id(ompi_communicator_t *comm)
{
#if OMPI_MAJOR_VERSION == 4
    return ompi_comm_get_cid(comm);
#else
    return OMPI_COMM_IS_GLOBAL_INDEX(comm) ? ompi_comm_get_local_cid(comm) : UINT32_MAX;
#endif
}

#endif
