#!/usr/bin/env bash
# gpuipc-info shows the software, the GPUs, and for each pair the link and the paths.
# shellcheck source=info_common.sh
source "$CASE_SOURCE/scripts/info_common.sh"

! readelf --dynamic "$tool" | grep -E 'NEEDED.*(cuda|nvidia|hip|mpi|open-pal)' ||
    fail "it links a library whose absence it should report"
info --help
must_say '^Usage: gpuipc-info'
info --version
must_say '^gpuipc-info [0-9.]+, built for Open MPI [0-9.]+$'
for arguments in --jsn '--mca pml' '--mca pml=ob1 --json'; do
    # shellcheck disable=SC2086 # several words
    "$tool" $arguments >"$output" 2>&1 && status=0 || status=$?
    ((status == 2)) || fail "gpuipc-info $arguments: status $status"
done
! "$tool" --version >/dev/full 2>"$output" || fail "a failed write went unnoticed"

info
must_say "^Open MPI +$(ompi_info --version | sed -n 's/^Open MPI v//p') in /"
must_say "^Driver +$GPUIPC_TEST_VENDOR [1-9]"
must_say '^Frees +can be hooked'
must_say '^0 +0000:10:00.0 .*gpuipc emulat'
must_say '^0 +0 +same device +works +[a-z-]+ +direct +staged$'
must_say 'gpuipc carries'

# As a rank of a job, it does not wait for the others.
must_pass "$tool"
must_say 'gpuipc carries'

export GPUIPC_EMULATOR_DEVICES=6 GPUIPC_EMULATOR_NVLINK=0
export HWLOC_XMLFILE=$CASE_SOURCE/../machines/pcie.xml
finds ''
must_be_json
must_say '"in_use": true'
if [[ $GPUIPC_TEST_VENDOR == cuda ]]; then
    pair_is 1 1 'same device' works host-staged direct staged
fi
if knows_links; then
    pair_is 0 1 'PCIe switch' works direct direct staged
    pair_is 0 4 'across sockets' works direct host-staged host-staged
    finds '' --mca btl_gpuipc_across_sockets_limit '"1.5G"' --mca btl_gpuipc_cache_max_bytes 8M
    pair_is 0 4 'across sockets' works direct staged staged
fi

export GPUIPC_EMULATOR_DEVICES=3 GPUIPC_EMULATOR_NVLINK=1
GPUIPC_EMULATOR_PEER_ACCESS=0-1 finds no-peer-access
pair_is 1 0 '(NVLink|XGMI)' works direct direct staged
pair_is 2 0 '[^"]*' 'no peer access' host-staged host-staged host-staged
must_say '4 of 9 pairs'

GPUIPC_EMULATOR_IPC=0 finds ipc-refused
pair_is 0 0 'same device' refused host-staged host-staged host-staged
must_say '"in_use": true'
