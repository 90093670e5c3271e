#!/usr/bin/env bash
# The Debian package builds, passes lintian, and works through its module wherever it is unpacked.
source "${0%/*}/helpers.sh"

builder=$checkout/packaging/build
refused "cannot be part of a package's name" "$builder" deb "$tarball" --name 'My SDK'
refused "is not a release tarball" "$builder" deb "$0"

forbid_autotools git curl wget
succeeds "$builder" deb "$tarball" --name site "${dependency_options[@]}"
none_was_used
succeeds lintian --allow-root --fail-on error,warning gpuipc-site_*.deb

dpkg-deb --extract gpuipc-site_*.deb root
dpkg-deb --extract gpuipc-site-dbgsym_*deb symbols
names_none root "$sandbox" "$ompi" "${PACKAGE_OMPI_SOURCE:?}"
names_none symbols "$sandbox" "$ompi" "$PACKAGE_OMPI_SOURCE"
load_module "$sandbox/root/usr/share/modulefiles" "gpuipc/$version-site"
transfers gpuipc-bench
