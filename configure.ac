AC_PREREQ([2.69])
AC_INIT([gpuipc], [0.1.0])
AC_CONFIG_SRCDIR([config/ompi.m4])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([config])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

CPPFLAGS="-D_GNU_SOURCE $CPPFLAGS"
AC_PROG_CC
AC_PROG_LN_S
AM_PROG_AR
AM_PROG_AS
LT_INIT([disable-static])

GPUIPC_COMPILER
GPUIPC_OMPI
AS_IF([test "$with_ompi" != no], [
    GPUIPC_OMPI_HEADERS
    GPUIPC_HWLOC
    GPUIPC_PMIX
    GPUIPC_LIBEVENT
    GPUIPC_OMPI_CPPFLAGS
    GPUIPC_COMPONENT_DIR
])
GPUIPC_HWLOC_FLAGS
GPUIPC_ROCM
GPUIPC_CUDA
GPUIPC_SANITIZER
GPUIPC_INSTALL

# Autoconf's own definitions would clash with those of opal_config.h, so none is passed on.
: >confdefs.h
AC_DEFINE([GPUIPC_VERSION], ["AC_PACKAGE_VERSION"])
AS_IF([test -n "$CUDA_INCDIR"], [AC_DEFINE([GPUIPC_WITH_CUDA])])
AS_IF([test -n "$ROCM_INCDIR"], [AC_DEFINE([GPUIPC_WITH_HIP])])
AS_CASE([$enable_debug:$enable_sanitizer:$ompi_debug], [no:*|:no:no|:no:], [],
    [AC_DEFINE([GPUIPC_CHECK_LOCKS])])

AC_CONFIG_FILES([
    Makefile
    btl_gpuipc/Makefile
    coll_gpuipc/Makefile
    common/Makefile
    packaging/Makefile
    plugin/Makefile
    test/Makefile
    test/bench/Makefile
    test/build/Makefile
    test/build/settings.sh
    test/emulator/Makefile
    test/mpi/Makefile
    test/support/Makefile
    test/unit/Makefile
    tools/Makefile
])
AC_OUTPUT

GPUIPC_SUMMARY
