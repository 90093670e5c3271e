#!/usr/bin/env bash
# Of the sanitizers' reports, the runner of the MPI cases passes over only those that come from
# Open MPI's leaks and atomics.
# shellcheck source=helpers.sh
source "$(dirname "$0")/helpers.sh"

# stack MODULE...
stack() {
    local module number=0
    for module in "$@"; do
        echo "    #$((number++)) /opt/gpuipc/$module+0x10"
    done
    echo
}

theirs=$(stack libtsan.so.2 libmpi.so.40 mca_btl_gpuipc.so threads)
ours=$(stack libasan.so.8 libc.so.6 mca_btl_gpuipc.so libmpi.so.40)

leak() {
    printf '%s\n' '==7==ERROR: LeakSanitizer: detected memory leaks' '' \
        'Direct leak of 8 byte(s) in 1 object(s) allocated from:' "$1" '' \
        'SUMMARY: AddressSanitizer: 8 byte(s) leaked in 1 allocation(s).'
}

# warning KIND HEADING STACK HEADING STACK
warning() {
    printf '%s\n' ================== "WARNING: ThreadSanitizer: $1 (pid=7)" "  $2" "$3" '' \
        "  $4" "$5" '' '  Thread T1 (tid=8, running) created by main thread at:' "$ours" '' \
        "SUMMARY: ThreadSanitizer: $1" ==================
}

# race STACK STACK [STACK OF THE ALLOCATION]
race() {
    warning 'data race' 'Write of size 8 at 0x10 by thread T1:' "$1" \
        'Previous atomic read of size 8 at 0x10 by main thread:' \
        "$2${3:+$'\n\n  Location is heap block of size 8 at 0x10 allocated by main thread:\n'$3}"
}

# on_stack HEADING STACK STACK
on_stack() {
    warning 'data race' "$1 at 0x10 by thread T1:" "$2" \
        'Previous write of size 8 at 0x10 by main thread:' "$3"$'\n\n  Location is stack of main thread.'
}

circle() {
    warning 'lock-order-inversion (potential deadlock)' \
        'Mutex M1 acquired here while holding mutex M2 in thread T1:' "$1" \
        'Mutex M2 acquired here while holding mutex M1 in main thread:' "$2"
}

# judged STATUS COMMAND...: the verdict on what the command prints, between reports that never count.
judged() {
    local status=0
    { race "$theirs" "$theirs" && "${@:2}" && leak "$theirs"; } >"$sandbox/log"
    "$checkout/test/mpi/sanitizer-reports" "$sandbox/log" >"$output" 2>"$sandbox/errors" || status=$?
    [[ ! -s $sandbox/errors ]] || fail "$(<"$sandbox/errors")"
    ((status == $1)) || fail "status $status for: ${*:2}"
}

judged 0 circle "$theirs" "$theirs"
judged 1 circle "$theirs" "$ours"
judged 1 race "$ours" "$theirs"
judged 1 race "$theirs" "$ours"
judged 0 race "$theirs" "$ours" "$theirs"
judged 1 race "$theirs" "$ours" "$ours"
judged 1 race "$ours" "$ours" "$theirs"
judged 0 on_stack 'Atomic read of size 1' "$theirs" "$ours"
judged 1 on_stack 'Atomic read of size 1' "$ours" "$ours"
judged 1 on_stack 'Read of size 8' "$theirs" "$ours"
judged 1 leak "$ours"
output_has "Direct leak" "(mca_btl_gpuipc.so+0x10)"
judged 1 warning heap-use-after-free 'Write of size 8:' "$theirs" 'Previous write of size 8:' "$theirs"
judged 1 printf '%s\n' '==7==ERROR: AddressSanitizer: heap-buffer-overflow' "$theirs"
judged 1 echo 'SUMMARY: UndefinedBehaviorSanitizer: signed-integer-overflow a.c:1:1 in'
