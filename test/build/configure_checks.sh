#!/usr/bin/env bash
# Which builds check their locks, and which builds with a sanitizer hold the plugin.
# shellcheck source=helpers.sh
source "$(dirname "$0")/helpers.sh"

makefile_has() {
    grep -qE -- "$1" "$sandbox/build/Makefile"
}

checks_locks() {
    makefile_has '^DEFS = .*-DGPUIPC_CHECK_LOCKS'
}

builds_plugin() {
    makefile_has '^am__append_[0-9]+ = .*btl_gpuipc'
}

configure --without-ompi || fail "configure"
! checks_locks || fail "a plain build checks its locks"
configure --without-ompi --enable-debug || fail "configure --enable-debug"
checks_locks || fail "--enable-debug does not check locks"

if ! configure --enable-sanitizer=address; then
    output_has "cannot build with -fsanitize=address"
    echo "the compiler has no AddressSanitizer"
    exit 77
fi
checks_locks || fail "a build with a sanitizer does not check locks"
builds_plugin || fail "--enable-sanitizer with --with-ompi leaves out the plugin"

mapfile -t gpu_options < <(printf '%s\n' "${dependency_options[@]}" | grep -E 'cuda|rocm')
PATH=$ompi_bindir:$PATH configure_with --enable-sanitizer=address "${gpu_options[@]}" ||
    fail "configure --enable-sanitizer"
! builds_plugin || fail "--enable-sanitizer alone builds the plugin"
