#!/usr/bin/env bash
# ompi_info lists the plugin's parameters where no GPU driver can be loaded, and the docs agree.
source "${0%/*}/helpers.sh"

# Empty files that come first in the search keep a real driver from loading.
mkdir "$sandbox/lib" "$sandbox/components"
touch "$sandbox"/lib/{libcuda.so.1,libcuda.so,libnvidia-ml.so.1}
cp --no-dereference "${plugin%/*}"/mca_{btl,coll}_gpuipc.so "$sandbox/components/"

# ompi_info takes one --param at a time.
list() {
    local framework
    for framework in btl coll; do
        LD_LIBRARY_PATH=$sandbox/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
            OMPI_MCA_mca_base_component_path=$sandbox/components \
            timeout 60 "$ompi_bindir/ompi_info" --param "$framework" gpuipc --level 9 "$@" ||
            echo "ompi_info failed"
    done >"$output" 2>&1
    ! grep -q '^ompi_info failed' "$output" || fail "ompi_info failed"
}

list
for name in eager_limit device_eager_limit ring_size cache_max_bytes cache_max_entries free_hooks \
    free_timeout_ms wrap_accelerator warn_host_staging vendor; do
    output_has "parameter \"btl_gpuipc_$name\""
done

OMPI_MCA_btl_gpuipc_free_timeout_ms=1234 list --parsable
output_has "btl_gpuipc_free_timeout_ms:value:1234 "

unset "${!OMPI_MCA_btl_gpuipc_@}"
HOME=$sandbox list --parsable
docs=$checkout/docs/parameters.md

# field KIND FIELD: a line "NAME VALUE" for each parameter or counter, named as in the docs.
field() {
    sed -nE "s/^mca:(btl|coll):gpuipc:$1:(\w*):$2:/\2 /p" "$output" | sed 's/^btl_gpuipc_//' | sort
}

# rows HEADING: of the table under that heading.
rows() {
    sed -n "/^## $1/,/^## /p" "$docs" | grep '^| `' | tr -d '`'
}

[[ $(field pvar class) == *cache_hits* ]] || fail "ompi_info lists no counters"
diff <(field pvar class | cut -d ' ' -f 1 | sort) \
    <(rows Counters | cut -d '|' -f 2 | grep -oE '\w+' | sort) ||
    fail "the counters (<) and docs/parameters.md (>) disagree"
diff <(field param value) <(rows Parameters | awk '{ print $2, $4 }' | sort) ||
    fail "the parameters' defaults (<) and docs/parameters.md (>) disagree"
diff <(field param level) <(rows Parameters | awk '{ print $2, $6 }' | sort) ||
    fail "the parameters' levels (<) and docs/parameters.md (>) disagree"
diff <(field param value) <(field param help | sed -E 's/ .+ \(.+; default (\w+)\)"?$/ \1/') ||
    fail "a help text (>) does not end with the unit and the default (<)"
