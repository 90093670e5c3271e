#!/usr/bin/env bash
# With hooks on, what an idle rank asks of the driver does not grow with its exported buffers.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

buffers=2000
# A message takes about 12 questions with CUDA, and 30 with HIP.
most_for_a_message=40
most_in_a_second=1500

must_pass GPUIPC_EMULATOR_FAIL_CALLER=_gpuipc.so "GPUIPC_EMULATOR_CALLS=$CASE_SCRATCH/calls" \
    mca.btl_base_verbose=10 bounce_limit=0 watcher_cost "$buffers" 2
! says 'is not hooked' || fail "a function that frees is not hooked"
grep -a -e 'while idle' -e 'was noticed' "$output"

calls=$(awk '$1 ~ /PointerGetAttribute/ { sum += $2 } END { print sum + 0 }' "$CASE_SCRATCH/calls")
most=$((CASE_RANKS * (buffers * most_for_a_message + (SECONDS + 1) * most_in_a_second)))
echo "$calls questions about pointers, of at most $most"
((calls >= buffers && calls <= most)) || fail "$calls questions about pointers"
