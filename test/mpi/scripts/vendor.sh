#!/usr/bin/env bash
# btl_gpuipc_vendor: naming the program's vendor changes nothing, and naming the other is reported.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

other=hip
[[ $GPUIPC_TEST_VENDOR != hip ]] || other=cuda

must_pass "vendor=$GPUIPC_TEST_VENDOR" every_path
! says 'gpuipc:' || fail "a job with nothing wrong got a message"

if has_our_accelerator; then
    # It serves the named vendor, unless opal_cuda_support is off, as it is in the cases for HIP.
    must_pass vendor=$other gpu_support_query no
else
    must_pass vendor=$other host_only gpuipc
    must_say "carrying host memory only: ($other is loaded, but|this gpuipc was built without $other|Open MPI 4.1 knows no $other)"
fi

must_fail vendor=rocm host_only gpuipc
must_say 'btl_gpuipc_vendor is "rocm"; give auto, cuda or hip'
