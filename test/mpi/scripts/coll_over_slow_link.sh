#!/usr/bin/env bash
# In this machine GPU 4 is on another socket than GPUs 0 to 3. Only its links have a low limit.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

knows_links || skip "this Open MPI's hwloc is older than 2.1"

must_pass GPUIPC_EMULATOR_DEVICES=6 GPUIPC_EMULATOR_NVLINK=0 across_sockets_limit=1K \
    env "HWLOC_XMLFILE=$CASE_SOURCE/../machines/pcie.xml" \
    "$programs/coll_every_call" fallback_coll_mapping device pairs
