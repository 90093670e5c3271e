#!/usr/bin/env bash
# gpuipc-info sees pml/ucx and osc/ucx win, as they do on InfiniBand, and its remedies work.
# shellcheck source=info_common.sh
source "$CASE_SOURCE/scripts/info_common.sh"

ompi_info --parsable 2>/dev/null | grep '^mca:pml:ucx:' >/dev/null || skip "this Open MPI has no UCX"
# These take the place of Debian's lists, which leave UCX out.
export OMPI_MCA_pml=^cm OMPI_MCA_osc=^monitoring
unset OMPI_MCA_btl
export OMPI_MCA_opal_common_ucx_tls=any OMPI_MCA_opal_common_ucx_devices=any
export UCX_TLS=self,sm UCX_MODULES=^cuda
blocked_by other-pml 'pml/ucx wins.*remedy": "Add --mca pml ob1 --mca osc \^ucx'
must_say '"served_by": "gpuipc"'
finds other-osc --mca pml ob1
must_say 'osc/ucx wins.*remedy": "Add --mca osc \^ucx'
must_say '"in_use": true'
finds '' --mca pml ob1 --mca osc_ucx_priority 1
finds '' --mca pml ob1 --mca osc ^ucx

must_pass summary=1 host_only others
must_say 'messages: none'
