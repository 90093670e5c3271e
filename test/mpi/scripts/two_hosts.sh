#!/usr/bin/env bash
# Two hosts, made of network and UTS namespaces that are joined to each other and to nothing else.
# mpirun runs on the first, and reaches the second through this script in place of ssh.
# The last name in the parameter btl is that of the network's transport.
# TWO_HOSTS_PROGRAM names another program than two_hosts.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

readonly first=192.0.2.1 second=192.0.2.2

on_second_host() {
    nsenter --target "$SECOND_HOST" --net --uts --mount --wd "$@"
}

case ${1:-} in
'')
    type -P ip nsenter >/dev/null || skip "needs ip and nsenter"
    : "${OMPI_MCA_btl:?}"
    other=${OMPI_MCA_btl##*,}
    LD_LIBRARY_PATH=$CASE_OMPI_LIBDIR "${CASE_MPIRUN%/*}/ompi_info" --parsable >"$output" 2>&1
    says "^mca:btl:$other:" || skip "this Open MPI has no btl/$other"
    says "^mca:pml:${OMPI_MCA_pml:?}:" || skip "this Open MPI has no pml/$OMPI_MCA_pml"
    rm "$output"
    exec unshare --net --uts --mount "$0" inside
    ;;
inside)
    unshare --net --uts --mount sleep infinity &
    export SECOND_HOST=$!
    trap 'kill "$SECOND_HOST"' EXIT
    while [[ $(readlink "/proc/$SECOND_HOST/ns/uts") == $(readlink /proc/self/ns/uts) ]]; do
        sleep 0.01
    done
    ip link add wire type veth peer name wire netns "$SECOND_HOST" || skip "the kernel has no veth"
    # No IPv6 address, or btl/ofi would give that to every other rank.
    # shellcheck disable=SC2016 # the inner shell expands it
    set_up='hostname $0 && ip link set wire addrgenmode none && ip address add $1/24 dev wire &&
        ip link set wire up && ip link set lo up'
    sh -c "$set_up" first $first
    on_second_host sh -c "$set_up" second $second
    # UCX looks for interfaces in /sys, which shows those of the namespace that mounted it.
    if [[ $OMPI_MCA_pml == ucx ]]; then
        mount -t sysfs sysfs /sys || skip "sysfs cannot be mounted"
        on_second_host mount -t sysfs sysfs /sys
    fi
    # The kernel may take a second to say so, and until then libfabric passes the interface over.
    until [[ $(ip link show wire) == *'state UP'* &&
        $(on_second_host ip link show wire) == *'state UP'* ]]; do
        sleep 0.05
    done

    # Debian's parameter file keeps btl/tcp to the loopback interface.
    export OMPI_MCA_btl_tcp_if_include=wire
    ranks=$((CASE_RANKS / 2))
    agent=(--prtemca plm_ssh_agent)
    ! is_openmpi_4 || agent=(--mca plm_rsh_agent)
    attempt --host "$first:$ranks,$second:$ranks" --map-by "ppr:$ranks:node" \
        "${agent[@]}" "$0 shell" -x LD_LIBRARY_PATH -- "${TWO_HOSTS_PROGRAM:-two_hosts}"
    cat "$output"
    exit "$status"
    ;;
shell)
    export GPUIPC_EMULATOR_NODE=${GPUIPC_EMULATOR_NODE:-}-second
    on_second_host sh -c "${*:3}"
    ;;
esac
