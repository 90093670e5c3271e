#!/usr/bin/env bash
# gpuipc-info sees pml/ucx win, as it does on InfiniBand, and its remedy works.
# shellcheck source=info_common.sh
source "$CASE_SOURCE/scripts/info_common.sh"

ompi_info --parsable 2>/dev/null | grep '^mca:pml:ucx:' >/dev/null || skip "this Open MPI has no UCX"
unset OMPI_MCA_pml OMPI_MCA_osc OMPI_MCA_btl
export OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any UCX_TLS=self,sm UCX_MODULES=^cuda
blocked_by other-pml 'pml/ucx wins.*remedy": "Add --mca pml ob1 --mca osc \^ucx'
must_say '"served_by": "gpuipc"'
finds '' --mca pml ob1 --mca osc ^ucx

must_pass summary=1 host_only others
must_say 'messages: none'
