#!/usr/bin/env bash
# btl_gpuipc_summary prints what each rank did, or why gpuipc did nothing.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

must_pass summary=1 known_traffic
(($(grep -ac 'gpuipc: summary of rank [01] on ' "$output") == 2)) || fail "not one for each rank"
must_say '^  messages: (host [^,]*, )?eager 5 \(500 B\)$'
must_say '^  messages: (host [^,]*, )?direct 3 \(12.0 MiB\), staged 1 \(4.0 MiB\)$'
must_say '^  sent: +4 large \(16.0 MiB\)'
(($(grep -ac '^  sent:' "$output") == 1)) || fail "the receiver counts large sends too"
must_say '^  fallback: unexportable 1$'
must_say '^  cache: +hits 2, misses 1, opens 1, '
! says '^  frees:' || fail "it says that a hook is missing"

must_pass summary=1 known_traffic 3
must_say '^  coll: +device_calls 3'
must_pass summary=1 use_ipc=0 known_traffic 3
must_say '^  coll: +staged_calls 3$'
must_say '^  fallback: coll_settings 3$'

must_pass summary=1 unhookable
must_say '^  frees: +seen up to 100 ms late, since (cuMemFree_v2|hipFree) is not hooked: .*breakpoint'

if is_openmpi_4; then
    must_pass summary=1 mca.btl=^uct mca.opal_cuda_support=0 host_only others
    must_say 'gpuipc: stepping aside: opal_cuda_support is off'
else
    must_pass summary=1 mca.btl=^uct mca.accelerator=null host_only others
    must_say 'gpuipc: stepping aside: .*accelerator component is "null"'
fi
