#!/usr/bin/env bash
# Every benchmark gives its results through gpuipc, and the free loop sees memory that is held.
# shellcheck source=helpers.sh
source "$(dirname "$0")/helpers.sh"
skip_when_quick

timed='[0-9]+\.[0-9]+ +[-0-9.]+ +[1-9][0-9]*'

expect 0 on_ranks 4 "$bench" --seconds 0 --sizes 8,64K pingpong window flood::8 self alltoall \
    allreduce halo pingpong:pool,managed,vmm,host,pinned
printed 'say nothing of a GPU'
printed "^flood +device +8 B +$timed"
for name in pingpong window window-two-way self alltoall allreduce halo halo-exchange; do
    printed "^$name +device +8 B +$timed"
    printed "^$name +device +64 KiB +$timed"
done
for memory in pool managed vmm host pinned; do
    printed "^pingpong +$memory +64 KiB +$timed"
done

expect 0 on_ranks 2 "$bench" --seconds 0 --sizes 8,8K face rows::256,8K
printed "^face +device +8 KiB +$timed"
printed "^rows +device +256 B +$timed"
printed "^rows +device +8 KiB +$timed"

expect 0 on_ranks 4 "$bench" --seconds 0 cube-halo{,-packed}::8,2592 transpose{,-packed}::256,16K \
    cube-halo:host:72 transpose:host:2K
for form in '' -packed; do
    printed "^cube-halo$form +device +8 B +$timed"
    printed "^cube-halo$form +device +2592 B +$timed"
    printed "^transpose$form +device +256 B +$timed"
    printed "^transpose$form +device +16 KiB +$timed"
done
printed "^cube-halo +host +72 B +$timed"
printed "^transpose +host +2 KiB +$timed"

# A rank's two neighbours differ, and the transpose has more blocks than one launch takes.
expect 0 on_ranks 9 "$bench" --seconds 0 cube-halo-packed::72 transpose-packed::1296
printed "^transpose-packed +device +1296 B +$timed"

expect 2 on_ranks 2 "$bench" cube-halo::64
printed 'cube-halo on 2 ranks cannot take 64 bytes: a face must be a square'
expect 2 on_ranks 2 "$bench" transpose
printed 'transpose on 2 ranks cannot take 67108864 bytes: the shares must make a cube'
expect 2 on_ranks 4 "$bench" transpose-packed::32
printed 'cannot take 32 bytes: .* whose edge the ranks divide'

if ! "$OMPI_BINDIR/ompi_info" --version | grep 'v4\.' >/dev/null; then
    expect 0 on_ranks 3 "$bench" --seconds 0 --sizes 8,64K --memory device,host put get accumulate
    for name in put get accumulate; do
        printed "^$name +device +64 KiB +$timed"
        printed "^$name +host +8 B +$timed"
    done
fi

# Three ranks divide neither size.
collectives=(coll-{allreduce,reduce-scatter,allgather,alltoall,bcast} kernel-allreduce gradient-step
    coll-{iallreduce,allreduce-init})
expect 0 on_ranks 3 "$bench" --seconds 0 --sizes 16,64K --memory device,host \
    first-reduction:device:8 "${collectives[@]}" comm-dup:host
for name in "${collectives[@]}"; do
    printed "^$name +device +16 B +$timed"
    printed "^$name +device +64 KiB +$timed"
    printed "^$name +host +64 KiB +$timed"
done
printed '^first-reduction +device +8 B +[0-9.]+ +- +1$'
printed "^comm-dup +host +0 B +$timed"

expect 2 on_ranks 3 "$bench" coll-reduce-scatter::8
printed 'coll-reduce-scatter on 3 ranks needs at least 12 bytes, not 8'

# The kernel lasts as long as asked, in the step with the exchange too.
expect 0 on_ranks 2 "$bench" --seconds 0 --kernel-us 100000 --sizes 8 halo kernel-allreduce \
    gradient-step
printed '^kernel-allreduce +device +8 B +[0-9]{6}\.'
printed '^gradient-step +device +8 B +[0-9]{6}\.'
printed '^halo +device +8 B +[0-9]{6}\.'
printed '^halo-kernel +device +0 B +[0-9]{6}\.'
printed '^halo-exchange +device +8 B +[0-9]{1,5}\.'

# Each step of 64 messages takes at least one call for each, and the messages are staged.
expect 0 on_ranks 3 --mca btl_gpuipc_summary 1 "$bench" --seconds 0 progress::64K
for name in send recv d2h-send d2h-recv; do
    printed "^progress-$name +pool +64 KiB +[0-9.]+ +- +[0-9]{3,} +longest [0-9]+ us, [0-9]+ over"
done
printed 'messages: .* staged [0-9]{3,} .* host_staged [0-9]{3,} '

expect 0 on_ranks 3 "$bench" --seconds 0 --kernel-us 100 --sizes 8 halo-step beside-program
for name in halo-step sync-after free-after full-card; do
    printed "^$name +device +8 B +$timed"
done

GPUIPC_EMULATOR_DEVICES=3 GPUIPC_EMULATOR_PEER_ACCESS=0-1,1-2 expect 0 on_ranks 3 "$bench" \
    matrix::8,1M
for name in matrix-{read,write}{,-all}; do
    printed "^$name +device +8 B +us from"
    printed "^$name +device +1 MiB +GB/s from"
done
printed '^ +1 +[0-9.]+ +- +[0-9.]+$'
not_printed '^ +0 +- +[-0-9.]+ +[0-9.]+$'

expect 0 on_ranks 3 "$bench" --seconds 0 --raw --count-ipc pingpong::8,1M
printed "^pingpong +device +8 B +$timed +\(2 IPC opens\)"
printed "^pingpong +device +1 MiB +$timed +\(0 IPC opens\)"

# A benchmark of all ranks follows, to show that the sleepers are back in step.
expect 0 on_ranks 5 "$bench" --seconds 0 crowd:host alltoall:host:8
printed "^crowd-5 +host +8 B +$timed"
printed "^alltoall +host +8 B +$timed"

# A rank that yielded would use little time even without sleeping.
# shellcheck disable=SC2016 # each rank expands it
OMPI_MCA_mpi_yield_when_idle=0 expect 0 on_ranks 3 \
    bash -c 'TIMEFORMAT="cpu $OMPI_COMM_WORLD_RANK %U %S"; time "$@"' - \
    "$bench" --seconds 3 crowd:host:1M
awk '$1 == "cpu" { used[$2] = $3 + $4 } END { exit !((2 in used) && used[2] < used[0] / 5) }' \
    "$scratch/output" || fail "the third rank does not sleep"

expect 0 on_ranks 2 "$bench" first-messages
printed '^first-messages +host +4 KiB +[0-9.]+ +[0-9.]+ +1$'

expect 0 on_ranks 2 "$bench" startup
printed '^startup +host +0 B +[1-9][0-9]{3,}\.[0-9]+ +- +1$'

# With slices the other rank maps the root's buffer, whichever of them used the card last.
frees=(--mca coll_gpuipc_algorithm slices "$bench" --gpu-first --sizes 4M free-loop free-reuse)
expect 0 on_ranks 2 "${frees[@]}"
printed "^free-loop +device +4 MiB +$timed +holds 0 MiB"
printed "^free-loop-growing +device +4 MiB +$timed +holds 0 MiB"
printed '^free-reuse .* can be allocated again'

expect 0 on_ranks 2 --mca btl_gpuipc_release_on_free 0 "${frees[@]}"
printed '^free-loop-growing .* holds [1-9][0-9]* MiB'
printed '^free-reuse .* CANNOT be allocated again'

expect 2 on_ranks 1 "$bench"
printed 'pingpong needs at least 2 ranks'
