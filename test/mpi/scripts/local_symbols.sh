#!/usr/bin/env bash
# gpuipc carries the messages of a program that loads MPI with local symbols, also where there is no
# driver, and so no other component that would have made Open MPI's symbols global.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

# Debian keeps it among the system's libraries.
library=$CASE_OMPI_LIBDIR/libmpi.so.40
[[ -e $library ]] || library=${library##*/}

run_job() {
    must_pass mca.btl=gpuipc,tcp mca.btl_tcp_if_include=lo summary=1 local_symbols "$library"
    (($(grep -ac 'messages: host 1 (4 B)' "$output") == 2)) || fail "$job: gpuipc did not carry it"
}

run_job
hide_driver
run_job
