# shellcheck shell=bash
# The part of .ci/run that builds common/ in other ways, and runs its unit tests.

: "${work:?}"

sanitized_unit_tests() {
    local directory=$1
    prepare_dependencies
    build_tree "$directory" --enable-sanitizer="$2" --with-cuda="${cuda_home:?}" \
        --with-hwloc="${ompi_prefix:?}" --without-rocm
    export UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1
    run_tests "$directory/test/unit" -j "${test_jobs:?}"
}

# qemu has no memory policies, and AMD's runtime is not built for aarch64.
aarch64_unit_tests() {
    if [[ $(uname -m) == aarch64 ]]; then
        say "skipped: this machine is aarch64, so every other suite covers it"
        return 77
    fi
    prepare_dependencies
    build_tree "$work/aarch64" --host=aarch64-linux-gnu --without-ompi --enable-werror \
        --with-cuda="$cuda_home" --with-rocm="${rocm_home:-no}"
    export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
    # shellcheck disable=SC2016 # make expands it
    run_tests "$work/aarch64/test/unit" -j "$test_jobs" LOG_COMPILER=qemu-aarch64 \
        TESTS='$(filter-out numa hip_runtime,$(unit_tests))'
}

unit_suites() {
    suite "ASan and UBSan" "$work/asan" sanitized_unit_tests "$work/asan" address,undefined
    suite "TSan" "$work/tsan" sanitized_unit_tests "$work/tsan" thread
    suite "aarch64" "$work/aarch64" aarch64_unit_tests
}
