#!/usr/bin/env bash
# Over an MPI that loses half of each message, no benchmark reports a result.
# shellcheck source=helpers.sh
source "$(dirname "$0")/helpers.sh"
skip_when_quick

for name in pingpong window flood self alltoall allreduce halo halo-step progress free-loop free-reuse \
    coll-{allreduce,reduce-scatter,allgather,alltoall,bcast} first-reduction gradient-step; do
    expect 1 on_ranks 2 "$top_builddir/test/bench/lossy-bench" --seconds 0 --sizes 64 "$name"
    printed "got wrong data in $name"
    not_printed "^${name}[ -]"
done

# 512 bytes are a face of 8 x 8 doubles, and half a cube of 4 x 4 x 4 complex ones.
for name in face rows {cube-halo,transpose}{,-packed}; do
    expect 1 on_ranks 2 "$top_builddir/test/bench/lossy-bench" --seconds 0 --sizes 512 "$name"
    printed "got wrong data in $name,"
    not_printed "^$name "
done

expect 1 on_ranks 2 "$top_builddir/test/bench/lossy-bench" beside-program::64
printed 'got wrong data in sync-after'

expect 1 on_ranks 2 "$top_builddir/test/bench/lossy-bench" --seconds 0 coll-iallreduce:host:64
printed 'got wrong data in coll-iallreduce'

# The root returns at once, and the other rank a tenth of a second later.
expect 0 on_ranks 2 "$top_builddir/test/bench/lossy-bench" --seconds 0 coll-bcast:host:1
printed '^coll-bcast +host +1 B +[0-9]{6,}\.'

# The sleeping rank does not keep the job from ending.
expect 1 on_ranks 3 "$top_builddir/test/bench/lossy-bench" --seconds 0 --sizes 64 crowd
printed 'got wrong data in crowd-3'

# Raw copies owe nothing to MPI.
expect 0 on_ranks 2 "$top_builddir/test/bench/lossy-bench" --seconds 0 --sizes 64 --raw
