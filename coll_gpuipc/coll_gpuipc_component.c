/* What Open MPI loads: registration and selection. */
#include "compat/ompi_abi.h"

static int component_register(void)
{
    return OMPI_ERR_NOT_AVAILABLE;
}

__attribute__((visibility("default"))) gpuipc_coll_component_t mca_coll_gpuipc_component = {
    .collm_version = {GPUIPC_COLL_VERSION, .mca_register_component_params = component_register},
};
