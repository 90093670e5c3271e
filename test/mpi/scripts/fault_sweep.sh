#!/usr/bin/env bash
# Fails each driver function that gpuipc calls, at its "first" call or at a "later" one. A job may
# go on with right data, get an MPI error, or abort with a message that names the call.
# A second argument names another program than under_faults.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

job_seconds=30
program=${2:-under_faults}
calls=$CASE_SCRATCH/calls
export GPUIPC_EMULATOR_FAIL_CALLER=_gpuipc.so

# Lines of "function call-number". Polls are called a varying number of times, so a later call
# is never past the 20th.
plan() {
    awk -v when="$1" '
        $2 > most[$1] { most[$1] = $2 }
        END {
            for (name in most) {
                later = int(most[name] / 2) + 1
                if (when == "first") print name, 1
                else if (later > 1) print name, (later < 20 ? later : 20)
            }
        }' "$calls" | sort
}

outcome() {
    if says 'Segmentation fault|Bus error|Illegal instruction'; then
        echo "BAD: a crash"
    elif ((status == 124)); then
        echo "BAD: a hang"
    elif says 'wrong data'; then
        echo "BAD: wrong data"
    elif ! says 'injected failure'; then
        echo "BAD: the call was not reached"
    elif ((status == 0)); then
        echo "right data"
    elif says 'got an MPI error'; then
        echo "an MPI error"
    elif grep -av 'injected failure' "$output" | tr '\n' ' ' | grep -aq "gpuipc:.*$1"; then
        echo "an abort that names the call"
    else
        echo "BAD: status $status and no cause"
    fi
}

must_pass "GPUIPC_EMULATOR_CALLS=$calls" "$program" paths
mapfile -t faults < <(plan "$1")
((${#faults[@]} >= 10)) || fail "only ${#faults[@]} functions were noted"

bad=0
for fault in "${faults[@]}"; do
    attempt "GPUIPC_EMULATOR_FAIL=${fault/ /:}" "$program"
    result=$(outcome "${fault% *}")
    if [[ $result == BAD* ]]; then
        echo "${fault/ /:}: $result"
        sed '/^-*$/d' "$output" | sed -n '1,6s/^/    /p'
        bad=$((bad + 1))
    else
        echo "${fault/ /:}: $result" >>"$CASE_SCRATCH/good"
    fi
done
cat "$CASE_SCRATCH/good"
((bad == 0))
