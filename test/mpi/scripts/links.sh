#!/usr/bin/env bash
# The link between two GPUs decides the path. hwloc takes HWLOC_XMLFILE for the machine, and the
# argument says who is shown it: the "launcher" or the "ranks".
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

knows_links || skip "this Open MPI's hwloc is older than 2.1"

export GPUIPC_EMULATOR_DEVICES=6 GPUIPC_EMULATOR_NVLINK=0
export OMPI_MCA_btl_base_verbose=10 OMPI_MCA_btl_gpuipc_bounce_limit=0
machine=HWLOC_XMLFILE=$CASE_SOURCE/../machines/pcie.xml

link_is() {
    must_say "link between GPUs 0000:10:00.0 and 0000:$1:00.0: $2"
}

if [[ $1 == launcher ]]; then
    must_pass "$machine" env -u HWLOC_XMLFILE "$programs/link_limits" ddddhh
    origin="the (launcher's|MPI library's) topology"
else
    must_pass env "$machine" "$programs/link_limits" ddddhh
    origin='a topology of our own'
fi
link_is 18 "PCIe switch \($origin"
link_is 20 "host bridge \($origin"
link_is 30 "across sockets \($origin"
(($(grep -ac 'link between' "$output") == 5)) || fail "not one look-up for each pair of GPUs"
! says 'through host memory' || fail "a path that was chosen for its speed gave the warning"

if [[ $1 == launcher ]]; then
    # smcuda, where there is one, has Open MPI load the topology.
    [[ $GPUIPC_TEST_VENDOR == cuda ]] && has_cuda_support || exit 0
    must_pass "$machine" mca.btl=self,vader,smcuda,gpuipc env -u HWLOC_XMLFILE \
        "$programs/link_limits" ddddhh
    link_is 30 "across sockets \(the MPI library's topology"
    exit
fi

must_pass host_bridge_limit=1M across_sockets_limit=1T env "$machine" "$programs/link_limits" ddhhdd

# The driver knows of its vendor's own links where hwloc does not.
must_pass GPUIPC_EMULATOR_NVLINK=1 env "$machine" "$programs/link_limits" dddddd
if [[ $GPUIPC_TEST_VENDOR == hip ]]; then
    link_is 30 XGMI
else
    link_is 30 NVLink
fi

# A machine that has only two of the GPUs, and does not say where.
must_pass host_bridge_limit=0 across_sockets_limit=0 "${machine/pcie.xml/virtual.xml}" link_limits dddddd
link_is 18 unknown
link_is 30 'unknown \(no topology'
