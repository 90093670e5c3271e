dnl What is built, and what the installed files may know of the machine that built them.
dnl Use GPUIPC_INSTALL last: it needs the directories of all dependencies.

AC_DEFUN([GPUIPC_INSTALL], [
    AC_ARG_ENABLE([tests], [AS_HELP_STRING([--disable-tests],
        [build only what is installed, and leave out the emulator and the tests])])
    AS_IF([test "$enable_tests$with_ompi" = nono],
        [GPUIPC_FAIL([a build without Open MPI holds nothing but tests.],
                     [Leave out --disable-tests.])])
    AM_CONDITIONAL([WITH_TESTS], [test "$enable_tests" != no])

    AS_CASE(["$prefix$bindir$datarootdir"], [*" "*],
        [GPUIPC_FAIL([libtool cannot install into a directory with a space in its path.],
                     [Give another --prefix.])])

    AC_ARG_ENABLE([rpath], [AS_HELP_STRING([--disable-rpath],
        [give the installed gpuipc-bench no run path to Open MPI's libraries])])
    AM_CONDITIONAL([WITH_RPATH], [test "$enable_rpath" != no])

    dnl The reports of a sanitizer are more useful with whole paths.
    AS_IF([test "$enable_sanitizer" = no], [GPUIPC_HIDE_PATHS])
])

dnl Keeps the directories of this build out of the debugging information and out of __FILE__.
dnl Where several mappings match a path, GCC takes the last.
AC_DEFUN([GPUIPC_HIDE_PATHS], [
    AC_MSG_CHECKING([whether $CC can keep build paths out of its output])
    GPUIPC_IF_COMPILES([-ffile-prefix-map=/a=b], [], [
        AC_MSG_RESULT([yes])
        for gpuipc_dir in $OMPI_CPPFLAGS $MPI_CPPFLAGS $CUDA_CPPFLAGS $ROCM_CPPFLAGS; do
            AS_CASE([$gpuipc_dir], [/*], [GPUIPC_MAP_PATH([$gpuipc_dir], [include])])
        done
        GPUIPC_MAP_PATH([$srcdir], [.])
        GPUIPC_MAP_PATH([.], [.])
        WARN_CFLAGS="$WARN_CFLAGS \$(PATH_MAPS)" TEST_CFLAGS="$TEST_CFLAGS \$(PATH_MAPS)"
    ], [AC_MSG_RESULT([no])])
    AC_SUBST([PATH_MAPS])
])

dnl GPUIPC_MAP_PATH(DIRECTORY, NAME): the compiler may see DIRECTORY with or without its links.
AC_DEFUN([GPUIPC_MAP_PATH], [
    for gpuipc_map in "`cd "$1" && pwd -P`" "`cd "$1" && pwd`"; do
        gpuipc_map="'-ffile-prefix-map=$gpuipc_map=$2'"
        AS_CASE([$PATH_MAPS], [*"$gpuipc_map"*], [], [PATH_MAPS="$PATH_MAPS $gpuipc_map"])
    done
])
