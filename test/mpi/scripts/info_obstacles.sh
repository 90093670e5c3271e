#!/usr/bin/env bash
# gpuipc-info names each obstacle, and nothing else, with its remedy.
# shellcheck source=info_common.sh
source "$CASE_SOURCE/scripts/info_common.sh"

[[ -z ${GPUIPC_TEST_OMPI:-} ]] || skip "its many starts of MPI are tried in one Open MPI only"

own=$CASE_OMPI_LIBDIR/openmpi
mkdir "$CASE_SCRATCH"/{bin,broken,no-driver,only-gpuipc}

if has_our_accelerator; then
    finds ''
    must_say '"accelerator": "gpuipc"'
    blocked_by no-gpu-support 'remedy.*opal_cuda_support unset' --mca opal_cuda_support 0
    blocked_by no-gpu-support 'does not select accelerator/gpuipc' --mca accelerator null
else
    OMPI_MCA_opal_cuda_support=0 blocked_by cuda-support-off 'remedy.*--mca opal_cuda_support 1'
    OMPI_MCA_opal_cuda_support=0 finds '' --mca opal_cuda_support 1
    is_openmpi_4 ||
        blocked_by accelerator-not-selected 'remedy.*--mca accelerator cuda' --mca accelerator null
    blocked_by outranked 'btl/smcuda would carry' --mca btl ^uct --mca btl_gpuipc_exclusivity 65536
    blocked_by gpuipc-declines 'would carry no device buffers: .*hip' --mca btl_gpuipc_vendor hip
fi
blocked_by not-in-btl-list 'remedy.*--mca btl gpuipc' --mca btl self,vader
blocked_by not-in-btl-list 'leaves gpuipc out' --mca btl ^tcp,gpuipc
blocked_by bad-parameter 'btl_gpuipc_ring_size is ..banana' --mca btl_gpuipc_ring_size banana
blocked_by mpi-does-not-start 'MPI_Init.*nonesuch' --mca pml nonesuch
blocked_by turned-off '"obstacle": "plugin not in use"' --mca btl ^uct --mca btl_gpuipc_enable 0
finds ipc-off --mca btl_gpuipc_use_ipc off
pair_is 0 0 'same device' works host-staged host-staged host-staged
finds frees-watched --mca btl_gpuipc_free_hooks 0
finds 'unknown-parameter cache-off ring-off' --mca btl_gpuipc_sumary 1 \
    --mca btl_gpuipc_cache_max_bytes 0 --mca btl_gpuipc_ring_size 0
must_say '"btl_gpuipc_sumary is not a parameter'

blocked_by plugin-not-found 'remedy": "Link .*:SYSTEM_DEFAULT' --mca mca_base_component_path "$own:/a\"b\\"$'\xff\xc3\xa9'
must_be_json
touch "$CASE_SCRATCH/broken/mca_btl_gpuipc.so"
blocked_by plugin-does-not-load 'broken/mca_btl_gpuipc.so' \
    --mca mca_base_component_path "$CASE_SCRATCH/broken:$own"
if ! is_openmpi_4; then
    ln -s "$CASE_SCRATCH/components/mca_btl_gpuipc.so" "$CASE_SCRATCH/only-gpuipc/"
    blocked_by no-gpu-support 'Make mca_accelerator_gpuipc.so a link' --mca mca_base_component_path "$CASE_SCRATCH/only-gpuipc"
fi

GPUIPC_EMULATOR_FAIL=cuIpcOpenMemHandle:1+ finds ipc-refused
must_say 'cuIpcOpenMemHandle failed.*remedy.*--ipc=host'
GPUIPC_EMULATOR_FAIL=cuMemAlloc:1+:OUT_OF_MEMORY finds 'gpu-not-usable frees-watched'
must_say '"frees_can_be_hooked": false'

# Empty files that come first in the search keep any driver from loading.
touch "$CASE_SCRATCH"/no-driver/{libcuda.so.1,libamdhip64.so.{5,6,7}}
LD_LIBRARY_PATH=$CASE_SCRATCH/no-driver:$CASE_OMPI_LIBDIR blocked_by no-gpu 'libcuda.so.1'
must_be_json

# NVML, cut short, crashes the process that loads it.
mkdir "$CASE_SCRATCH/bad-driver"
head -c 4096 "$CASE_DRIVER_LIBDIR/libnvidia-ml.so.1" >"$CASE_SCRATCH/bad-driver/libnvidia-ml.so.1"
GPUIPC_EMULATOR_DEVICES=2 LD_LIBRARY_PATH=$CASE_SCRATCH/bad-driver:$LD_LIBRARY_PATH \
    blocked_by driver-fails 'Bus error'

PATH=$CASE_SCRATCH/bin info
must_say '^no-open-mpi \(blocks\)'
must_say 'ompi_info: No such file'
must_say 'does NOT carry'
printf '#!/bin/sh\n%q "$@" | sed "s/^ompi:version:full:.*/ompi:version:full:3.1.6/"\n' \
    "$(type -P ompi_info)" >"$CASE_SCRATCH/bin/ompi_info"
chmod +x "$CASE_SCRATCH/bin/ompi_info"
PATH=$CASE_SCRATCH/bin:$PATH blocked_by other-series 'on PATH is 3.1.6'

# An ompi_info that finds the plugin where a rank does not.
printf '#!/bin/sh\nOMPI_MCA_mca_base_component_path=%q exec %q "$@"\n' \
    "$OMPI_MCA_mca_base_component_path" "$(type -P ompi_info)" >"$CASE_SCRATCH/bin/ompi_info"
verdict=(not-started btl_base_verbose)
! has_our_accelerator || verdict=(no-gpu-support 'does not select accelerator/gpuipc')
PATH=$CASE_SCRATCH/bin:$PATH blocked_by "${verdict[@]}" --mca btl ^uct \
    --mca mca_base_component_path "$own"
