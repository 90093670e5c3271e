#!/usr/bin/env bash
# In this machine a host bridge joins GPUs 0 and 2, and GPU 4 is on the other socket.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

! is_openmpi_4 || skip "4.1 has no device windows"

must_pass GPUIPC_EMULATOR_DEVICES=6 GPUIPC_EMULATOR_NVLINK=0 host_bridge_limit=1M \
    env "HWLOC_XMLFILE=$CASE_SOURCE/../machines/pcie.xml" "$programs/window_over_slow_link" 2 4
