# shellcheck shell=bash
# What the benchmark's tests share. They run on the emulator, whatever GPU the machine has.
set -euo pipefail

: "${top_builddir:?run this through make check}" "${OMPI_BINDIR:?run this through make check}"
bench=$top_builddir/test/bench/gpuipc-bench
plugin_directory=$top_builddir/btl_gpuipc/.libs
export LD_LIBRARY_PATH=$top_builddir/test/emulator/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_opal_cuda_support=1

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
    echo "FAILED: $*"
    exit 1
}

skip() {
    echo "$*"
    exit 77
}

skip_when_quick() {
    [[ -z ${GPUIPC_TEST_QUICK:-} ]] || skip "left out of a quick run"
}

# on_ranks N COMMAND...
on_ranks() {
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
        OMPI_MCA_opal_mca_base_component_path=$plugin_directory:SYSTEM_DEFAULT \
        timeout 120 "$OMPI_BINDIR/mpirun" --oversubscribe --bind-to none --mca pml ob1 \
        --mca btl gpuipc -n "$@"
}

# expect STATUS COMMAND...: keeps the command's output for `printed`.
expect() {
    local status=0
    "${@:2}" >"$scratch/output" 2>&1 || status=$?
    cat "$scratch/output"
    [[ $status == "$1" ]] || fail "exit status $status, not $1, from: ${*:2}"
}

printed() {
    grep -qE -- "$1" "$scratch/output" || fail "no line matches: $1"
}

not_printed() {
    ! grep -qE -- "$1" "$scratch/output" || fail "a line matches: $1"
}

[[ -x $bench ]] || fail "$bench is not built"
