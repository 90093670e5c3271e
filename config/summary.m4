dnl The last words of configure. Use after AC_OUTPUT, which settles the prefix.

AC_DEFUN([GPUIPC_SUMMARY], [
    AS_IF([test "$silent" != yes], [
        AS_ECHO([""])
        AS_ECHO(["gpuipc $PACKAGE_VERSION"])
        AS_IF([test "$with_ompi" = no],
            [GPUIPC_SUMMARY_LINE([Open MPI], [none: only common/, the emulator and the unit tests])],
            [GPUIPC_SUMMARY_OMPI])
        GPUIPC_SUMMARY_LINE([CUDA headers], [${cuda_version:-none}${CUDA_INCDIR:+ in $CUDA_INCDIR}])
        GPUIPC_SUMMARY_LINE([CUDA runtime], [${CUDART_LIBDIR:-none: tests that need it will skip}])
        GPUIPC_SUMMARY_LINE([HIP headers], [${rocm_version:-none}${ROCM_INCDIR:+ in $ROCM_INCDIR}])
        GPUIPC_SUMMARY_LINE([Compiler], [$CC ${WARN_CFLAGS%" \$(PATH_MAPS)"} $CFLAGS])
    ])
    AS_IF([test "$ompi_series$ompi_cuda" = 4.1no], [AC_MSG_WARN([this Open MPI 4.1 was built without CUDA, so gpuipc will carry host buffers only.
No plugin can add GPU support to 4.1. Use any Open MPI from 5.0.3 on, such as conda-forge's.])])
])

AC_DEFUN([GPUIPC_SUMMARY_OMPI], [
    GPUIPC_SUMMARY_LINE([Open MPI],
        [$ompi_version in $ompi_prefix (CUDA-aware: $ompi_cuda, ROCm-aware: $ompi_rocm, debug: $ompi_debug)])
    GPUIPC_SUMMARY_LINE([Internal headers], [$OMPI_HEADERS${OMPI_SOURCE:+, $OMPI_SOURCE}])
    GPUIPC_SUMMARY_LINE([hwloc headers], [$hwloc_incdir])
    GPUIPC_SUMMARY_LINE([PMIx headers], [$pmix_incdir])
    GPUIPC_SUMMARY_LINE([libevent headers], [$libevent_incdir])
    dnl Directories refer to each other up to three deep: componentdir, libdir, exec_prefix, prefix.
    summary_plugin=$componentdir summary_tools=$bindir summary_data=$datadir
    for summary_level in 1 2 3; do
        eval "summary_plugin=\"$summary_plugin\" summary_tools=\"$summary_tools\""
        eval "summary_data=\"$summary_data\""
    done
    GPUIPC_SUMMARY_LINE([Tools go to], [$summary_tools])
    GPUIPC_SUMMARY_LINE([Plugin goes to], [$summary_plugin])
    AS_CASE([$summary_plugin], ["$ompi_componentdir"|"$HOME/.openmpi/components"], [],
        [dnl mpirun would hand the parameter's short name to PMIx too, which warns of every file there.
         GPUIPC_SUMMARY_LINE([To use it there],
            [export OMPI_MCA_opal_mca_base_component_path=$summary_plugin:SYSTEM_DEFAULT])
         GPUIPC_SUMMARY_LINE([or], [module use $summary_data/modulefiles; module load gpuipc])])
])

AC_DEFUN([GPUIPC_SUMMARY_LINE], [printf '  %-18s %s\n' "$1:" "$2"])
