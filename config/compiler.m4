dnl Warnings and sanitizers. Substitutes WARN_CFLAGS (the product), TEST_CFLAGS (test/) and
dnl SANITIZER, which is empty without one.

AC_DEFUN([GPUIPC_COMPILER], [
    AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror],
        [make warnings in the plugin and in gpuipc-info errors])], [], [enable_werror=no])
    AC_ARG_ENABLE([sanitizer], [AS_HELP_STRING([--enable-sanitizer=LIST],
        [build with -fsanitize=LIST: "address,undefined" or "thread"; unless --with-ompi is
         given too, only common/, the emulator and the unit tests are built])], [], [enable_sanitizer=no])
    AC_ARG_ENABLE([debug], [AS_HELP_STRING([--enable-debug],
        [assert the order of locks (default: with a sanitizer, or for a debug build of
         Open MPI)])])

    AC_MSG_CHECKING([for C11 with atomics])
    GPUIPC_IF_COMPILES([], [[#include <stdatomic.h>]], [AC_MSG_RESULT([yes])], [
        AC_MSG_RESULT([no])
        GPUIPC_FAIL([$CC does not compile C11 with <stdatomic.h>.],
                    [Name a recent GCC or Clang with CC=COMPILER.])])

    AC_SUBST([TEST_CFLAGS], ["-std=c11 -Wall -Wextra"])
    AC_SUBST([WARN_CFLAGS], ["$TEST_CFLAGS -Wconversion"])
    AS_IF([test "$enable_werror" != no], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])

    dnl Only a process that has the sanitizer's runtime can load an instrumented plugin, so none is
    dnl built for an Open MPI that merely happens to be on PATH.
    AS_IF([test "$enable_sanitizer" != no && test -z "${with_ompi+given}"], [with_ompi=no])
])

AC_DEFUN([GPUIPC_SANITIZER], [
    AS_IF([test "$enable_sanitizer" != no], [
        CFLAGS="$CFLAGS -fsanitize=$enable_sanitizer -fno-sanitize-recover=all"
        CFLAGS="$CFLAGS -fno-omit-frame-pointer"
        AC_MSG_CHECKING([whether $CC links with -fsanitize=$enable_sanitizer])
        AC_LINK_IFELSE([AC_LANG_PROGRAM()], [AC_MSG_RESULT([yes])], [
            AC_MSG_RESULT([no])
            GPUIPC_FAIL([$CC cannot build with -fsanitize=$enable_sanitizer.],
[Give --enable-sanitizer=address,undefined or --enable-sanitizer=thread, and install
the compiler's sanitizer libraries.])])
        AC_SUBST([SANITIZER], [$enable_sanitizer])
    ])
])
