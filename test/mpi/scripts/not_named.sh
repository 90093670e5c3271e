#!/usr/bin/env bash
# Installed and not named, gpuipc carries the device messages, and says what it decides.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

unset OMPI_MCA_btl OMPI_MCA_pml OMPI_MCA_osc

must_pass --mca pml ob1 -- every_path
! says 'gpuipc:' || fail "a job with nothing wrong got a message"

must_pass --mca pml ^ucx --mca osc ^ucx --mca btl ^uct --mca btl_base_verbose 50 -- every_path
must_say 'gpuipc: .*by the direct path'

cuda_support=${OMPI_MCA_opal_cuda_support:-}
must_pass OMPI_MCA_pml=ob1 "OMPI_MCA_opal_cuda_support=${cuda_support/1/true}" \
    mca.btl_base_verbose=10 every_path
must_say 'gpuipc:'
