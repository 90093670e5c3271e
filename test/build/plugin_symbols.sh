#!/usr/bin/env bash
# The plugin exports its components alone, needs no GPU library, and carries no path of this machine.
source "${0%/*}/helpers.sh"

nm --dynamic --defined-only --format=posix "$plugin" | cut -d' ' -f1 >"$output"
frameworks=(btl coll op)
[[ $ompi_version == 4.* ]] || frameworks=(accelerator "${frameworks[@]}")
[[ $(<"$output") == "$(printf 'mca_%s_gpuipc_component\n' "${frameworks[@]}")" ]] ||
    fail "the plugin exports these symbols"

nm --dynamic --undefined-only --format=posix "$plugin" >"$output"
if grep -E '^(cu[A-Z]|cuda[A-Z]|nvml|hip[A-Z])' "$output"; then
    fail "the plugin needs symbols of a GPU library"
fi

readelf --dynamic "$plugin" >"$output"
if grep NEEDED "$output" | grep -vE '\[(lib(c|m|dl|rt|pthread|open-pal|pmix|hwloc)\.so|ld-linux)'; then
    fail "the plugin needs a library that is neither libc's nor Open MPI's"
fi
if grep -E 'RPATH|RUNPATH' "$output"; then
    fail "the plugin has a run path, which ties it to one installation of Open MPI"
fi
