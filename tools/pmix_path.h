/*
 * Debian's PMIx sets mca_base_component_path in its own parameter file. mpirun hands that to the
 * ranks, which then find no plugin, though ompi_info does.
 */
#ifndef GPUIPC_TOOLS_PMIX_PATH_H
#define GPUIPC_TOOLS_PMIX_PATH_H

#include "openmpi.h"

/* The name of that file, which the caller frees. NULL if there is none, or another setting wins. */
char *pmix_path_file(const openmpi_t *mpi);

#endif
