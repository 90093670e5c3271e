# shellcheck shell=bash
# HIP for building and for the emulator: headers, and Open MPI's own component for ROCm. Neither
# needs a GPU or a runtime.

: "${cache:?}"

hip_header_version() {
    awk '$1 == "#define" && $2 ~ /^HIP_VERSION_M[AI]/ { printf "%s%s", dot, $3; dot = "." }' \
        "$1/include/hip/hip_version.h"
}

has_hip_headers() {
    [[ -f $1/include/hip/hip_runtime_api.h ]] &&
        printf '5.7\n%s\n' "$(hip_header_version "$1")" | sort --version-sort --check=quiet
}

# Sets rocm_home, which holds include/hip, or is empty if there is to be no HIP.
prepare_hip() {
    case ${GPUIPC_ROCM:-} in
    "") find_rocm || use_debian_hip_headers trixie || rocm_home='' ;;
    none) rocm_home='' ;;
    *)
        rocm_home=$(realpath -m "$GPUIPC_ROCM")
        has_hip_headers "$rocm_home" ||
            die "GPUIPC_ROCM: there is no include/hip of ROCm 5.7 or later in $rocm_home." \
                "Name a ROCm, or set GPUIPC_ROCM=none to build for CUDA alone."
        ;;
    esac
    say "HIP headers: ${rocm_home:-none}${rocm_home:+/include}"
}

find_rocm() {
    for rocm_home in ${ROCM_PATH:+"$ROCM_PATH"} /opt/rocm /usr; do
        has_hip_headers "$rocm_home" && return
    done
    return 1
}

# use_debian_hip_headers SUITE: sets rocm_home, or fails.
use_debian_hip_headers() {
    rocm_home=$cache/hip-headers-$1
    [[ -e $rocm_home/.complete || -n $(debian_mirrors) ]] &&
        once "$rocm_home" take_from_debian "$1" libamdhip64-dev usr/include "$rocm_home"
}

# take_from_debian SUITE PACKAGE PATTERN DIRECTORY: moves those files of the package there.
# A suite's version moves on, so its signature vouches for the package, not a checksum of ours.
# The caller tests the outcome, which turns `set -e` off: hence the exit.
take_from_debian() {
    local mirror state=${scratch:?}/apt log=$cache/logs/$2-$1.log
    private_apt "$state"
    for mirror in $(debian_mirrors); do
        say "taking $2 from Debian's $1"
        echo "deb $mirror $1 main" >"$state/sources.list"
        {
            apt-get -c "$state/apt.conf" -o Acquire::Languages=none update &&
                in_directory "$scratch" apt-get -c "$state/apt.conf" download "$2/$1" &&
                dpkg-deb --extract "$scratch/$2"_*.deb "$scratch/files" &&
                find "$scratch/files" -path "$scratch/files/$3" -prune -exec mv -t "$4" {} +
        } >"$log" 2>&1 </dev/null && return
        say "it is not to be had there; see $log"
    done
    exit 1
}

# The component accelerator/rocm is all that --with-rocm adds to Open MPI's transfers, and it has one
# ROCm's constants compiled in. Call prepare_openmpi and set rocm_home first. Sets rocm_component.
prepare_rocm_component() {
    rocm_component=${ompi_prefix:?}-rocm-$(hip_header_version "$rocm_home")/mca_accelerator_rocm.so
    once "${rocm_component%/*}" build_rocm_component
}

build_rocm_component() {
    local sources=("${ompi_source:?}"/opal/mca/accelerator/rocm/*.c) version
    version=$(hip_header_version "$rocm_home")
    say "building Open MPI's accelerator component for ROCm $version"
    # An empty library of the runtime's name makes the component ask for that name.
    gcc -shared -x c /dev/null -Wl,-soname,"libamdhip64.so.${version%.*}" -o "${scratch:?}/hip.so"
    logged "$cache/logs/rocm-component.log" gcc -shared -fPIC -O2 -D__HIP_PLATFORM_AMD__ \
        -I"$ompi_prefix/include/openmpi" -I"$ompi_prefix/include" -I"$ompi_source" \
        -I"$rocm_home/include" "${sources[@]}" -Wl,--no-as-needed "$scratch/hip.so" \
        -o "$rocm_component"
}
