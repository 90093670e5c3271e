#!/usr/bin/env bash
# In Debian 13, whose Open MPI has no GPU support: after "contrib/quickstart install", and again with
# the Debian package, a plain mpiexec takes device arrays.
if [[ ${1:-} != inside ]]; then
    mkdir -p "${PACKAGE_SANDBOX:?}"
    exec "${0%/*}/../in-debian" --changes "$PACKAGE_SANDBOX/system" trixie bash "$0" inside
fi
source "${0%/*}/helpers.sh"

ompi=/usr
for option in "${dependency_options[@]}"; do
    case $option in
    --with-cuda=*) export GPUIPC_CUDA=${option#*=} ;;
    --with-rocm=*) export GPUIPC_ROCM=${option#*=} ;;
    esac
done
[[ $GPUIPC_ROCM != no ]] || GPUIPC_ROCM=none

system() {
    find /usr /etc ! -type d | LC_ALL=C sort
    cat /etc/openmpi/*.conf /usr/lib/*/pmix2/share/*.conf
}

system >before
install_from_tarball --write-settings
printed "use it with: mpiexec PROGRAM"
serves_python /usr/bin/python3
succeeds on_emulator gpuipc-info
printed "gpuipc carries the device messages"
succeeds eval "${removal#*; }"
succeeds on_emulator gpuipc-info
printed "^plugin-hidden-from-ranks .blocks"
succeeds eval "$removal"
system | diff before - >"$output" || fail "the system is not as it was"

succeeds "$checkout/packaging/build" deb "$tarball" --with-cuda="$GPUIPC_CUDA" --without-rocm
succeeds dpkg --install gpuipc_*.deb
succeeds dpkg-query --show --showformat "\${Depends}" gpuipc
printed libopenmpi40
serves_python /usr/bin/python3
succeeds dpkg --remove gpuipc
system | diff before - >"$output" || fail "the package left something"
