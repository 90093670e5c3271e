#!/usr/bin/env bash
# compare judges datatypes against contiguous bytes, the path through the host and packing by hand.
# shellcheck source=helpers.sh
source "$(dirname "$0")/helpers.sh"
skip_when_quick
python3 -c 'import sys; sys.exit(sys.version_info < (3, 9))' || skip "needs Python 3.9"

# A stand-in with known times takes the place of mpirun. It fails on the wrong number of ranks.
mkdir "$scratch/bin"
cat >"$scratch/bin/mpirun" <<'SCRIPT'
#!/usr/bin/env bash
case "$*" in
*--gpu-first* | *"btl self,sm"*) name=other ;;
*"op ^gpuipc"*) name=btl-only ;;
*) name=gpuipc ;;
esac
K=1024 M=$((1 << 20))
echo '{"version": 1, "type": "start", "device": "a stand-in"}'
for run in "$@"; do
    [[ $run == *:* ]] || continue
    IFS=: read -r benchmark memory _ <<<"$run"
    case $2/$name/$benchmark/$memory in
    2/btl-only/pingpong/host) times="8=96" ;;
    2/*/pingpong/host) times="8=100" ;;
    2/*/pingpong/device) times="$((2 * K))=10 $((128 * K))=10 $M=10 $((8 * M))=20" ;;
    2/gpuipc/rows/*) times="$((2 * K))=21 $M=30 $((8 * M))=61" ;;
    2/*/rows/*) times="$((2 * K))=20.5 $M=1000 $((8 * M))=9000" ;;
    2/gpuipc/face/*) times="$((128 * K))=25" ;;
    2/*/face/*) times="$((128 * K))=70" ;;
    4/gpuipc/cube-halo/*) times="$((128 * K))=109 $((512 * K))=222" ;;
    4/gpuipc/cube-halo-packed/*) times="$((128 * K))=100 $((512 * K))=200" ;;
    4/gpuipc/transpose/*) times="$((64 * M))=300" ;;
    4/gpuipc/transpose-packed/*) times="$((64 * M))=600" ;;
    *) exit 9 ;;
    esac
    for pair in $times; do
        echo "{\"version\": 1, \"type\": \"result\", \"benchmark\": \"$benchmark\"," \
            "\"memory\": \"$memory\", \"bytes\": ${pair%=*}, \"time_us\": ${pair#*=}}"
    done
    echo "{\"version\": 1, \"type\": \"done\", \"run\": \"$run\"}"
done
SCRIPT
printf '#!/bin/sh\necho 4242\n' >"$scratch/bin/nvidia-cuda-mps-control"
chmod +x "$scratch"/bin/*
PATH=$scratch/bin:$PATH
compare=("$(dirname "$0")/compare" --bench "$bench" --rounds 1 --cases datatypes)

expect 0 "${compare[@]}" --mode mps --plot-datatypes "$scratch/plot.svg"
[[ $(grep -cE '<title>(packed|by host|contiguous)</title><polyline points="([0-9.,]+ ?){3}"' \
    "$scratch/plot.svg") == 3 ]] || fail "the plot has not three lines of three points"
printed '^rows device 2K +at most 2 times contiguous +2\.10 times +MISSED$'
printed '^rows device 1M +at most 3 times contiguous +3\.00 times +met$'
printed '^rows device 8M +at most 3 times contiguous +3\.05 times +MISSED$'
printed '^face device 128K +at most 3 times contiguous +2\.50 times +met$'
printed '^cube-halo device 128K +time within 10% of packed +\+9\.0% +met$'
printed '^cube-halo device 512K +time within 10% of packed +\+11\.0% +MISSED$'
printed '^transpose device 64M +time within 10% of packed +-50\.0% +met$'
printed '^pingpong device 2K +time within 3% of btl-only +\+0\.0% +met$'
printed '^pingpong host 8 +time within 3% of btl-only +\+4\.2% +MISSED$'
not_printed 'FAILED|as fast as btl-only'

expect 0 "${compare[@]}" --mode shared
printed '^rows device 2K +1x as fast as btl-only +0\.98x btl-only +met$'
printed '^rows device 8M +at most 3 times contiguous +3\.05 times +MISSED$'
printed '^face device 128K +3x as fast as btl-only +2\.80x btl-only +MISSED$'
not_printed 'FAILED|of packed|(2K|1M|128K) +at most'
