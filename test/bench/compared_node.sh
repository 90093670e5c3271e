#!/usr/bin/env bash
# compare --node runs a rank on each GPU, advises the settings that gain, and writes one report.
# shellcheck source=helpers.sh
source "$(dirname "$0")/helpers.sh"
skip_when_quick
python3 -c 'import sys; sys.exit(sys.version_info < (3, 9))' || skip "needs Python 3.9"

compare=("$(dirname "$0")/compare" --bench "$bench" --info "$top_builddir/tools/gpuipc-info"
    --rounds 1 --node "$scratch/report.md")
here=(--ompi "$OMPI_BINDIR/.." --plugin "$plugin_directory" --mpirun-flags='--bind-to none')

expect 2 "${compare[@]}" "${here[@]}"
printed 'needs two GPUs or more, and gpuipc-info finds 1'
expect 2 "${compare[@]}" --mode mps
printed 'one rank a GPU, so --mode has no meaning'

export GPUIPC_EMULATOR_DEVICES=3 GPUIPC_EMULATOR_PEER_ACCESS=0-1,1-2
expect 0 "${compare[@]}" "${here[@]}" --timeout 60 --seconds 0.001 --only gpuipc raw \
    --cases matrix:device:8,1M@3 alltoall:device:64K@3
expect 0 cat "$scratch/report.md"
printed '^# gpuipc on 3 GPUs$'
printed "^Every job of gpuipc's ended well"
printed '^## One rank a GPU$'
printed '^\| matrix-write-all 1M, GB/s \| to 0 \| to 1 \| to 2 \|$'
printed '^\| from 0 \| - \| [0-9.]+ \| - \|$'
printed '^\| alltoall device 64K( \| [0-9.]+){6} \|$'
not_printed 'Targets'

# From here on, stand-ins with known times take the place of mpirun and gpuipc-info.
mkdir "$scratch/bin"
cat >"$scratch/bin/mpirun" <<'SCRIPT'
#!/usr/bin/env bash
case "$*" in
*"direct_copy write"*) small=100 large=50 ;;
*"batch_between_devices 1"*) small=20 large=120 ;;
*"host_bridge_limit 1M"*) small=95 large=95 ;;
*) small=100 large=100 ;;
esac
echo '{"version": 1, "type": "start", "device": "a stand-in"}'
for run in "$@"; do
    [[ $run == *:device* || $run == *:pool* ]] || continue
    echo "$2 $run" >>"$(dirname "$0")/ran"
    for pair in "8 $small" "1048576 $large"; do
        echo "{\"version\": 1, \"type\": \"result\", \"benchmark\": \"${run%%:*}\"," \
            "\"memory\": \"device\", \"bytes\": ${pair% *}, \"time_us\": ${pair#* }}"
    done
    echo "{\"version\": 1, \"type\": \"done\", \"run\": \"$run\"}"
done
SCRIPT
cat >"$scratch/bin/info" <<'SCRIPT'
#!/usr/bin/env bash
[[ $1 == --json ]] && echo '{"devices": [{}, {}, {}, {}, {}]}' || echo 'five stand-ins'
SCRIPT
chmod +x "$scratch"/bin/*
PATH=$scratch/bin:$PATH expect 0 "${compare[@]}" --info "$scratch/bin/info" \
    --json "$scratch/results.json"
printed 'btl_gpuipc_direct_copy write. is 1\.41 times as fast .* 2\.00 times in .* 1M'
not_printed 'btl_gpuipc_(batch|host_bridge|across|direct_copy read)'
grep -qx '5 coll-allreduce:device' "$scratch/bin/ran" || fail "there was not a rank for each GPU"
[[ $(grep -c matrix "$scratch/bin/ran") == 1 ]] || fail "the matrix did not run just once"
grep -qx 'five stand-ins' "$scratch/report.md" || fail "the report does not describe the machine"

expect 0 "$(dirname "$0")/compare" --from "$scratch/results.json" --node "$scratch/again.md"
cmp "$scratch"/{report,again}.md
