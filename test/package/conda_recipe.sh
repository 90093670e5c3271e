#!/usr/bin/env bash
# The conda recipe builds, and its package works in a new environment beside openmpi and mpi4py.
source "${0%/*}/helpers.sh"

command -v micromamba >/dev/null || skip "micromamba is not installed"
create=(micromamba create --yes --root-prefix "${GPUIPC_CACHE:?}/conda-packages" --override-channels)
succeeds "${create[@]}" --prefix "$sandbox/builder" --channel conda-forge rattler-build
GPUIPC_TARBALL=$tarball GPUIPC_OMPI_ARCHIVE=${PACKAGE_OMPI_SOURCE:?} succeeds \
    builder/bin/rattler-build build --recipe "$checkout/packaging/conda" --output-dir channel

ompi=$sandbox/env
succeeds "${create[@]}" --prefix "$ompi" --channel "file://$sandbox/channel" --channel conda-forge \
    gpuipc mpi4py
succeeds test -h "$ompi/lib/openmpi/mca_accelerator_gpuipc.so"
transfers gpuipc-bench
serves_python "$ompi/bin/python"
