#!/usr/bin/env bash
# Starts each rank as process 1 of a PID namespace of its own.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

# The ranks have one process id, so their lists of Open MPI's leaks would garble each other.
export LSAN_OPTIONS=detect_leaks=0

exec "$CASE_SOURCE/launch" unshare --pid --mount-proc --fork --kill-child "$programs/pid_namespaces"
