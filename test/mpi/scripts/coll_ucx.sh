#!/usr/bin/env bash
# Collectives run on the device under pml/ucx, where the BTL has no peers.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

use_ucx_without_gpu
must_pass coll_every_call none device
must_pass mca.btl=^gpuipc coll_every_call none pool
