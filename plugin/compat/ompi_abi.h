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

/* The plugin must load in a series that lacks such a symbol, to say that it does not fit. */
#if OMPI_MAJOR_VERSION == 4
#    pragma weak ompi_group_get_proc_ptr_raw
#endif

/*
 * Whether the running Open MPI lays these structures out as the headers of this build do. Call it
 * after gpuipc_abi_check has passed, and before touching any of them. False sets the error.
 */
bool gpuipc_ompi_abi_check(void);

/*
 * The communicator's coll modules, as mca_coll_base_avail_coll_t by rising priority. Never read
 * `c_coll->module_list` or a module's `base_data`: their places depend on the running release.
 */
opal_list_t *gpuipc_coll_modules_of(const ompi_communicator_t *comm);

#endif
