#!/usr/bin/env bash
# The RPM builds, installs into Open MPI's prefix, and works wherever it is unpacked.
source "${0%/*}/helpers.sh"

succeeds "$checkout/packaging/build" rpm "$tarball" "${dependency_options[@]}"
package=$(echo "$sandbox/gpuipc-$version"-*."$(uname -m)".rpm)
succeeds rpm --query --package --requires --provides "$package"
! grep -E 'libmpi|mca_btl|libcuda' "$output" || fail "the package needs or offers these libraries"

mkdir root
rpm2archive - <"$package" | tar --extract --gzip --directory root
holds "root$ompi" "${tool_files[@]}" "${plugin_files[@]/#/lib/openmpi/}"
names_none "root$ompi" "$sandbox" "$ompi" "${PACKAGE_OMPI_SOURCE:?}"
load_module "$sandbox/root$ompi/share/modulefiles" gpuipc
transfers gpuipc-bench
