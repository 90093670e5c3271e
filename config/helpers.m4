dnl What the checks of all dependencies share.

dnl GPUIPC_FAIL(WHAT IS WRONG, WHAT TO DO)
AC_DEFUN([GPUIPC_FAIL], [AC_MSG_ERROR([$1

$2
])])

dnl GPUIPC_DIRECTORY_OPTION(NAME)
dnl Leaves with_NAME empty or an absolute directory, and keeps it for "make distcheck".
AC_DEFUN([GPUIPC_DIRECTORY_OPTION], [
    m4_pushdef([value], [with_]m4_translit([$1], [-], [_]))
    AS_CASE(["$value"],
        [""|yes], [value=],
        [no], [GPUIPC_FAIL([--without-$1 is not supported.],
                           [Leave the option out, or give --with-$1=DIR.])],
        [test -d "$value" ||
             GPUIPC_FAIL([--with-$1: "$value" is not a directory.],
                         [Give --with-$1=DIR; "configure --help" says what DIR holds.])
         value=`cd "$value" && pwd`
         DEPENDENCY_OPTIONS="$DEPENDENCY_OPTIONS --with-$1='$value'"])
    AC_SUBST([DEPENDENCY_OPTIONS])
    m4_popdef([value])
])

dnl GPUIPC_VENDOR_OPTION(NAME)
dnl The same for a vendor of GPUs, where with_NAME may also stay "no". Sets NAME_required.
AC_DEFUN([GPUIPC_VENDOR_OPTION], [
    AS_CASE(["$with_$1"], [""|no], [$1_required=no], [$1_required=yes])
    AS_IF([test "$with_$1" = no], [DEPENDENCY_OPTIONS="$DEPENDENCY_OPTIONS --without-$1"],
        [GPUIPC_DIRECTORY_OPTION([$1])])
])

dnl GPUIPC_IF_COMPILES(CPPFLAGS, SOURCE, IF SO, IF NOT)
AC_DEFUN([GPUIPC_IF_COMPILES], [
    gpuipc_saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$1 $CPPFLAGS -std=c11"
    cp confdefs.h confdefs.saved
    : >confdefs.h
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM([$2])], [gpuipc_compiles=yes], [gpuipc_compiles=no])
    mv confdefs.saved confdefs.h
    CPPFLAGS=$gpuipc_saved_CPPFLAGS
    AS_IF([test $gpuipc_compiles = yes], [$3], [$4])
])

dnl GPUIPC_FIND_HEADER(VARIABLE, HEADER, DIRECTORIES)
dnl Sets VARIABLE to the first of DIRECTORIES that holds HEADER, or to nothing.
AC_DEFUN([GPUIPC_FIND_HEADER], [
    $1=
    for gpuipc_dir in $3; do
        if test -f "$gpuipc_dir/$2"; then
            $1=`cd "$gpuipc_dir" && pwd`
            break
        fi
    done
])

dnl GPUIPC_ADD_INCLUDE(VARIABLE, DIRECTORY)
dnl Naming /usr/include would reorder the compiler's own search path.
AC_DEFUN([GPUIPC_ADD_INCLUDE], [
    AS_CASE(["$2"], [""|/usr/include], [],
        [AS_CASE([" $$1 "], [*" $2 "*], [], [$1="${$1:+$$1 }-isystem $2"])])
])

dnl GPUIPC_OMPI_DEPENDENCY(NAME, HEADER, LIBRARY, DEBIAN PACKAGE)
dnl Finds the headers of a library that Open MPI's internal headers include. Unless --with-NAME
dnl says otherwise, they are those beside the copy that Open MPI loads, bundled or external.
dnl 4.1's bundled copies have no library, and are in ompi_bundled. Sets NAME_library and NAME_incdir.
AC_DEFUN([GPUIPC_OMPI_DEPENDENCY], [
    AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=DIR],
        [prefix of the $1 that Open MPI uses (default: found from Open MPI)])])
    GPUIPC_DIRECTORY_OPTION([$1])
    AC_MSG_CHECKING([for $2])
    $1_library=`ldd "$OMPI_LIBDIR/libopen-pal.so" 2>/dev/null |
        sed -n 's,^.*=> \(/.*/$3[[-.]][[^ /]]*\) .*,\1,p' | sed 1q`
    AS_IF([test -n "$with_$1"], [gpuipc_dirs="$with_$1/include $with_$1"], [
        ompi_dependency_incdirs="$ompi_dependency_incdirs $ompi_bundled"
        gpuipc_dirs="$ompi_bundled ${$1_library:+${$1_library%/*}/../include} $ompi_incdirs"
        gpuipc_dirs="$gpuipc_dirs ${ompi_made_headers:+$ompi_made_headers/bundled/include}"
        gpuipc_dirs="$gpuipc_dirs `pkg-config --variable=includedir $1 2>/dev/null` /usr/include"
    ])
    GPUIPC_FIND_HEADER([$1_incdir], [$2], [$gpuipc_dirs])
    AC_MSG_RESULT([${$1_incdir:-no}])
    AS_IF([test -z "$$1_incdir"],
        [GPUIPC_FAIL([$2 was not found${with_$1:+ in $with_$1}. Open MPI's internal headers include it.],
[Install the headers of the $1 that Open MPI uses (Debian and Ubuntu: $4),
or give their prefix with --with-$1=DIR.])])
    dnl A directory that the user named must come before Open MPI's bundled copy.
    AS_IF([test -n "$with_$1"],
        [GPUIPC_ADD_INCLUDE([OMPI_CPPFLAGS], [$$1_incdir])],
        [ompi_dependency_incdirs="$ompi_dependency_incdirs $$1_incdir"])
])
