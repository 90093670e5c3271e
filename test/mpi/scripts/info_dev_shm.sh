#!/usr/bin/env bash
# gpuipc-info notes a small /dev/shm, which does not keep gpuipc from being used.
[[ ${1:-} == private ]] || exec unshare --mount "$0" private
# shellcheck source=info_common.sh
source "$CASE_SOURCE/scripts/info_common.sh"

# 4.1 has smaller segments.
size=64
! is_openmpi_4 || size=16
mount -t tmpfs -o size=${size}m tmpfs /dev/shm
finds ''
must_say '"small-dev-shm", "severity": "note".*has '$size' MiB free.*--shm-size'
must_say '"in_use": true'

mount -o remount,size=1g /dev/shm
finds ''
! says small-dev-shm || fail "1 GiB counts as small"
