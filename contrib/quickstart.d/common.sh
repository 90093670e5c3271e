# shellcheck shell=bash
# What every step of contrib/quickstart and .ci/ needs: places, messages, locks, packages and
# checksums. The caller sets `checkout` first, and runs with `set -euo pipefail`.

: "${checkout:?}"
cache=$(realpath -m "${GPUIPC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gpuipc}")
jobs=${GPUIPC_JOBS:-$(($(nproc) + 1))}

# Checkouts share Open MPI and the downloads, and nothing else.
work=$cache/checkouts/$(printf %s "$checkout" | sha256sum | cut -c1-12)

say() {
    printf 'gpuipc: %s\n' "$*" >&2
}

die() {
    say "error: $1"
    shift
    (($# == 0)) || printf '  %s\n' "$@" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# Autotools and libtool split any other path into words.
is_plain_path() {
    [[ $1 =~ ^[A-Za-z0-9_./+@-]+$ ]]
}

open_cache() {
    is_plain_path "$cache" ||
        die "Open MPI cannot be built in '$cache'." \
            "Set GPUIPC_CACHE to a directory with no spaces or special characters in its path."
    mkdir -p "$work" "$cache/logs" 2>/dev/null || true
    [[ -w $work && -w $cache/logs ]] ||
        die "cannot write to $cache." "Set GPUIPC_CACHE to a directory of your own."
    [[ $jobs =~ ^[1-9][0-9]*$ ]] || die "GPUIPC_JOBS is '$jobs', which is not a positive number."
}

# locked PATH COMMAND...: runs COMMAND in a subshell, one caller at a time for each PATH.
# COMMAND does not inherit the lock, so a process that it leaves behind cannot keep it.
locked() {
    local path=$1
    shift
    (
        if ! flock --nonblock 9; then
            say "waiting for another run that is working on $path"
            flock 9
        fi
        "$@" 9>&-
    ) 9>"$path.lock"
}

# once DIRECTORY COMMAND...: lets COMMAND fill DIRECTORY, with a scratch directory in `scratch`,
# unless that is done. What an interrupted run left has no stamp, and is made again.
once() {
    [[ -e $1/.complete ]] || locked "$1" fill_directory "$@"
}

fill_directory() {
    local directory=$1 scratch=$1.scratch
    shift
    [[ ! -e $directory/.complete ]] || return 0
    rm -rf "$directory" "$scratch"
    mkdir -p "$directory" "$scratch"
    "$@"
    touch "$directory/.complete"
    rm -rf "$scratch"
}

# logged LOG COMMAND...: quiet unless COMMAND fails.
logged() {
    local log=$1
    shift
    "$@" >"$log" 2>&1 </dev/null && return
    tail -n 40 "$log" >&2
    die "this failed: $*" "The whole output is in $log."
}

in_directory() {
    (cd "$1" && shift && "$@")
}

as_root() {
    local prefix=()
    ((EUID == 0)) || prefix=(sudo)
    say "running as root: ${prefix[*]}${prefix[*]:+ }$*"
    "${prefix[@]}" "$@" >&2
}

# need PACKAGE:PROOF...: installs each PACKAGE whose PROOF, a command or a file, is absent.
need() {
    local missing=() entry proof
    for entry in "$@"; do
        proof=${entry#*:}
        [[ $proof == /* && -e $proof ]] || have "$proof" || missing+=("${entry%%:*}")
    done
    ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

install_packages() {
    [[ -z ${without_root:-} ]] ||
        die "something is missing that Debian has in: $*" \
            "Install it with your system's packages or with conda, and run again."
    have apt-get ||
        die "this is not Debian or Ubuntu, so nothing can be installed for you." \
            "Install your system's counterparts of these packages, and run again: $*"
    ((EUID == 0)) || have sudo ||
        die "packages are missing, and there is no sudo to install them with." \
            "Run this as root, and try again: apt-get update && apt-get install $*"
    say "installing missing packages: $*"
    as_root apt-get -qq update || say "some package lists could not be updated; going on"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
        install --no-install-recommends "$@" ||
        die "the packages could not be installed." \
            "Run this as root, and try again: apt-get install $*"
}

# verify FILE SHA256...: the file must have one of the sums.
verify() {
    local file=$1 sum
    shift
    sum=$(sha256sum <"$file" | cut -d' ' -f1)
    [[ " $* " == *" $sum "* ]] ||
        die "$file is not the expected file, and was not used." \
            "Its SHA-256 is $sum" "and should be: $*"
    say "checksum of ${file##*/} verified"
}
