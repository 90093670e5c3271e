#!/usr/bin/env bash
# With no driver gpuipc steps aside for sm, unless it was asked for by name.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

hide_driver

must_pass OMPI_MCA_btl= host_only others
! says 'gpuipc:' || fail "stepping aside should be silent"
must_pass mca.btl=gpuipc host_only gpuipc
must_pass mca.btl=self,vader,gpuipc host_only gpuipc
must_pass mca.btl=^tcp host_only others
