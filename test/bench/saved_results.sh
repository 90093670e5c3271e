#!/usr/bin/env bash
# compare --from gives verdicts, tables and the plot of a saved file, and refuses others in words.
# shellcheck source=helpers.sh
source "$(dirname "$0")/helpers.sh"
python3 -c 'import sys; sys.exit(sys.version_info < (3, 9))' || skip "needs Python 3.9"

compare=$(dirname "$0")/compare
# Its figures lie on either side of the targets. It never changes: every release must open it.
saved=$(dirname "$0")/saved_results_v1.json

expect 0 "$compare" --from "$saved" --markdown "$scratch/page.md" --plot "$scratch/plot.svg"
printed '^pingpong device 8 +5x as fast +4\.90x smcuda +MISSED$'
printed '^pingpong device 8 +2x as fast +4\.90x smcuda +met$'
printed '^pingpong device 128M +1x as fast +0\.95x ucx +met$'
printed '^pingpong device 128M +1x as fast +0\.94x ucx +MISSED$'
printed '^pingpong device 128M +time within 5% of raw +\+4\.5% +met$'
printed '^pingpong device 128M +time within 5% of raw +\+5\.5% +MISSED$'
printed '^startup +time within 10% of sm +\+9\.0% +met$'
printed '^flood device 512 +10x as fast +- +nothing to compare with$'
printed '^free-loop device 80M +0 MiB held +2 MiB +MISSED$'
printed '^Targets: 3 met, 2 missed, 2 with nothing to compare with, [1-9][0-9]* not measured'
[[ $(grep -c '^WARNING: smcuda used no IPC in pingpong' "$scratch/output") == 1 ]] ||
    fail "smcuda opened no handle in just one mode"

expect 0 cat "$scratch/page.md"
printed '^Measured on an <invented> GPU, an MPI, 2026-01-01'
printed '^test/bench/compare --mode both$'
printed '^\| pingpong device 8 \| 10 4\.90x \[0\.10 raw\] \| 49 \| 1000 \| 100 \|$'
printed '^\| pingpong device 8 \| 5x as fast \| 4\.90x smcuda \| MISSED \|$'
printed '^- FAILED: ucx in flood:device'

python3 - "$scratch/plot.svg" <<'SCRIPT'
import sys
from xml.etree import ElementTree

starts: dict[str, list[list[float]]] = {}
for group in ElementTree.parse(sys.argv[1]).findall("{*}g"):
    point = group[1].attrib["points"].split()[0]
    starts.setdefault(group[0].text or "", []).append([float(n) for n in point.split(",")])
assert sorted(starts) == ["UCX", "gpuipc", "raw copy", "smcuda"], starts
(left, height), (right, other_height) = starts["gpuipc"]
assert left < right and height == other_height, "the panels are side by side, with one scale"
# 10, 100 and 1000 us.
low, middle, high = (starts[name][0][1] for name in ("gpuipc", "raw copy", "UCX"))
assert low > middle and abs((low - middle) - (middle - high)) < 0.3, (low, middle, high)
SCRIPT

# refused MESSAGE SED_SCRIPT OPTION...
refused() {
    sed "$2" "$saved" >"$scratch/changed.json"
    expect 2 "$compare" --from "$scratch/changed.json" "${@:3}"
    printed "$1"
}

refused 'has format version 2, and this release reads only version 1' 's/"version": 1/"version": 2/'
refused 'was not saved by compare' '/"format"/d'
refused 'is not JSON' '12q'
refused "is damaged: 'time_us' is not a number" 's/"time_us": 49/"time_us": "49"/'
refused "is damaged: 'raw' has no role" 's/, "raw": "floor"//'
refused 'there is nothing to plot' 's/pingpong/window/' --plot "$scratch/plot.svg"
refused 'runs nothing, so --rounds has no meaning' '' --rounds 9
