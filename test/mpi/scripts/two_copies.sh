#!/usr/bin/env bash
# With two copies of the plugin file, one engine runs. The argument says where the extra copy is:
# in the component "path", or "preloaded", since Open MPI itself opens one file for each name.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

# The first directory has only the BTL, and what Open MPI needs to know device memory. So the other
# components can come only from the second.
first=$CASE_SCRATCH/first second=$CASE_SCRATCH/second
mkdir "$first" "$second"
cp --dereference "$CASE_SCRATCH/components/mca_btl_gpuipc.so" "$first"
cp --dereference "$CASE_SCRATCH"/components/* "$second"
if has_our_accelerator; then
    mv "$second/mca_accelerator_gpuipc.so" "$CASE_SCRATCH"
    ln -s mca_btl_gpuipc.so "$first/mca_accelerator_gpuipc.so"
fi

if [[ $1 == preloaded ]]; then
    # shellcheck disable=SC2016 # the rank expands it, and so keeps what it was told to preload
    must_pass sh -c 'LD_PRELOAD="${LD_PRELOAD:-} $1" exec "$2"' sh "$first/mca_btl_gpuipc.so" \
        "$programs/one_engine"
    exit
fi
for path in "$first:$second" "$second:$first"; do
    [[ $path != "$second"* || ! -h $first/mca_accelerator_gpuipc.so ]] ||
        ln -s mca_btl_gpuipc.so "$second/mca_accelerator_gpuipc.so"
    must_pass env "OMPI_MCA_mca_base_component_path=$path:$CASE_OMPI_LIBDIR/openmpi" \
        "$programs/one_engine"
    (($(grep -c "^gpuipc: $second/mca_op_gpuipc.so is not used, since" "$output") == 1)) ||
        fail "$job: not one message about the copy"
done
