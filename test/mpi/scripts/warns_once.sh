#!/usr/bin/env bash
# Staging through the host gives one warning on a node, and a parameter silences it.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

must_pass through_the_host "$@"
must_say 'gpuipc:'
must_say btl_gpuipc_warn_host_staging
must_warn_of_host_staging_once
! says 'more process.* sent help message' || fail "more than one rank warned"

must_pass warn_host_staging=0 through_the_host "$@"
! says 'gpuipc:' || fail "the warning was not silenced"
