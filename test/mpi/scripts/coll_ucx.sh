#!/usr/bin/env bash
# Collectives run on the device under pml/ucx, where the BTL has no peers. UCX is kept from the
# GPU, so a device buffer that reached it would crash the job.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

LD_LIBRARY_PATH=$CASE_OMPI_LIBDIR "${CASE_MPIRUN%/*}/ompi_info" --parsable >"$output" 2>&1
says '^mca:pml:ucx:' || skip "this Open MPI has no UCX"

unset OMPI_MCA_btl
export OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any
export UCX_TLS=self,sm UCX_MODULES=^cuda
must_pass coll_every_call none device
must_pass mca.btl=^gpuipc coll_every_call none pool
