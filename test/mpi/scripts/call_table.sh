#!/usr/bin/env bash
# Every cell of the table in docs/calls.md is true for this series of Open MPI. The calls are in
# call_table.c. Each call of a row that fails is a job of its own. A GPU starts jobs slowly, so there
# only the first call of such a row is tried.
# shellcheck source=common.sh
source "$CASE_SOURCE/scripts/common.sh"

page=$CASE_SOURCE/../../docs/calls.md
series=$(openmpi_series)
components=$("${CASE_MPIRUN%/*}/ompi_info" --parsable 2>/dev/null | grep '^mca:io:' || true)
declare -A cells forms
rows=()
untrue=0
job_seconds=60

# A line "FAMILY|CELL" for each row, from the column of this series.
read_table() {
    awk -F ' *[|] *' -v series="$series" '
        !/^[|]/ { column = 0 }
        column && $2 !~ /^-+$/ { print $2 "|" $column }
        $2 == "Family" { for (i = 3; i < NF; i++) if ($i == series) column = i }' "$page"
}

complain() {
    echo "FAILED: $*"
    untrue=$((untrue + 1))
}

# must_read ROW TEXT WHERE
must_read() {
    [[ ${cells[$1]} == "$2" ]] || complain "'$1'$3 in $series: the table says '${cells[$1]}', not '$2'"
}

match_rows_with_functions() {
    local row value
    while IFS='|' read -r row value; do
        [[ ! -v cells[$row] ]] || complain "the table has '$row' twice"
        cells[$row]=$value
        rows+=("$row")
    done < <(read_table)
    while IFS='|' read -r row value; do
        forms[$row]=$value
        [[ -v cells[$row] ]] || complain "the function for '$row' has no row in the table"
    done < <(LD_LIBRARY_PATH=$CASE_OMPI_LIBDIR ASAN_OPTIONS=detect_leaks=0 "$programs/call_table" list)
    for row in "${rows[@]}"; do
        [[ -v forms[$row] ]] || complain "the row '$row' has no function in call_table.c"
    done
    ((untrue == 0 && ${#rows[@]} > 0)) || fail "the table and call_table.c have different rows"
}

# How the name of the row's component for files begins, if it has one.
io_of() {
    case $1 in
    *ROMIO*) echo romio ;;
    *ompio*) echo ompio ;;
    esac
}

# attempt_with IO ARGUMENT...
attempt_with() {
    local io=^romio321,romio341
    [[ $1 != romio ]] || io=^ompio
    attempt "mca.io=$io" mca.odls_base_sigkill_timeout=0 call_table "${@:2}"
    ((status != 77)) || skip "$(sed -n 's/^SKIP: //p' "$output")"
}

# check_working IO ROW...: all in one job.
check_working() {
    local row form path wanted=0 seen=0
    (($# > 1)) || return 0
    attempt_with "$1" run "${@:2}"
    if ((status != 0)); then
        # The reports of the earlier calls would hide the cause.
        row=$(grep -a '^path|' "$output" | tail -n 1 | cut -d '|' -f 2) || true
        sed -i '/^path|/d' "$output"
        fail "the job ended with status $status, at the call after its last report, which was of '$row'"
    fi
    while IFS='|' read -r _ row form path; do
        seen=$((seen + 1))
        if [[ $path != 'not counted' ]]; then
            must_read "$row" "$path" ", form $form,"
        elif ((form == 0)); then
            echo "Only the data of '$row' is checked: no counter shows its path on a GPU."
        fi
    done < <(grep -a '^path|' "$output")
    for row in "${@:2}"; do
        wanted=$((wanted + ${forms[$row]}))
    done
    ((seen == wanted)) || fail "$seen calls were reported, of $wanted"
    echo "$seen calls in $(($# - 1)) rows delivered their data."
}

# check_failing ROW FORM: a crash, an MPI error or wrong data, where host memory has none.
check_failing() {
    local symptom
    attempt_with "$(io_of "$1")" fail "$1" "$2"
    says 'the call works on host memory' || fail "'$1', form $2, fails on host memory too"
    symptom=$(grep -aoE -m 1 'the call crashed|got an MPI error[^;]*|wrong data|are wrong' "$output") || true
    if ((status == 0)); then
        complain "'$1', form $2, in $series: the table says 'fails', but it works"
    elif [[ $symptom ]]; then
        echo "'$1', form $2, fails as it should: $symptom"
    else
        fail "'$1', form $2, ended with status $status for another reason"
    fi
}

match_rows_with_functions
working=()
working_with_romio=()
failing=()
for row in "${rows[@]}"; do
    io=$(io_of "$row")
    if ((${forms[$row]} == 0)); then
        must_read "$row" 'not in this series' ''
    elif [[ ! ${cells[$row]} =~ ^(on\ the\ device|through\ the\ host|fails)$ ]]; then
        complain "'$row' is in $series, and the table says '${cells[$row]}'"
    elif [[ $io && $components != *mca:io:$io* ]]; then
        echo "'$row' is left out: this Open MPI has no $io."
    elif [[ ${cells[$row]} != fails && $io == romio ]]; then
        working_with_romio+=("$row")
    elif [[ ${cells[$row]} != fails ]]; then
        working+=("$row")
    elif [[ $GPUIPC_TEST_DRIVER == gpu && $GPUIPC_TEST_VENDOR == hip ]]; then
        echo "'$row' is left out: the processor can reach the memory of some AMD cards."
    else
        failing+=("$row")
    fi
done

check_working ompio "${working[@]}"
check_working romio "${working_with_romio[@]}"
for row in "${failing[@]}"; do
    last=0
    [[ $GPUIPC_TEST_DRIVER == gpu ]] || last=$((${forms[$row]} - 1))
    for ((form = 0; form <= last; form++)); do
        check_failing "$row" "$form"
    done
done
((untrue == 0))
