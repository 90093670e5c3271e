dnl Open MPI's internal headers. They are the installed ones, completed from the source tree of
dnl the same release; or, where none are installed, those of a configured source tree of the same
dnl series. Those that contrib/ompi-headers made come before any that are installed. Last come
dnl our stand-ins for the few that Open MPI never installs.
dnl Substitutes OMPI_CPPFLAGS, OMPI_HEADERS (where opal_config.h is) and OMPI_SOURCE.

AC_DEFUN([GPUIPC_OMPI_HEADERS], [
    AC_ARG_WITH([ompi-source], [AS_HELP_STRING([--with-ompi-source=DIR],
        [Open MPI's source tree, for the internal headers that it does not install])])
    GPUIPC_DIRECTORY_OPTION([ompi-source])
    AC_SUBST([OMPI_SOURCE], [$with_ompi_source])

    AC_MSG_CHECKING([for Open MPI's internal headers])
    GPUIPC_OMPI_INFO([ompi_pkgincludedir], [path:pkgincludedir])
    GPUIPC_FIND_HEADER([ompi_installed_headers], [opal_config.h],
        [$ompi_incdirs $ompi_pkgincludedir])
    ompi_made_headers=
    AS_IF([test -n "$OMPI_SOURCE" && test -d "$OMPI_SOURCE/bundled"],
        [ompi_made_headers=$OMPI_SOURCE ompi_installed_headers=])
    GPUIPC_FIND_HEADER([OMPI_HEADERS], [opal_config.h],
        [$ompi_installed_headers ${OMPI_SOURCE:+$OMPI_SOURCE/opal/include}])
    AC_MSG_RESULT([${OMPI_HEADERS:-no}])
    AS_IF([test -z "$OMPI_HEADERS"],
        [GPUIPC_FAIL([the Open MPI in $ompi_prefix has no internal headers (opal_config.h).],
["contrib/quickstart install" makes them, and builds and installs gpuipc. Or give
--with-ompi-source=DIR the tree that Open MPI was built in, or what contrib/ompi-headers
makes. Or rebuild Open MPI with --with-devel-headers.])])
    AS_IF([test -n "$OMPI_SOURCE"], [GPUIPC_OMPI_SOURCE_VERSION])
    GPUIPC_OMPI_LAYOUT
])

dnl Use after the checks of the libraries whose headers Open MPI's include.
AC_DEFUN([GPUIPC_OMPI_CPPFLAGS], [
    for gpuipc_dir in $OMPI_HEADERS $ompi_made_headers $ompi_incdirs $ompi_dependency_incdirs \
        ${OMPI_SOURCE:+$OMPI_SOURCE $OMPI_SOURCE/opal/include $OMPI_SOURCE/ompi/include}; do
        AS_IF([test -d "$gpuipc_dir"], [GPUIPC_ADD_INCLUDE([OMPI_CPPFLAGS], [$gpuipc_dir])])
    done
    dnl In 4.1, the headers of libmpi include those of its launcher.
    AS_IF([test -n "$OMPI_SOURCE" && test -d "$OMPI_SOURCE/orte/include"],
        [GPUIPC_ADD_INCLUDE([OMPI_CPPFLAGS], [$OMPI_SOURCE/orte/include])])
    GPUIPC_ADD_INCLUDE([OMPI_CPPFLAGS], [`cd "$srcdir" && pwd`/plugin/compat/missing])
    AC_SUBST([OMPI_CPPFLAGS])
    AC_SUBST([OMPI_HEADERS])

    AC_MSG_CHECKING([whether components compile])
    GPUIPC_IF_COMPILES([$OMPI_CPPFLAGS], [[
#include "opal_config.h"
#include "opal/mca/btl/btl.h"
#include "opal/util/proc.h"
#if OPAL_MAJOR_VERSION == 4
#include "opal/mca/pmix/pmix.h"
#else
#include "opal/mca/accelerator/accelerator.h"
#include "opal/mca/pmix/pmix-internal.h"
#endif
#include "ompi/mca/coll/base/coll_base_util.h"
#include "ompi/op/op.h"
]], [AC_MSG_RESULT([yes])], [
        AC_MSG_RESULT([no])
        GPUIPC_FAIL([Open MPI's internal headers do not compile with: $OMPI_CPPFLAGS],
[config.log has the compiler's message. Give Open MPI's source tree with
--with-ompi-source=DIR, and the libraries that it was built with by --with-hwloc,
--with-pmix and --with-libevent.])])
])

dnl GPUIPC_OMPI_BUNDLED(FRAMEWORK, COMPONENT, DIRECTORIES BELOW THE COMPONENT)
dnl Sets ompi_bundled to those directories if 4.1 was built with its own copy of a library. They
dnl may be split between the installed headers and the source tree.
AC_DEFUN([GPUIPC_OMPI_BUNDLED], [
    ompi_bundled=
    AS_IF([grep '^#define MCA_$1_IMPLEMENTATION_HEADER ".*/$2/' "$OMPI_HEADERS/opal_config.h" \
               >/dev/null], [
        for gpuipc_root in $OMPI_HEADERS $OMPI_SOURCE; do
            for gpuipc_dir in $3; do
                gpuipc_dir=$gpuipc_root/opal/mca/$1/$2/$gpuipc_dir
                test ! -d "$gpuipc_dir" || ompi_bundled="$ompi_bundled $gpuipc_dir"
            done
        done
    ])
])

AC_DEFUN([GPUIPC_OMPI_SOURCE_VERSION], [
    AS_IF([test ! -f "$OMPI_SOURCE/opal/mca/btl/btl.h" || test ! -f "$OMPI_SOURCE/VERSION"],
        [GPUIPC_FAIL([$OMPI_SOURCE is not a source tree of Open MPI.],
            [Unpack Open MPI $ompi_version and give its top directory with --with-ompi-source=DIR.])])
    ompi_source_version=`sed -n -e 's/^major=//p' -e 's/^minor=//p' -e 's/^release=//p' \
        "$OMPI_SOURCE/VERSION" | paste -s -d . -`
    AS_IF([test -n "$ompi_installed_headers"],
        [test "$ompi_source_version" = "$ompi_version"],
        [test "${ompi_source_version%.*}" = "${ompi_version%.*}"])
    AS_IF([test $? -ne 0],
        [GPUIPC_FAIL([$OMPI_SOURCE is the source of Open MPI $ompi_source_version, but $ompi_version is installed
in $ompi_prefix.],
            [Unpack Open MPI $ompi_version and give its top directory with --with-ompi-source=DIR.])])
])

dnl Debugging changes the layout of every object, and CUDA support that of a BTL module.
AC_DEFUN([GPUIPC_OMPI_LAYOUT], [
    GPUIPC_OMPI_INFO([ompi_debug], [option:debug])
    AS_IF(["$OMPI_INFO" --parsable --param mpi all --level 9 2>&AS_MESSAGE_LOG_FD |
           grep -E 'mpi_built_with_cuda_support:value:(true|1)' >/dev/null],
        [ompi_cuda=yes], [ompi_cuda=no])
    AS_IF([grep '^#define OPAL_ROCM_SUPPORT 1' "$OMPI_HEADERS/opal_config.h" >/dev/null],
        [ompi_rocm=yes], [ompi_rocm=no])
    GPUIPC_OMPI_SETTING([OPAL_ENABLE_DEBUG], [$ompi_debug], [--enable-debug])
    GPUIPC_OMPI_SETTING([OPAL_CUDA_SUPPORT], [$ompi_cuda], [--with-cuda])
])

dnl GPUIPC_OMPI_SETTING(MACRO, INSTALLED VALUE, OPTION OF OPEN MPI)
AC_DEFUN([GPUIPC_OMPI_SETTING], [
    AS_IF([grep '^#define $1 1' "$OMPI_HEADERS/opal_config.h" >/dev/null],
        [ompi_setting=yes], [ompi_setting=no])
    AS_IF([test "$ompi_setting" != "$2"],
        [GPUIPC_FAIL([$OMPI_HEADERS/opal_config.h disagrees with the Open MPI in
$ompi_prefix about $3 (headers: $ompi_setting, installed: $2).],
[Configure the source tree with the options that "ompi_info --config" shows, or give the
tree that this Open MPI was built in with --with-ompi-source=DIR.])])
])
