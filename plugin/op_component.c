#include "op_component.h"

#include "compat/ompi_abi.h"

_Thread_local bool gpuipc_operands_are_on_host;

static int component_register(void)
{
    return OMPI_ERR_NOT_AVAILABLE;
}

__attribute__((visibility("default"))) ompi_op_base_component_t mca_op_gpuipc_component = {
    .opc_version = {OMPI_OP_BASE_VERSION_1_0_0, GPUIPC_COMPONENT_NAME,
                    .mca_register_component_params = component_register},
};
