#!/usr/bin/env bash
# The tarball is whole, and builds in another directory without autotools. What it installs into a
# prefix of its own names no build path, works through its module after a move, and is removed whole.
source "${0%/*}/helpers.sh"

tar --extract --file "$tarball"
source=$sandbox/gpuipc-$version
git -C "$checkout" ls-files | grep -v '^\.' | LC_ALL=C sort | LC_ALL=C comm -23 - <(files "$source") \
    >"$output"
[[ ! -s $output ]] || fail "the tarball lacks these files; add them to a Makefile.am"
succeeds grep -Fx "Version:        $version" "$source/packaging/rpm/gpuipc.spec"
succeeds grep -F "gpuipc ($version-" "$source/packaging/debian/changelog"
succeeds grep -Fx "  version: $version" "$source/packaging/conda/recipe.yaml"
succeeds grep -rF "version(\"$version\"" "$source/packaging/spack"

forbid_autotools git curl wget apt-get pip
touch unpacked
mkdir build
cd build
prefix=$sandbox/prefix
succeeds "$source/configure" --disable-tests --enable-werror --prefix="$prefix" "${dependency_options[@]}"
succeeds make -j2

succeeds make install DESTDIR="$sandbox/stage"
[[ ! -e $prefix ]] || fail "DESTDIR was ignored"
holds "$sandbox/stage$prefix" "${tool_files[@]}" "${plugin_files[@]/#/lib/openmpi/}"
succeeds make uninstall DESTDIR="$sandbox/stage"
holds "$sandbox/stage"

succeeds make install
succeeds readelf --sections "$prefix/lib/openmpi/mca_btl_gpuipc.so"
printed debug_info
names_none "$prefix" "$sandbox" "$checkout" "${PACKAGE_OMPI_SOURCE:?}" "$ompi/include"
succeeds make distclean
holds .
cd ..
find "$source" -newer unpacked >"$output"
[[ ! -s $output ]] || fail "the build wrote into the source tree"
none_was_used
rm -r build "$source"

(
    load_module "$prefix/share/modulefiles" gpuipc
    transfers gpuipc-bench
)
(
    export OMPI_MCA_mca_base_component_path=$HOME
    load_module "$prefix/share/modulefiles" gpuipc
    succeeds on_emulator ompi_info --all --parsable
    printed "component_path:value:.$prefix/lib/openmpi:$HOME:"
)

moved="$sandbox/else where"
mv "$prefix" "$moved"
succeeds on_emulator "$moved/bin/gpuipc-info" --json
printed "Link $moved/lib/openmpi/mca_btl_gpuipc.so and the links beside it into"

load_module "$moved/share/modulefiles" "gpuipc/$version"
transfers gpuipc-bench
! grep -qi pmix "$output" || fail "PMIx complains of the module's component path"
succeeds on_emulator gpuipc-info --mca pml ob1
printed "$moved/lib/openmpi/mca_btl_gpuipc.so"
printed "gpuipc carries the device messages"
printed "^Collectives +coll/gpuipc"

MODULEPATH=$moved/share/modulefiles succeeds tclsh /usr/lib/*/modulecmd.tcl bash unload gpuipc
# shellcheck disable=SC1090
source "$output"
[[ $PATH != *"$moved"* && ! -v OMPI_MCA_opal_mca_base_component_path ]] || fail "unloading left something"
