dnl PMIx: headers only, for the modex macros of Open MPI 5.0. 4.1 hides it.

AC_DEFUN([GPUIPC_PMIX], [
    ompi_bundled=
    AS_IF([test "$ompi_series" != 4.1],
        [GPUIPC_OMPI_DEPENDENCY([pmix], [pmix.h], [libpmix], [libpmix-dev])])
])
