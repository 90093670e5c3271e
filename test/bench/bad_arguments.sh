#!/usr/bin/env bash
# gpuipc-bench names what is wrong with its arguments, before it starts MPI.
# shellcheck source=helpers.sh
source "$(dirname "$0")/helpers.sh"

# rejected MESSAGE ARGUMENT...
rejected() {
    expect 2 "$bench" "${@:2}"
    printed "$1"
}

expect 0 "$bench" --help
printed '^  free-loop '
expect 0 "$bench" --dry-run --memory pool,host window pingpong::1,2047M self:vmm

rejected "'--fast' is not an option" --fast
rejected "'-x' is not an option" -xy
rejected '--sizes needs a value' --sizes
rejected "'pong' is not a benchmark" pong
rejected "'disk' is not a kind of memory" --memory device,disk
rejected "'1.5M' is not a size" --sizes 1.5M
rejected "'-1' is not a size" pingpong:host:-1
rejected "'' is not a size" --sizes 8,
rejected "'0' is not between" --sizes 0
rejected "'2G' is not between" --sizes 2G
rejected "not 'nan'" --seconds nan
rejected 'multiples of 8, not 12' allreduce --sizes 12
rejected 'needs GPU memory' free-reuse:host
rejected 'multiples of 256, not 128' rows::128
rejected 'transpose-packed needs GPU memory' transpose-packed:host
rejected 'multiples of 4, not 6' coll-allreduce::6
rejected 'first-reduction must come first' coll-bcast first-reduction
rejected 'with one kind of memory and one size' first-reduction::8,16
rejected 'matrix is for device memory only' matrix:pool
rejected 'comm-dup takes no sizes' comm-dup:host:8
rejected 'startup needs a job of its own' startup pingpong
rejected 'startup takes no memory or sizes' startup:host
rejected 'raw is for pingpong on device memory only' --raw pingpong:pool
rejected 'raw is for pingpong on device memory only' --raw window
