#!/usr/bin/env bash
# compare takes the ratio to the faster peer, outlives jobs that fail or hang, and ends its daemon.
# shellcheck source=helpers.sh
source "$(dirname "$0")/helpers.sh"
skip_when_quick
python3 -c 'import sys; sys.exit(sys.version_info < (3, 9))' || skip "needs Python 3.9"

compare=("$(dirname "$0")/compare" --bench "$bench")

expect 0 "${compare[@]}" --ompi "$OMPI_BINDIR/.." --plugin "$plugin_directory" --rounds 1 \
    --mpirun-flags='--bind-to none' --timeout 60 --only gpuipc raw --variant no-ipc:use_ipc=0 \
    --cases pingpong:device:4M
printed '^pingpong device 4M +([0-9.]+ \[[0-9.]+ raw\] +){2}[0-9.]+$'
printed '^IPC handles opened for device memory: gpuipc [1-9][0-9]*, no-ipc NONE, raw 2$'

expect 2 "${compare[@]}" --ompi "$OMPI_BINDIR/.." --cases pong
printed "'pong' is not a benchmark"
expect 2 "${compare[@]}" --variant use_ipc=0
printed 'is not NAME:PARAMETER=VALUE'

# From here on, stand-ins with known times take the place of mpirun and of MPS.
mkdir "$scratch/bin"
cat >"$scratch/bin/mpirun" <<'SCRIPT'
#!/usr/bin/env bash
case "$*" in
*--raw*) name=raw time=8 ;;
*"btl gpuipc"*) name=gpuipc time=10 ;;
*btl_smcuda_*) name=smcuda-tuned time=30 ;;
*smcuda*) name=smcuda time=40 ;;
*"pml ucx"*) name=ucx time=25 ;;
*) name=sm time=9 ;;
esac
echo '{"version": 1, "type": "start", "device": "a stand-in"}'
for run in "$@"; do
    case $name/$run in
    smcuda-tuned/self:*) echo "out of events" >&2 && exit 3 ;;
    ucx/flood:*) echo $$ >"$(dirname "$0")/hung" && exec sleep 100 ;;
    */*:device) benchmark=${run%:*} memory=device bytes=8 ;;
    */crowd:host) benchmark=crowd-$2 memory=host bytes=8 ;;
    */startup) benchmark=startup memory=host bytes=0 ;;
    *) continue ;;
    esac
    echo "$name $benchmark" >>"$(dirname "$0")/ran"
    echo "{\"version\": 1, \"type\": \"result\", \"benchmark\": \"$benchmark\"," \
        "\"memory\": \"$memory\", \"bytes\": $bytes, \"time_us\": $time}"
    echo "{\"version\": 1, \"type\": \"done\", \"run\": \"$run\"}"
    [[ $name/$benchmark != sm/crowd-2 ]] || exec sleep 100
done
SCRIPT
cat >"$scratch/bin/nvidia-cuda-mps-control" <<'SCRIPT'
#!/usr/bin/env bash
request=${1:-$(cat)}
[[ -d $CUDA_MPS_PIPE_DIRECTORY ]] && echo "$request" >>"$(dirname "$0")/requests"
[[ $request != get_server_list ]] || echo 4242
SCRIPT
chmod +x "$scratch"/bin/*

# ran TIMES CONTENDER BENCHMARK
ran() {
    [[ $(grep -cx "$2 $3" "$scratch/bin/ran") == "$1" ]] || fail "$2 did not run $3 $1 times"
}

PATH=$scratch/bin:$PATH expect 0 "${compare[@]}" --mode both --rounds 2 --timeout 3 \
    --cases pingpong flood self crowd startup --json "$scratch/results.json" \
    --markdown "$scratch/live.md" --plot "$scratch/live.svg"
printed '^pingpong device 8 +10 \(0%\) 2\.50x \[1\.25 raw\] .* 40 +30 \(0%\) +25 \(0%\) +8 '
printed '^flood device 8 +10 \(0%\) 3\.00x +- +- +30 \(0%\) +- +-$'
printed '^pingpong device 8 +5x as fast +2\.50x ucx +MISSED$'
printed '^pingpong device 8 +2x as fast +2\.50x ucx +met$'
printed '^crowd-64 host 8 +time within 10% of sm +\+11\.1% +MISSED$'
printed '^FAILED: smcuda-tuned in self:device on 2 ranks: exit status 3$'
printed '\| out of events'
printed '^FAILED: ucx in flood:device on 2 ranks: no result for 3 s$'
printed '^FAILED: sm in its end on 2 ranks: no end for 3 s$'
printed 'An MPS server ran the jobs'
ran 4 ucx pingpong
ran 2 smcuda pingpong
ran 2 sm crowd-16
ran 5 gpuipc startup
[[ ! -e /proc/$(<"$scratch/bin/hung") ]] || fail "the job that hung is still there"
[[ $(tail -n 1 "$scratch/bin/requests") == quit ]] || fail "the MPS daemon was not stopped"

expect 0 "$(dirname "$0")/compare" --from "$scratch/results.json" \
    --markdown "$scratch/saved.md" --plot "$scratch/saved.svg"
cmp "$scratch"/{live,saved}.md
! grep -E 'in its end|4242' "$scratch/live.md" || fail "the page holds what only a log needs"
cmp "$scratch"/{live,saved}.svg
