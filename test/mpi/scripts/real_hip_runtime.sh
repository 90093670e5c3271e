#!/usr/bin/env bash
# With AMD's own runtime and no GPU, every function is found and the job runs its host traffic.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

[[ ${GPUIPC_TEST_HIP_RUNTIME:-} ]] || skip "GPUIPC_TEST_HIP_RUNTIME names no directory of libamdhip64.so"
export CASE_DRIVER_LIBDIR=$GPUIPC_TEST_HIP_RUNTIME ROCR_VISIBLE_DEVICES=

must_pass OMPI_MCA_accelerator=^cuda,gpuipc vendor=hip host_only gpuipc
must_say 'carrying host memory only: hip is loaded, but .* is "null"'
must_pass OMPI_MCA_accelerator=^cuda,rocm mca.accelerator_base_verbose=10 vendor=hip host_only gpuipc
must_say 'selected gpuipc$'
must_pass OMPI_MCA_accelerator=^cuda vendor=auto host_only gpuipc
! says 'gpuipc:' || fail "a job with nothing wrong got a message"
