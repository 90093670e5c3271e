#!/usr/bin/env bash
# The plugin is installed where the options say, and configure's summary tells the truth about it.
source "${0%/*}/helpers.sh"

# goes_to DIRECTORY OPTION...
goes_to() {
    local expected=$1 directory
    shift
    configure "$@" || fail "configure refused $*"
    # shellcheck disable=SC2016 # make expands it
    directory=$(MAKEFLAGS='' make -s --no-print-directory -C "$sandbox/build/btl_gpuipc" -o Makefile \
        --eval 'destination: ; @echo $(componentdir)' destination)
    [[ $directory == "$expected" ]] || fail "with '$*' the plugin goes to $directory, not $expected"
    output_has "Plugin goes to:    $expected "
}

goes_to "$(ompi_path pkglibdir)"
goes_to /opt/gpuipc/lib/openmpi --prefix=/opt/gpuipc
output_has "OMPI_MCA_opal_mca_base_component_path=/opt/gpuipc/lib/openmpi:" \
    "module use /opt/gpuipc/share/modulefiles;"
goes_to /opt/gpuipc/lib64/openmpi --prefix=/opt/gpuipc --libdir=/opt/gpuipc/lib64
goes_to /opt/components --prefix=/opt/gpuipc --with-component-dir=/opt/components
