#include "ompi_abi.h"

#include "util/report.h"

bool gpuipc_ompi_abi_check(void)
{
    gpuipc_error_set("it was built for an Open MPI whose communicators have another layout");
    return ompi_communicator_t_class.cls_sizeof == sizeof(ompi_communicator_t);
}
