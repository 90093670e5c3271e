#!/usr/bin/env bash
# btl_gpuipc_enable=0 starts no component, and reads no other parameter that could stop the job.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

# Any one component that starts brings a summary.
must_pass enable=0 summary=1 ring_size=banana mca.coll_gpuipc_algorithm=banana mca.btl=^uct \
    host_only others
must_say 'gpuipc: stepping aside: btl_gpuipc_enable is off'
! says 'summary of rank' || fail "a component started"

# One who names a vendor is told why it is not served.
must_pass OMPI_MCA_btl_gpuipc_vendor= enable=no mca.btl=gpuipc,self,vader host_only others
! says 'gpuipc:' || fail "it is not silent"

must_fail enable=0 mca.btl=gpuipc host_only others
must_say 'btl_gpuipc_enable is off, but the parameter btl relies on gpuipc'

must_fail enable=banana host_only others
must_say 'btl_gpuipc_enable is "banana"'
