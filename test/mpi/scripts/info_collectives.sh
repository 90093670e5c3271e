#!/usr/bin/env bash
# gpuipc-info says who serves collectives and by which path, and its remedies for the links work.
# shellcheck source=info_common.sh
source "$CASE_SOURCE/scripts/info_common.sh"

# served_by COMPONENT OBSTACLE, both as JSON.
served_by() {
    must_say "\"collectives\": \\{\"served_by\": $1, \"obstacle\": $2\\}"
    must_say '"in_use": true'
}

# reduces FROM TO PATH
reduces() {
    must_say "\"from\": $1, \"to\": $2, .*\"reduction_path\": $3\\}"
}

follow_remedies() {
    sed -n 's/.*"remedy": "Run: \([^"]*\)".*/\1/p' "$output" | sh -e
}

info
must_say '^Collectives +coll/gpuipc$'
must_say '^0 +0 +device$'
GPUIPC_EMULATOR_DEVICES=3 GPUIPC_EMULATOR_PEER_ACCESS=0-1 finds no-peer-access
must_be_json
served_by '"gpuipc"' null
reduces 0 1 '"device"'
reduces 0 2 '"host-staged"'
for setting in rings_only=1 batch_limit=0; do
    finds '' --mca "btl_gpuipc_${setting%=*}" "${setting#*=}"
    reduces 0 0 '"host-staged"'
done

finds not-in-coll-list --mca coll ^ucc,gpuipc
served_by null '"turned off"'
reduces 0 0 null
finds coll-outranked --mca coll_tuned_priority 90
served_by '"tuned"' '"outranked"'
finds '' --mca coll_tuned_priority 90 --mca coll ^ucc,tuned

rm "$CASE_SCRATCH"/components/mca_{coll,op}_gpuipc.so
finds 'link-missing link-missing'
served_by null '"link missing"'
follow_remedies
finds ''

rm "$CASE_SCRATCH/components/mca_coll_gpuipc.so"
cp "$CASE_SCRATCH"/components/mca_{btl,coll}_gpuipc.so
finds copy-instead-of-link
served_by null '"copy instead of link"'
follow_remedies
finds ''
served_by '"gpuipc"' null
