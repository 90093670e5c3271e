# shellcheck shell=bash
# For the cases that run gpuipc-info, in the environment that a job's ranks would have.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

tool=$CASE_BUILD/tools/gpuipc-info
export PATH=${CASE_MPIRUN%/*}:$PATH LD_LIBRARY_PATH=$CASE_DRIVER_LIBDIR:$CASE_OMPI_LIBDIR
export OMPI_MCA_mca_base_component_path=$CASE_SCRATCH/components
# PMIx reads the path too, and warns of a directory that is not there.
[[ ! -d $CASE_OMPI_LIBDIR/openmpi ]] || OMPI_MCA_mca_base_component_path+=:$CASE_OMPI_LIBDIR/openmpi

# info ARGUMENT...: leaves the report in $output.
info() {
    job="gpuipc-info $*"
    "$tool" "$@" >"$output" 2>&1 || fail "$job: status $?"
}

# finds IDS ARGUMENT...: the report has these findings and no others, but for this machine's own
# /dev/shm. The manual page explains each.
finds() {
    local wanted=$1 found id
    info --json "${@:2}"
    found=$(sed -n '/small-dev-shm/d; s/.*{"id": "\([^"]*\)".*/\1/p' "$output" | xargs)
    [[ $found == "$wanted" ]] || fail "$job: found '$found', not '$wanted'"
    for id in $found; do
        grep -qF -- "${id//-/\\-}" "$CASE_SOURCE/../../tools/gpuipc-info.1" ||
            fail "the manual page lacks $id"
    done
}

# blocked_by ID PATTERN ARGUMENT...
blocked_by() {
    finds "$1" "${@:3}"
    must_say "$2"
    must_say '"in_use": false'
}

# pair_is FROM TO LINK IPC PATH PATH PATH
pair_is() {
    must_say "\"from\": $1, \"to\": $2, \"link\": \"$3\", \"ipc\": \"$4\".*_64k\": \"$5\".*_16m\": \"$6\".*_16m\": \"$7\""
}

must_be_json() {
    python3 -c 'import json, sys; assert json.load(open(sys.argv[1], encoding="utf-8"))["format_version"] == 1' \
        "$output" || fail "$job: this is not JSON of format 1"
}
