#!/usr/bin/env bash
# Parameters take effect from every source, and from files as people save them.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

# Each job sets a size and a switch: the summary appears, and shows the size of the ring.
has_ring() {
    must_say "ring_bytes $1.0 MiB"
    ! says 'is not a parameter|bad parameter' || fail "$job: a good parameter was refused"
}

must_pass --mca btl_gpuipc_ring_size 6m --mca btl_gpuipc_summary on -- every_path
has_ring 6
must_pass ring_size=0.0078125GiB summary=TRUE every_path
has_ring 8
must_pass parameters_by_mpi_t ring_size 10M summary 1
has_ring 10

mkdir -p "$CASE_SCRATCH/home/.openmpi"
file=$CASE_SCRATCH/home/.openmpi/mca-params.conf
printf '%s\r\n' '# From Windows' 'btl_gpuipc_ring_size = "12M"  # a comment' \
    $'btl_gpuipc_summary=true \t' "btl_gpuipc_vendor = 'auto'" 'btl_gpuipc_use_ipc = yes' >"$file"
must_pass "HOME=$CASE_SCRATCH/home" every_path
has_ring 12

printf '\n  btl_gpuipc_summary = "yes"\t\n\nbtl_gpuipc_rign_size = 4M\nbtl_gpuipc_ring_size\t=\t14 MiB' >"$file"
must_pass "HOME=$CASE_SCRATCH/home" every_path
must_say 'ring_bytes 14.0 MiB'
# 4.1 does not show the ranks a file's unknown names.
is_openmpi_4 || (($(grep -ac 'btl_gpuipc_rign_size is not a parameter' "$output") == 1)) ||
    fail "not one warning of a misspelt name"

echo 'btl_gpuipc_ring_size = 1,5G' >"$file"
must_fail "HOME=$CASE_SCRATCH/home" every_path
must_say 'btl_gpuipc_ring_size is "1,5G"'
