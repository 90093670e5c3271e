dnl hwloc. The product needs only its headers, whose structures differ between versions 1 and 2.
dnl Substitutes HWLOC_CPPFLAGS, and for the unit tests HWLOC_LIBS and the conditional HAVE_HWLOC.

AC_DEFUN([GPUIPC_HWLOC], [
    GPUIPC_OMPI_BUNDLED([hwloc], [hwloc201], [hwloc/include])
    GPUIPC_OMPI_DEPENDENCY([hwloc], [hwloc.h], [libhwloc], [libhwloc-dev])
    AS_CASE([$hwloc_library], [*.so.5], [hwloc_major=1], [*.so.15], [hwloc_major=2], [hwloc_major=])
    AS_IF([test -n "$hwloc_major"], [
        GPUIPC_IF_COMPILES([-I$hwloc_incdir], [[
#include <hwloc.h>
_Static_assert(HWLOC_API_VERSION >> 16 == $hwloc_major, "another hwloc");
]], [], [GPUIPC_FAIL([$hwloc_incdir/hwloc.h is not of hwloc $hwloc_major, which Open MPI loads
($hwloc_library).],
            [Give the prefix of that hwloc with --with-hwloc=DIR.])])
    ])
])

dnl Use after GPUIPC_HWLOC. Without Open MPI, hwloc is optional and comes from --with-hwloc or /usr.
AC_DEFUN([GPUIPC_HWLOC_FLAGS], [
    AS_IF([test "$with_ompi" = no], [
        GPUIPC_DIRECTORY_OPTION([hwloc])
        GPUIPC_FIND_HEADER([hwloc_incdir], [hwloc.h], [${with_hwloc:-/usr}/include])
        AS_IF([test -n "$with_hwloc" && test -z "$hwloc_incdir"],
            [GPUIPC_FAIL([hwloc.h was not found in $with_hwloc/include.],
                         [Give the prefix of hwloc with --with-hwloc=DIR, or leave the option out.])])
        hwloc_library=`ls "$with_hwloc/lib/libhwloc.so" "$with_hwloc/lib64/libhwloc.so" \
            2>/dev/null | sed 1q`
        test -n "$with_hwloc" || hwloc_library=`$CC -print-file-name=libhwloc.so`
    ])
    GPUIPC_ADD_INCLUDE([HWLOC_CPPFLAGS], [$hwloc_incdir])
    AC_SUBST([HWLOC_CPPFLAGS])
    AC_SUBST([HWLOC_LIBS],
        ["-L${hwloc_library%/*} -Wl,-rpath,${hwloc_library%/*} -l:${hwloc_library##*/}"])
    GPUIPC_IF_COMPILES([$HWLOC_CPPFLAGS], [[
#include <hwloc.h>
_Static_assert(HWLOC_API_VERSION >= 0x20100, "too old");
]], [], [hwloc_library=])
    AM_CONDITIONAL([HAVE_HWLOC], [test -f "$hwloc_library"])
])
