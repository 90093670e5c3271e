# shellcheck shell=bash
# What the tests of the build share. They run in this directory's build tree, and write only to
# `sandbox`.
set -euo pipefail

# shellcheck source=test/build/settings.sh.in
source ./settings.sh

sandbox=$(mktemp -d)
trap 'rm -rf "$sandbox"' EXIT
output=$sandbox/output

fail() {
    [[ ! -f $output ]] || tail -n 30 "$output"
    echo "FAILED: $*"
    exit 1
}

# output_has TEXT...: line breaks in the output count as spaces.
output_has() {
    local text
    for text in "$@"; do
        [[ $(tr '\n' ' ' <"$output") == *"$text"* ]] || fail "the output lacks '$text'"
    done
}

# ompi_path KEY: a directory of the Open MPI that this tree was configured for.
ompi_path() {
    "$ompi_bindir/ompi_info" --parsable --path "$1" 2>/dev/null | sed -n "s/^path:$1://p"
}

# configure_with OPTION...: runs configure afresh in $sandbox/build. It sees the sources through
# links, which hide whether they are configured in place.
configure_with() {
    if [[ ! -d $sandbox/source ]]; then
        mkdir "$sandbox/source"
        ln -s "$checkout"/* "$sandbox/source/"
        rm -f "$sandbox/source/config.status"
    fi
    rm -rf "$sandbox/build"
    mkdir "$sandbox/build"
    (cd "$sandbox/build" && "$sandbox/source/configure" --cache-file="$sandbox/config.cache" \
        --disable-dependency-tracking "$@") >"$output" 2>&1
}

# configure OPTION...: the same with this tree's dependencies, but for those that the options replace.
configure() {
    configure_with --with-ompi="${ompi_bindir%/bin}" "${dependency_options[@]}" "$@"
}
