# shellcheck shell=bash
# The part of .ci/run that builds common/ for aarch64, and runs its unit tests.

: "${work:?}"

# qemu has no memory policies, and AMD's runtime is not built for aarch64.
aarch64_unit_tests() {
    if [[ $(uname -m) == aarch64 ]]; then
        say "skipped: this machine is aarch64, so every other suite covers it"
        return 77
    fi
    prepare_dependencies
    build_tree "$work/aarch64" --host=aarch64-linux-gnu --without-ompi --enable-werror \
        --with-cuda="${cuda_home:?}" --with-rocm="${rocm_home:-no}"
    export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
    # shellcheck disable=SC2016 # make expands it
    run_tests "$work/aarch64/test/unit" -j "${test_jobs:?}" LOG_COMPILER=qemu-aarch64 \
        TESTS='$(filter-out numa hip_runtime hook_hip_files,$(unit_tests))'
}
