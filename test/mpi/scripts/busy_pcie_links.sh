#!/usr/bin/env bash
# Over every kind of PCIe link the sender copies, unless a parameter says otherwise.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

knows_links || skip "this Open MPI's hwloc is older than 2.1"

export GPUIPC_EMULATOR_DEVICES=6 GPUIPC_EMULATOR_NVLINK=0
export OMPI_MCA_btl_gpuipc_across_sockets_limit=1T OMPI_MCA_btl_gpuipc_write_wait_us=20000000
program=(env "HWLOC_XMLFILE=$CASE_SOURCE/../machines/pcie.xml" "$programs/busy_links")

must_pass "${program[@]}" sender
must_pass direct_copy=read "${program[@]}" receiver
