# shellcheck shell=bash
# The HIP part of .ci/run: its inputs, and the MPI cases on the emulator's HIP face.

: "${cache:?}" "${build:?}"
hip_runtime_home=$cache/conda-hip-runtime-6.3.3

# Debian's suites, which between them have ROCm 5.7, 6 and 7.
hip_suites=(trixie sid experimental)

# What runs as each release, beside Open MPI's own accelerator/rocm: frees and pools. All cases run
# as 7.2 in Debian 13. large-allocation shows what the older releases do otherwise with a huge message.
hip_version_cases='free|reuse|per-pool|release-off|cache-of-one|cache-overflow|finalize|killed'
hip_version_cases+='|device-reset|every-path|large-allocation|last-error|real-runtime'

create_hip_runtime() {
    say "installing conda-forge's HIP runtime in $hip_runtime_home"
    logged "$cache/logs/hip-runtime.log" micromamba create --yes --root-prefix "${scratch:?}" \
        --prefix "$hip_runtime_home/env" --override-channels --channel conda-forge \
        hip-runtime-amd=6.3.3
}

# Whatever cannot be had is left out, and the tests that need it skip.
fetch_hip_inputs() {
    local suite version
    for suite in "${hip_suites[@]}"; do
        use_debian_hip_headers "$suite" || continue
        version=$(hip_header_version "$rocm_home")
        once "$cache/hip-library-$suite" take_from_debian "$suite" "libamdhip64-${version%.*}" \
            'usr/lib/*/libamdhip64.so.*.*' "$cache/hip-library-$suite" || true
    done
    if [[ $(uname -m) == x86_64 ]] && have micromamba; then
        once "$hip_runtime_home" create_hip_runtime || true
    fi
}

hip_header_homes() {
    local suite
    for suite in "${hip_suites[@]}"; do
        [[ ! -e $cache/hip-headers-$suite/.complete ]] || echo "$cache/hip-headers-$suite"
    done
}

export_hip_inputs() {
    GPUIPC_TEST_HIP_HEADERS=$(hip_header_homes | sed 's,$,/include,' | paste -sd :)
    GPUIPC_TEST_HIP_FILES=$(find "$cache" -maxdepth 2 -path '*/hip-library-*/lib*' | paste -sd :)
    export GPUIPC_TEST_HIP_HEADERS GPUIPC_TEST_HIP_FILES
    [[ ! -e $hip_runtime_home/.complete ]] || export GPUIPC_TEST_HIP_RUNTIME=$hip_runtime_home/env/lib
}

# hip_mpi_tests RELEASE PATTERN: the cases that match, with the emulator as that release of ROCm.
hip_mpi_tests() {
    local rocm_home
    leave_environment
    for rocm_home in $(hip_header_homes) ''; do
        [[ -z $rocm_home || $(hip_header_version "$rocm_home") == "${1%.*}".* ]] && break
    done
    if [[ -z $rocm_home ]] || ! grep -q '^ROCM_INCDIR = .' "$build/Makefile"; then
        say "skipped: there are no headers of ROCm ${1%.*}, or the build has no HIP"
        return 77
    fi
    prepare_rocm_component
    export GPUIPC_TEST_VENDOR=hip GPUIPC_TEST_DRIVER=emulator GPUIPC_TEST_ROCM=$1
    export GPUIPC_TEST_ROCM_COMPONENT=${rocm_component:?}
    cases_for hip | grep -E "$2" | run_cases "$build"
}

hip_suites_all() {
    local release
    suite "HIP as ROCm 7.2" "$build/test/mpi" hip_mpi_tests 7.2 \
        "$hip_version_cases|$(start_up_cases)|^(hip-|accelerator|every-|windows$|datatypes$|coll-re)"
    for release in 6.4 5.7; do
        suite "HIP as ROCm $release" "$build/test/mpi" hip_mpi_tests "$release" "$hip_version_cases"
    done
}
