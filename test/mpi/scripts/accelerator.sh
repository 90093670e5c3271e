#!/usr/bin/env bash
# accelerator/gpuipc serves where Open MPI has no accelerator at work, unless the user says no, and
# the query for GPU support is true. "selection" tries the first, "sm" and "ucx" other transports.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

selects() {
    must_pass mca.accelerator_base_verbose=10 "${@:2}"
    must_say "selected $1\$"
}

try_selection() {
    # These two would start the driver themselves.
    export OMPI_MCA_btl=^uct,ofi
    if has_cuda_support; then
        selects cuda gpu_support_query yes
        export OMPI_MCA_accelerator=^cuda
    fi
    selects gpuipc gpu_support_query yes unstarted
    must_say ' 0 through the host for others'
    selects gpuipc mca.coll=^gpuipc,ucc gpu_support_query no unstarted
    selects null mca.accelerator=null gpu_support_query no
    selects null enable=0 gpu_support_query no
    selects null mca.opal_cuda_support=0 vendor=cuda gpu_support_query no
    mkdir "$CASE_SCRATCH/.openmpi"
    echo 'opal_cuda_support = 0' >"$CASE_SCRATCH/.openmpi/mca-params.conf"
    selects null "HOME=$CASE_SCRATCH" vendor=cuda gpu_support_query no
}

try_other_transport() {
    must_pass "$@" gpu_support_query yes
    must_say ' [1-9][0-9]* through the host for others'
    [[ ${OMPI_MCA_pml:?} == ob1 ]] || must_warn_of_host_staging_once
    must_pass "$@" temporaries_size=0 gpu_support_query yes
    must_pass "$@" wrap_pml=0 gpu_support_query no
}

case $1 in
selection) try_selection ;;
sm) try_other_transport mca.btl=self,sm ;;
ucx) use_ucx_without_gpu && try_other_transport ;;
esac
