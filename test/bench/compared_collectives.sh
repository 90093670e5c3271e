#!/usr/bin/env bash
# compare gives each contender its components and its collectives, and judges their targets.
# shellcheck source=helpers.sh
source "$(dirname "$0")/helpers.sh"
skip_when_quick
python3 -c 'import sys; sys.exit(sys.version_info < (3, 9))' || skip "needs Python 3.9"

compare=("$(dirname "$0")/compare" --bench "$bench")

expect 0 "${compare[@]}" --ompi "$OMPI_BINDIR/.." --plugin "$plugin_directory" --rounds 1 \
    --mpirun-flags='--bind-to none' --timeout 60 --only gpuipc btl-only \
    --cases kernel-allreduce:device:8 comm-dup
printed '^kernel-allreduce device 8 +time within 5% of btl-only +[-+][0-9.]+% '
printed '^comm-dup +time within 5% of btl-only +[-+][0-9.]+% '

# From here on, stand-ins with known times take the place of mpirun and of MPS. A contender is
# known by its flags, so one with the wrong components fails.
mkdir "$scratch/bin" "$scratch/plugin"
touch "$scratch/plugin/mca_btl_gpuipc.so"
ln -s mca_btl_gpuipc.so "$scratch/plugin/mca_coll_gpuipc.so"
cp "$scratch"/plugin/mca_{btl,op}_gpuipc.so
cat >"$scratch/bin/mpirun" <<'SCRIPT'
#!/usr/bin/env bash
off='--mca op ^gpuipc' on='coll ^ucc --mca pml'
case "$*" in
*"coll ^gpuipc $off"*"coll_ucc_enable 1"*"-x UCC_CL_BASIC_TLS=ucp"*) name=ucc-ucp time=110 ;;
*"coll ^gpuipc $off"*"pml ucx"*"coll_ucc_enable 1"*) name=ucc time=100 ;;
*"coll ^ucc,gpuipc $off"*"pml ucx"*) name=ucx time=1000 ;;
*"coll ^ucc,gpuipc $off"*smcuda*) name=smcuda time=120 ;;
*"coll ^ucc,gpuipc $off"*"btl gpuipc"*) name=btl-only time=38 ;;
*"$on ucx"*) name=gpuipc-ucx time=60 ;;
*"$on"*"--mca coll_gpuipc_algorithm slices"*) name=slices time=26 ;;
*"$on"*"--mca coll_gpuipc_scratch_size 0"*) name=variant time=70 ;;
*"$on"*"btl gpuipc"*) name=gpuipc time=40 ;;
*) exit 9 ;;
esac
[[ $2 == 4 && $OMPI_MCA_opal_mca_base_component_path == */plugin:* ]] || exit 9
echo '{"version": 1, "type": "start", "device": "a stand-in"}'
for run in "$@"; do
    [[ $run == *:* ]] || continue
    IFS=: read -r benchmark memory sizes <<<"$run"
    us=$time bytes=8
    [[ $sizes != *64M ]] || bytes=$((64 << 20))
    [[ $sizes != 8,* ]] || bytes="8 $((1 << 20))"
    case $name/$benchmark/$memory in
    ucc/coll-reduce-scatter/*) exit 139 ;;
    gpuipc/coll-iallreduce/*) us=49 ;;
    gpuipc/coll-allreduce-init/*) us=51 ;;
    gpuipc/first-reduction/*) us=201000 bytes=$((1 << 20)) ;;
    btl-only/*/host) us=39 ;;
    esac
    echo "$name $run" >>"$(dirname "$0")/ran"
    for size in $bytes; do
        echo "{\"version\": 1, \"type\": \"result\", \"benchmark\": \"$benchmark\"," \
            "\"memory\": \"$memory\", \"bytes\": $size, \"time_us\": $us}"
    done
    echo "{\"version\": 1, \"type\": \"done\", \"run\": \"$run\"}"
done
SCRIPT
printf '#!/bin/sh\necho 4242\n' >"$scratch/bin/nvidia-cuda-mps-control"
chmod +x "$scratch"/bin/*

# ran TIMES CONTENDER RUN
ran() {
    [[ $(grep -cx "$2 $3" "$scratch/bin/ran") == "$1" ]] || fail "$2 did not run $3 $1 times"
}

PATH=$scratch/bin:$PATH expect 0 "${compare[@]}" --plugin "$scratch/plugin" --mode both \
    --rounds 3 --cases collectives --variant no-scratch:coll_gpuipc_scratch_size=0
printed '^coll-allreduce device 8 +20x as fast +2\.50x ucc +MISSED$'
printed '^coll-allreduce device 8 +2x as fast +2\.50x ucc +met$'
printed '^coll-allreduce device 64M, gpuipc-ucx +2x as fast +1\.67x ucc +MISSED$'
printed '^coll-iallreduce device 8 +time within 25% of blocking +\+22\.5% +met$'
printed '^coll-allreduce-init device 8 +time within 25% of blocking +\+27\.5% +MISSED$'
printed '^coll-allreduce device 8, slices +at most 25 us on an H200 +26\.0 us +MISSED$'
printed '^coll-allreduce device 1M, slices +at most 26\.25 us on an H200 +26\.0 us +met$'
printed '^first-reduction device 1M +at most 200000 us +201000\.0 us +MISSED$'
printed '^kernel-allreduce device 8 +time within 5% of btl-only +\+5\.3% +MISSED$'
printed '^coll-bcast host 8 +time within 5% of btl-only +\+2\.6% +met$'
printed '^FAILED: ucc in coll-reduce-scatter:device on 4 ranks: exit status 139$'
not_printed 'exit status 9'
printed '^WARNING: .*/mca_op_gpuipc.so is not a link'
not_printed 'mca_coll_gpuipc.so is not a link'
ran 6 gpuipc coll-bcast:device
ran 6 variant coll-bcast:device
ran 4 ucc coll-bcast:device
ran 4 ucc-ucp coll-bcast:device
ran 2 ucx coll-bcast:device
ran 0 ucx coll-iallreduce:device
ran 0 smcuda coll-allreduce-init:device
ran 2 slices coll-allreduce:device:16M,64M
ran 3 btl-only comm-dup:host
