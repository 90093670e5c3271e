/* What differs between the series in the interface of a coll component. */
#ifndef GPUIPC_COMPAT_COLL_H
#define GPUIPC_COMPAT_COLL_H

#include "ompi_config.h"

#include "ompi/communicator/communicator.h"

#if OMPI_MAJOR_VERSION == 4
#    define GPUIPC_COLL_BASE_VERSION MCA_COLL_BASE_VERSION_2_0_0
#elif OMPI_MAJOR_VERSION == 5
#    define GPUIPC_COLL_BASE_VERSION MCA_COLL_BASE_VERSION_2_4_0
#else
#    define GPUIPC_COLL_BASE_VERSION MCA_COLL_BASE_VERSION_3_0_0
#endif

/*
 * From 6.0 on a module puts its functions in the communicator's table, and takes them out again.
 * Before, the base copies its slots, counts the references and calls `disable` once for each slot.
 */
#define GPUIPC_COLL_MODULES_INSTALL_THEMSELVES (OMPI_MAJOR_VERSION >= 6)

/* The component of Open MPI's own that stages device buffers through the host. */
#define GPUIPC_COLL_STAGING_COMPONENT (OMPI_MAJOR_VERSION >= 6 ? "accelerator" : "cuda")

/* Whether this rank has asserted by memory allocation kinds that it passes no device buffer. */
static inline bool gpuipc_communicator_is_for_host(const ompi_communicator_t *comm)
{
#if OMPI_MAJOR_VERSION >= 6
    return OMPI_COMM_CHECK_ASSERT_NO_ACCEL_BUF(comm);
#else
    (void) comm;
    return false;
#endif
}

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
