/*
 * The counts and displacements of a collective. They are ints before Open MPI 6.0. There a count is
 * a size_t, and an array is a tagged pointer, to ints or to the wide values of an MPI_..._c call.
 */
#ifndef GPUIPC_COMPAT_COUNTS_H
#define GPUIPC_COMPAT_COUNTS_H

#include "ompi_config.h"

#include <stdbool.h>
#include <stddef.h>

#if OMPI_MAJOR_VERSION >= 6

#    include "ompi/util/count_disp_array.h"

typedef size_t gpuipc_coll_count_t;
typedef ptrdiff_t gpuipc_coll_displacement_t;
typedef ompi_count_array_t gpuipc_coll_counts_t;
typedef ompi_disp_array_t gpuipc_coll_displacements_t;

#    define GPUIPC_COLL_ARRAY(kind, values) ompi_##kind##_array_create_c(values)
#    define GPUIPC_COLL_HAS(kind, array) (ompi_##kind##_array_ptr(array) != NULL)
#    define GPUIPC_COLL_AT(kind, array, index) ompi_##kind##_array_get(array, (size_t) (index))

#else

typedef int gpuipc_coll_count_t;
typedef int gpuipc_coll_displacement_t;
typedef const int *gpuipc_coll_counts_t;
typedef const int *gpuipc_coll_displacements_t;

/* The `kind` of an array is `count` or `disp`. */
#    define GPUIPC_COLL_ARRAY(kind, values) (values)
#    define GPUIPC_COLL_HAS(kind, array) ((array) != NULL)
#    define GPUIPC_COLL_AT(kind, array, index) ((array)[index])

#endif

#endif
