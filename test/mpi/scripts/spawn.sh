#!/usr/bin/env bash
# MPI_Comm_spawn works through gpuipc wherever it does through sm. Where sm leaves processes of
# another job to tcp, gpuipc must not get in the way.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

job_seconds=20
attempt mca.btl=self,vader spawn host
if ((status == 0)); then
    must_pass spawn
else
    must_pass mca.btl=gpuipc,tcp mca.btl_tcp_if_include=lo spawn host
fi
