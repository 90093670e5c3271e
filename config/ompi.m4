dnl The installed Open MPI: its programs, its version, and how MPI programs link with it.
dnl Substitutes MPICC, MPIRUN, OMPI_INFO, OMPI_BINDIR, OMPI_LIBDIR, OMPI_LIBS (for the plugin),
dnl OMPI_VERSION, MPI_CPPFLAGS, MPI_LIBS, MPI_LIBRARIES (without a path), STANDARD_ABI_INCDIR,
dnl componentdir and the conditionals HAVE_OMPI, HAVE_ACCELERATORS and HAVE_STANDARD_ABI.

m4_define([GPUIPC_OMPI_SERIES], [6.0, 5.0 or 4.1])

AC_DEFUN([GPUIPC_OMPI], [
    AC_ARG_WITH([ompi], [AS_HELP_STRING([--with-ompi=DIR],
        [prefix of Open MPI (default: that of the mpicc on PATH); --without-ompi builds only
         common/, the emulator and the unit tests])])
    AS_IF([test "$with_ompi" = no], [DEPENDENCY_OPTIONS=--without-ompi], [
        GPUIPC_DIRECTORY_OPTION([ompi])
        GPUIPC_OMPI_PROGRAMS
        GPUIPC_OMPI_VERSION
        GPUIPC_OMPI_FLAGS
    ])
    AM_CONDITIONAL([HAVE_OMPI], [test "$with_ompi" != no])
    AM_CONDITIONAL([HAVE_ACCELERATORS], [test "$ompi_series" != 4.1])
    AM_CONDITIONAL([HAVE_STANDARD_ABI], [test -n "$STANDARD_ABI_INCDIR"])
])

dnl GPUIPC_OMPI_INFO(VARIABLE, KEY): one value of "ompi_info --parsable".
AC_DEFUN([GPUIPC_OMPI_INFO], [$1=`AS_ECHO(["$ompi_report"]) | sed -n 's/^$2://p' | sed 1q`])

AC_DEFUN([GPUIPC_OMPI_PROGRAMS], [
    AC_MSG_CHECKING([for Open MPI's mpicc])
    AS_IF([test -n "$with_ompi"], [MPICC=$with_ompi/bin/mpicc], [MPICC=`command -v mpicc`])
    AS_IF([test ! -x "$MPICC"], [
        AC_MSG_RESULT([no])
        GPUIPC_FAIL([there is no mpicc in ${with_ompi:-PATH}${with_ompi:+/bin}.],
[Give the prefix of a CUDA-aware Open MPI GPUIPC_OMPI_SERIES with --with-ompi=DIR, or let
"contrib/quickstart demo" build one.])])
    AC_MSG_RESULT([$MPICC])

    AC_SUBST([MPICC])
    AC_SUBST([OMPI_BINDIR], [`cd "${MPICC%/*}" && pwd`])
    AC_SUBST([MPIRUN], [$OMPI_BINDIR/mpirun])
    AC_SUBST([OMPI_INFO], [$OMPI_BINDIR/ompi_info])
    ompi_report=`"$OMPI_INFO" --parsable --path all --config 2>&AS_MESSAGE_LOG_FD`
    GPUIPC_OMPI_INFO([ompi_prefix], [path:prefix])
    ompi_incdirs=`"$MPICC" --showme:incdirs 2>&AS_MESSAGE_LOG_FD` || ompi_prefix=
    AS_IF([test -z "$ompi_prefix"],
        [GPUIPC_FAIL([$MPICC is not Open MPI's, or no working ompi_info is beside it.],
                     [Give the prefix of Open MPI GPUIPC_OMPI_SERIES with --with-ompi=DIR.])])
])

AC_DEFUN([GPUIPC_OMPI_VERSION], [
    AC_MSG_CHECKING([the version of Open MPI])
    ompi_version=`"$MPICC" --showme:version 2>&1 | sed -n 's/.*Open MPI \([[0-9.]]*\).*/\1/p'`
    AC_MSG_RESULT([${ompi_version:-unknown}])
    AC_SUBST([OMPI_VERSION], [$ompi_version])
    ompi_series=${ompi_version%.*}
    AS_CASE([$ompi_series], [6.0|5.0|4.1], [],
        [GPUIPC_FAIL([$MPICC is of Open MPI $ompi_version, and gpuipc needs GPUIPC_OMPI_SERIES.],
[Give the prefix of Open MPI GPUIPC_OMPI_SERIES with --with-ompi=DIR, or let
"contrib/quickstart demo" build one.])])
    dnl Their headers spell a flag of the single-copy framework otherwise.
    AS_CASE([$ompi_version], [5.0.0|5.0.1|5.0.2],
        [GPUIPC_FAIL([$MPICC is of Open MPI $ompi_version, and gpuipc needs 5.0.3 or later.],
[Give the prefix of a later release with --with-ompi=DIR, or let "contrib/quickstart demo"
build one.])])
])

AC_DEFUN([GPUIPC_OMPI_FLAGS], [
    GPUIPC_OMPI_INFO([OMPI_LIBDIR], [path:libdir])
    AC_SUBST([OMPI_LIBDIR])
    for gpuipc_dir in $ompi_incdirs; do
        GPUIPC_ADD_INCLUDE([MPI_CPPFLAGS], [$gpuipc_dir])
    done
    AC_SUBST([MPI_CPPFLAGS])
    GPUIPC_FIND_HEADER([STANDARD_ABI_INCDIR], [standard_abi/mpi.h], [$ompi_incdirs])
    AC_SUBST([STANDARD_ABI_INCDIR], [${STANDARD_ABI_INCDIR:+$STANDARD_ABI_INCDIR/standard_abi}])
    dnl "-l:" keeps libtool from reading Open MPI's .la files, which would bind us to the libraries
    dnl behind them. A RUNPATH, unlike an RPATH, yields to LD_LIBRARY_PATH. Both let one binary
    dnl run in any Open MPI of the series.
    AC_SUBST([MPI_LIBRARIES], [-l:libmpi.so])
    dnl From 6.0 on, the objects behind MPI's predefined handles lie in a library beneath.
    AS_IF([test "$ompi_series" = 6.0], [MPI_LIBRARIES="$MPI_LIBRARIES -l:libopen_mpi.so"])
    AC_SUBST([MPI_LIBS],
        ["-L$OMPI_LIBDIR -Wl,-rpath,$OMPI_LIBDIR -Wl,--enable-new-dtags $MPI_LIBRARIES"])
    dnl A program may load MPI with RTLD_LOCAL, so the plugin must name the libraries whose symbols
    dnl it uses. The loader does without an auxiliary one that it cannot find. So the plugin still
    dnl loads in another series, and can say that it does not fit. 6.0's libopen_mpi comes with its
    dnl libmpi. If it were named, 4.1 would find it among the system's, and fail to load it.
    OMPI_LIBS=
    for gpuipc_library in libopen-pal.so libmpi.so; do
        ompi_soname=`$OBJDUMP -p "$OMPI_LIBDIR/$gpuipc_library" 2>/dev/null |
            sed -n 's/^ *SONAME *//p'`
        OMPI_LIBS="$OMPI_LIBS${ompi_soname:+ -Wl,--auxiliary=$ompi_soname}"
    done
    AC_SUBST([OMPI_LIBS])
])

AC_DEFUN([GPUIPC_COMPONENT_DIR], [
    AC_ARG_WITH([component-dir], [AS_HELP_STRING([--with-component-dir=DIR],
        [where to install the plugin (default: Open MPI's own component directory, or
         LIBDIR/openmpi when --prefix, --exec-prefix or --libdir is given)])])
    GPUIPC_OMPI_INFO([ompi_componentdir], [path:pkglibdir])
    AS_CASE([$with_component_dir],
        [/*], [componentdir=$with_component_dir],
        [""], [AS_IF([test "$prefix $exec_prefix $libdir" = 'NONE NONE ${exec_prefix}/lib'],
                     [componentdir=$ompi_componentdir], [componentdir='${libdir}/openmpi'])],
        [GPUIPC_FAIL([--with-component-dir: "$with_component_dir" is not an absolute path.],
                     [Give one, such as --with-component-dir=\$HOME/.openmpi/components.])])
    AS_IF([test "$prefix" = NONE], [prefix=$ompi_prefix])
    AC_SUBST([componentdir])
])
