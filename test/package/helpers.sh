# shellcheck shell=bash
# What the tests of installing share. `run` starts them, with the PACKAGE_ variables set. Each has
# an empty `sandbox` outside the checkout, with a home of its own.
set -euo pipefail

checkout=$(realpath "${BASH_SOURCE[0]%/*}/../..")
sandbox=${PACKAGE_SANDBOX:?run this through test/package/run}
tarball=${PACKAGE_TARBALL:?} ompi=${PACKAGE_OMPI:?}
version=$(basename "${tarball##*/gpuipc-}" .tar.gz)
# shellcheck disable=SC2034
read -ra dependency_options <<<"${PACKAGE_OPTIONS:?}"
output=$sandbox/output

export HOME=$sandbox/home TMPDIR=$sandbox/tmp
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
mkdir -p "$HOME" "$TMPDIR"
cd "$sandbox"

fail() {
    [[ ! -f $output ]] || tail -n 40 "$output"
    echo "FAILED: $*"
    exit 1
}

skip() {
    echo "$*"
    exit 77
}

# succeeds COMMAND...: keeps its output for `printed`.
succeeds() {
    echo "$SECONDS s: $*"
    "$@" >"$output" 2>&1 || fail "exit status $? from: $*"
}

# refused PATTERN COMMAND...
refused() {
    if "${@:2}" >"$output" 2>&1; then
        fail "this went through: ${*:2}"
    fi
    printed "$1"
}

printed() {
    grep -qE -- "$1" "$output" || fail "no line matches: $1"
}

# files DIRECTORY
files() {
    find "$1" ! -type d -printf '%P\n' | LC_ALL=C sort
}

# holds DIRECTORY [FILE]...: and nothing else.
holds() {
    diff <(printf '%s\n' "${@:2}" | sed '/^$/d' | LC_ALL=C sort) <(files "$1") >"$output" ||
        fail "$1 does not hold what it should"
}

# shellcheck disable=SC2034
tool_files=(bin/gpuipc-{bench,info} share/man/man1/gpuipc-{bench,info}.1 share/man/man7/gpuipc.7
    "share/modulefiles/gpuipc/$version")
# shellcheck disable=SC2034
plugin_files=(mca_{accelerator,btl,coll,op}_gpuipc.so)

# names_none DIRECTORY PATH...: no file in DIRECTORY has any PATH in it, even in compressed sections.
names_none() {
    local file path
    while read -r file; do
        objcopy --decompress-debug-sections "$1/$file" "$TMPDIR/plain" 2>/dev/null ||
            cp "$1/$file" "$TMPDIR/plain"
        for path in "${@:2}"; do
            ! strings -a "$TMPDIR/plain" | grep -F -- "$path" >"$output" || fail "$file names $path"
        done
    done < <(find "$1" -type f -printf '%P\n')
}

# on_emulator COMMAND...: with the Open MPI in `ompi`, as its own module would provide it.
on_emulator() {
    PATH=$ompi/bin:$PATH LD_LIBRARY_PATH=${PACKAGE_EMULATOR:?}:$ompi/lib timeout 120 "$@"
}

# job BENCHMARK [MPIEXEC_OPTION]...: nothing is named, so Open MPI has to find and prefer gpuipc.
job() {
    on_emulator mpiexec -n 2 --host localhost:2 --bind-to none --mca mpi_yield_when_idle 1 \
        --mca btl_gpuipc_summary 1 "${@:2}" "$1" --seconds 0.01 pingpong:device:16M
}

# transfers BENCHMARK [MPIEXEC_OPTION]...: the benchmark checks the data.
transfers() {
    succeeds job "$@"
    [[ $(grep -cE '^  messages: .*direct [0-9]' "$output") == 2 ]] ||
        fail "gpuipc did not carry the device messages of both ranks"
    # A copy in place of a link would decline, and so not be listed.
    on_emulator ompi_info --parsable >"$output.components" 2>&1
    grep -q '^mca:coll:gpuipc:' "$output.components" || fail "Open MPI does not load coll/gpuipc"
    grep -q '^mca:op:gpuipc:' "$output.components" || fail "Open MPI does not load op/gpuipc"
}

# serves_python PYTHON: mpi4py's benchmark takes the direct path with no setting but the summary, and
# runs on host memory in silence where there is no driver.
serves_python() {
    local start=(mpiexec -n 2 --host localhost:2 --bind-to none --mca mpi_yield_when_idle 1)
    local pingpong=("$1" -B -m mpi4py.bench pingpong -m 2097152 -n 2097152 --skip-huge 1 --loop-huge 2)
    PYTHONPATH=$checkout/test/package/stand-in succeeds on_emulator "${start[@]}" \
        --mca btl_gpuipc_summary 1 "${pingpong[@]}" -a cupy
    [[ $(grep -cE '^  messages: .*direct [0-9]' "$output") == 2 ]] || fail "the arrays did not go directly"
    PATH=$ompi/bin:$PATH succeeds "${start[@]}" "${pingpong[@]}" -a none
    # Open MPI's btl/tcp complains of some machines' interfaces, and the ranks' lines may mix.
    ! grep -vE '^(#| +2097152 | *$)|btl_tcp_proc|reachable pairing' "$output" || fail "a job on host memory had more to say"
    PATH=$ompi/bin:$PATH succeeds "${start[@]}" --mca accelerator_base_verbose 10 "${pingpong[@]}" -a none
    printed 'selected null$'
}

# install_from_tarball [OPTION]...: "contrib/quickstart install" for the Open MPI in `ompi`. Sets
# `removal`, and leaves neither the source nor the build.
install_from_tarball() {
    # quickstart keeps its builds under a sum of the checkout's path.
    builds=${GPUIPC_CACHE:?}/checkouts/$(printf %s "$sandbox/gpuipc-$version" | sha256sum | cut -c1-12)
    rm -rf "$builds"
    trap 'rm -rf "$builds"' EXIT
    tar --extract --file "$tarball"
    PATH=$ompi/bin:$PATH succeeds "gpuipc-$version/contrib/quickstart" install "$@"
    printed "it carried a verified transfer"
    # shellcheck disable=SC2034
    removal=$(sed -n 's/.*remove it with: //p' "$output")
    rm -rf "gpuipc-$version" "$builds"
}

# load_module DIRECTORY NAME
load_module() {
    MODULEPATH=$1 succeeds tclsh /usr/lib/*/modulecmd.tcl bash load "$2"
    # shellcheck disable=SC1090
    source "$output" || fail "the module $2 does not load"
}

# forbid_autotools [TOOL]...: these tools too fail from here on, and leave a trace.
forbid_autotools() {
    local tool
    mkdir "$sandbox/forbidden"
    for tool in auto{conf,header,make,reconf,m4te} aclocal {aclocal,automake}-1.{16,17,18} \
        libtoolize m4 "$@"; do
        printf '#!/bin/sh\necho %s >>%s/used\nexit 127\n' "$tool" "$sandbox" >"$sandbox/forbidden/$tool"
        chmod +x "$sandbox/forbidden/$tool"
    done
    PATH=$sandbox/forbidden:$PATH
}

none_was_used() {
    [[ ! -e $sandbox/used ]] || fail "the build ran $(sort -u "$sandbox/used" | xargs)"
}

# clone DIRECTORY: of the working tree as it is, committed or not.
clone() {
    git init --quiet --bare "$sandbox/origin.git"
    local git=(git --git-dir "$sandbox/origin.git" --work-tree "$checkout" -C "$checkout")
    "${git[@]}" add --all
    "${git[@]}" -c user.name=gpuipc -c user.email=gpuipc@example.org commit --quiet --message test
    git clone --quiet "file://$sandbox/origin.git" "$1"
}
