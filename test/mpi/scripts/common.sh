# shellcheck shell=bash
# For the cases that look at a job from outside: its exit status, its output, what it leaves.
set -euo pipefail

output=$CASE_SCRATCH/output
programs=$CASE_BUILD/test/mpi

fail() {
    echo "FAILED: $*"
    [[ ! -f $output ]] || cat "$output"
    exit 1
}

skip() {
    echo "SKIP: $*"
    exit 77
}

# 4.1 has no accelerator framework, and calls btl/sm "vader", a name that 5.0 takes too.
is_openmpi_4() {
    [[ -e ${CASE_MPIRUN%/*}/orted ]]
}

openmpi_series() {
    "${CASE_MPIRUN%/*}/ompi_info" --parsable 2>/dev/null |
        sed -n 's/^ompi:version:full:\([0-9]*\.[0-9]*\).*/\1/p'
}

# Whether Open MPI's own support for CUDA is there, and on. conda's is off, and a distribution has none.
has_cuda_support() {
    "${CASE_MPIRUN%/*}/ompi_info" --parsable --param opal all --level 9 2>&1 |
        grep ':opal_cuda_support:value:true' >/dev/null
}

# Whether accelerator/gpuipc serves the jobs of this case.
has_our_accelerator() {
    ! is_openmpi_4 && [[ ${OMPI_MCA_accelerator:-} != rocm ]] && ! has_cuda_support
}

# The hwloc that 4.1 bundles is too old to tell links.
knows_links() {
    ! is_openmpi_4 || ! "${CASE_MPIRUN%/*}/ompi_info" --parsable | grep ^mca:hwloc:hwloc201: >/dev/null
}

# Later jobs find no driver at all.
hide_driver() {
    [[ $(LD_LIBRARY_PATH='' "$programs/which_driver") == emulator ]] || skip "this machine has a GPU"
    ! /sbin/ldconfig -p | grep -E 'libcuda\.so\.1 |libamdhip64\.so' || skip "this machine has a driver"
    unset CASE_DRIVER_LIBDIR LD_LIBRARY_PATH OMPI_MCA_accelerator
}

# attempt ARGUMENT...: one job through `launch`. Sets $status and leaves what it said in $output.
attempt() {
    status=0
    job="$*"
    timeout --foreground --kill-after 5 "${job_seconds:-0}" "$CASE_SOURCE/launch" "$@" \
        >"$output" 2>&1 || status=$?
}

says() {
    grep -aqE -- "$1" "$output"
}

must_say() {
    says "$1" || fail "$job: nothing matches '$1'"
}

must_warn_of_host_staging_once() {
    local warnings
    # The message is wrapped into lines.
    warnings=$(tr -s ' \n' ' ' <"$output" | grep -ao 'through host memory' | wc -l) || true
    ((warnings == 1)) || fail "$job: $warnings warnings"
}

must_not_crash() {
    ! says 'Segmentation fault|Bus error|Illegal instruction|File size limit exceeded' ||
        fail "$job: a rank crashed"
}

must_pass() {
    attempt "$@"
    ((status == 0)) || fail "$job: status $status"
}

must_fail() {
    attempt "$@"
    ((status != 0 && status != 77 && status != 124)) || fail "$job: status $status"
    must_not_crash
}

# UCX is kept from the GPU, so a device buffer that reached it would crash the job.
use_ucx_without_gpu() {
    LD_LIBRARY_PATH=$CASE_OMPI_LIBDIR "${CASE_MPIRUN%/*}/ompi_info" --parsable >"$output" 2>&1
    says '^mca:pml:ucx:' || skip "this Open MPI has no UCX"
    unset OMPI_MCA_btl
    export OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any
    export UCX_TLS=self,sm UCX_MODULES=^cuda
}
