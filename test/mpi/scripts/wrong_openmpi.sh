#!/usr/bin/env bash
# In each Open MPI of GPUIPC_TEST_OTHER_OMPI (prefixes, with blanks or colons between), which the
# plugin was not built for, it declines in words, and the job runs without it.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

[[ ${GPUIPC_TEST_OTHER_OMPI:-} ]] || skip "GPUIPC_TEST_OTHER_OMPI names no other Open MPI"

for prefix in ${GPUIPC_TEST_OTHER_OMPI//:/ }; do
    [[ ! $prefix/lib -ef $CASE_OMPI_LIBDIR ]] || continue
    job="ompi_info of $prefix"
    # As if it were linked with "-z now", as distributions do.
    LD_BIND_NOW=1 LD_LIBRARY_PATH=$CASE_DRIVER_LIBDIR:$prefix/lib \
        OMPI_MCA_mca_base_component_path=$CASE_SCRATCH/components:$prefix/lib/openmpi \
        "$prefix/bin/ompi_info" --parsable >"$output" 2>&1 || fail "$job: status $?"
    must_say '^gpuipc: not used: it was built for .*, and this is '
    ! says ':btl:gpuipc:' || fail "$job lists gpuipc"

    CASE_MPIRUN=$prefix/bin/mpirun CASE_OMPI_LIBDIR=$prefix/lib \
        must_pass mca.btl=^tcp,uct,ofi,openib OMPI_MCA_opal_cuda_support= bare_job
    (($(grep -c '^gpuipc: not used: ' "$output") == 1)) || fail "$job: not one message"
    tried=1
done
[[ ${tried:-} ]] || skip "GPUIPC_TEST_OTHER_OMPI names only this Open MPI"
