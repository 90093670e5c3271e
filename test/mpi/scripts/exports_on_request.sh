#!/usr/bin/env bash
# On ROCm 7 a buffer is exported only for a receiver that maps it. Each rank exports its ring.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

count() {
    awk -v name="$2" '$1 == name { sum += $2 } END { print sum + 0 }' "$CASE_SCRATCH/$1"
}

export GPUIPC_EMULATOR_FAIL_CALLER=_gpuipc.so GPUIPC_EMULATOR_ROCM=7.2

must_pass "GPUIPC_EMULATOR_CALLS=$CASE_SCRATCH/full" cache_max_entries=0 under_faults
exports=$(count full hipIpcGetMemHandle)
((exports == CASE_RANKS)) || fail "$exports exports although the cache has no room"

must_pass "GPUIPC_EMULATOR_CALLS=$CASE_SCRATCH/usual" close_early=0 under_faults
exports=$(count usual hipIpcGetMemHandle)
opens=$(count usual hipIpcOpenMemHandle)
((exports > CASE_RANKS && exports == opens)) || fail "$exports exports for $opens opens"

# Both ranks have windows, and only one is reached.
must_pass "GPUIPC_EMULATOR_CALLS=$CASE_SCRATCH/windows" window_atomics
exports=$(count windows hipIpcGetMemHandle)
opens=$(count windows hipIpcOpenMemHandle)
((exports > 0 && exports == opens)) || fail "$exports exports for $opens opens of windows"

must_pass "GPUIPC_EMULATOR_CALLS=$CASE_SCRATCH/burst" cache_max_entries=1 cache_overflow 16 1
exports=$(count burst hipIpcGetMemHandle)
opens=$(count burst hipIpcOpenMemHandle)
((exports <= opens)) || fail "$exports exports for $opens opens in a burst"
