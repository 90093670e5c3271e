/*
 * The structures of libmpi that the coll and op components use. Unlike those of a BTL, they change
 * between the releases of a series, and with more of Open MPI's configure options.
 */
#ifndef GPUIPC_COMPAT_OMPI_ABI_H
#define GPUIPC_COMPAT_OMPI_ABI_H

#include "ompi_config.h"

#include "ompi/communicator/communicator.h"
#include "ompi/datatype/ompi_datatype.h"
#include "ompi/mca/coll/base/coll_base_util.h"
#include "ompi/mca/coll/coll.h"
#include "ompi/op/op.h"
#include "ompi/request/request.h"

#include <stdbool.h>

/* The bytes that a coll module must leave after its `super`, which grows in later releases. */
#define GPUIPC_COLL_MODULE_SPARE 256

#define GPUIPC_COMPONENT_NAME                                                                      \
    .mca_component_name = "gpuipc",                                                                \
    MCA_BASE_MAKE_VERSION(component, OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION)

#if OMPI_MAJOR_VERSION == 4
typedef mca_coll_base_component_2_0_0_t gpuipc_coll_component_t;
#    define GPUIPC_COLL_VERSION MCA_COLL_BASE_VERSION_2_0_0, GPUIPC_COMPONENT_NAME
#else
typedef mca_coll_base_component_2_4_0_t gpuipc_coll_component_t;
#    define GPUIPC_COLL_VERSION MCA_COLL_BASE_VERSION_2_4_0, GPUIPC_COMPONENT_NAME
#endif

/*
 * Whether the running Open MPI lays these structures out as the headers of this build do. Call it
 * after gpuipc_abi_check has passed, and before touching any of them. False sets the error.
 */
bool gpuipc_ompi_abi_check(void);

#endif
