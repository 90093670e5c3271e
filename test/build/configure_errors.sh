#!/usr/bin/env bash
# configure stops at each missing or mismatched dependency, with its cause and its remedy.
source "${0%/*}/helpers.sh"

# refused CAUSE REMEDY OPTION...
refused() {
    local cause=$1 remedy=$2
    shift 2
    if configure "$@"; then
        fail "configure accepted $*"
    fi
    sed -i -n '/^configure: error:/,$p' "$output"
    output_has "$cause" "$remedy"
    echo "refused: $cause"
}

# Makes $ompi a stand-in for the real Open MPI, with a copy of its internal headers in
# $ompi/headers. Its programs pass the real ones' answers through the sed script $1.
ompi=$sandbox/ompi
make_ompi() {
    local program
    rm -rf "$ompi"
    mkdir -p "$ompi/bin"
    cp -rL --no-preserve=mode "$ompi_headers" "$ompi/headers"
    printf '%s\n' "s|$ompi_headers|$ompi/headers|g" "${1:-}" >"$ompi/answers.sed"
    for program in mpicc ompi_info; do
        printf '#!/bin/sh\n%q "$@" 2>&1 | sed -f %q\n' "$ompi_bindir/$program" "$ompi/answers.sed" \
            >"$ompi/bin/$program"
        chmod +x "$ompi/bin/$program"
    done
}

# Turns a macro of the stand-in's opal_config.h from 0 to 1, or from 1 to 0.
flip() {
    sed -i -e "s/^#define $1 0/#define $1 1/" -e t -e "s/^#define $1 1/#define $1 0/" \
        "$ompi/headers/opal_config.h"
}

# header DIRECTORY FILE TEXT
header() {
    mkdir -p "$sandbox/$1/include"
    echo "$3" >"$sandbox/$1/include/$2"
}

empty=$sandbox/empty
mkdir "$empty"
series=${ompi_version%.*}

refused "is not a directory" "--with-ompi=DIR" --with-ompi="$sandbox/absent"
refused "no mpicc in $empty/bin" "--with-ompi=DIR" --with-ompi="$empty"
refused "not an absolute path" ".openmpi/components" --with-component-dir=relative

make_ompi
rm "$ompi/bin/ompi_info"
refused "is not Open MPI's" "--with-ompi=DIR" --with-ompi="$ompi"

make_ompi 's/Open MPI [0-9.]*/Open MPI 3.1.6/'
refused "Open MPI 3.1.6, and gpuipc needs" "--with-ompi=DIR" --with-ompi="$ompi"

make_ompi 's/Open MPI [0-9.]*/Open MPI 5.0.2/'
refused "Open MPI 5.0.2, and gpuipc needs 5.0.3" "--with-ompi=DIR" --with-ompi="$ompi"

make_ompi
rm "$ompi/headers/opal_config.h"
refused "has no internal headers" "--with-devel-headers" --with-ompi="$ompi" --with-ompi-source=

make_ompi
flip OPAL_ENABLE_DEBUG
refused "about --enable-debug" "ompi_info --config" --with-ompi="$ompi"

make_ompi
flip OPAL_CUDA_SUPPORT
refused "about --with-cuda" "ompi_info --config" --with-ompi="$ompi"

make_ompi
echo '#error broken' >>"$ompi/headers/opal_config.h"
refused "internal headers do not compile" "config.log" --with-ompi="$ompi"

refused "is not a source tree of Open MPI" "Unpack Open MPI $series" --with-ompi-source="$empty"

mkdir -p "$sandbox/other/opal/mca/btl"
touch "$sandbox/other/opal/mca/btl/btl.h"
printf 'major=%s\nminor=%s\nrelease=99\n' "${series%.*}" "${series#*.}" >"$sandbox/other/VERSION"
refused "the source of Open MPI $series.99" "Unpack Open MPI $series" \
    --with-ompi-source="$sandbox/other"

refused "hwloc.h was not found in $empty" "--with-hwloc=DIR" --with-hwloc="$empty"
header hwloc hwloc.h '#define HWLOC_API_VERSION 0x00090000'
refused "which Open MPI loads" "--with-hwloc=DIR" --with-hwloc="$sandbox/hwloc"

refused "cuda.h was not found in $empty" "nvidia-cuda-runtime-cu12" --with-cuda="$empty"
header cuda cuda.h '#define CUDA_VERSION 11080'
refused "older than CUDA 12.0" "--with-cuda=DIR" --with-cuda="$sandbox/cuda"

refused "hip_runtime_api.h was not found in $empty" "libamdhip64-dev" --with-rocm="$empty"
mkdir -p "$sandbox/rocm/include/hip"
header rocm hip/hip_runtime_api.h '#define HIP_VERSION 50221153'
refused "older than ROCm 5.7" "--with-rocm=DIR" --with-rocm="$sandbox/rocm"

refused "-fsanitize=banana" "--enable-sanitizer=thread" --enable-sanitizer=banana

make_ompi
configure --with-ompi="$ompi" || fail "the stand-in Open MPI is refused even when nothing is wrong"
