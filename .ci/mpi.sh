# shellcheck shell=bash
# The part of .ci/run that repeats MPI cases in other Open MPIs, and runs mpi4py's tests.

: "${cache:?}" "${work:?}" "${build:?}" "${checkout:?}"
conda_home=$cache/conda-openmpi-5.0
every_series=(5.0 4.1 5.0-debug)

# Long cases about common/ alone, which is the same in every Open MPI.
long_cases='^(huge-pool-message|soak|faults-at-later-call.*|peer-access-remembered|lingering-.*)$'
# Variants of other cases that differ only within common/.
variant_cases='^faults-at-|-watched$|^(free-loop-4|one-open-per-pool)$|^first-.*-8$'
# What only conda-forge's has: UCX, btl/ofi, ROMIO, a later release, and its GPU support off.
conda_cases='ucx|ofi|smcuda|^(accelerator|info|every-|call-table|send-modes|windows$|datatypes$)'
conda_cases+='|^(coll-(random$|re|threads)|datatype-requests|truncated|session|spawn$)'
# A debug build checks what the plugin does with Open MPI's objects.
debug_cases='^(every-|to-self|send-modes|session|spawn|threads|flood|two-hosts$|wrong-openmpi)'
debug_cases+='|window|datatype|halo|truncated|footprint|^coll-(random$|re|threads|soak|across-hosts$)'

# cases_for VENDOR
cases_for() {
    "$checkout/test/mpi/run" --list "$1"
}

start_up_cases() {
    local names
    names=$(sed -n '/^# Start-up/,/^$/s/^\([a-z][^ ]*\) .*/\1/p' "$checkout/test/mpi/cases" | paste -sd '|')
    [[ $names ]] || die "test/mpi/cases has no section on start-up."
    echo "^($names)(-[0-9]+)?\$"
}

# run_cases BUILD: the cases named on standard input.
run_cases() {
    run_tests "$1/test/mpi" -j "${test_jobs:?}" TESTS="$(sed 's/$/.case/' | xargs)"
}

# A release that cannot be had is tried again by its suite, which then skips.
install_debian_releases() {
    "$checkout/test/in-debian" trixie true || true
    "$checkout/test/in-debian" sid true || true
}

# Side by side, since each has long steps that use one core.
prepare_every_openmpi() {
    local series process processes=() failed=0
    prepare_tools_and_headers
    for series in "${every_series[@]}"; do
        (choose_openmpi "$series" && prepare_openmpi) &
        processes+=($!)
    done
    install_debian_releases
    for process in "${processes[@]}"; do
        wait "$process" || failed=1
    done
    return "$failed"
}

# Each build's plugin must decline the other two.
export_openmpi_prefixes() {
    local series
    GPUIPC_TEST_OTHER_OMPI=$(for series in "${every_series[@]}"; do
        choose_openmpi "$series" && echo "${ompi_prefix:?}"
    done | paste -sd :)
    export GPUIPC_TEST_OTHER_OMPI
}

# series_tests SERIES GREP_ARGUMENT...: builds for that Open MPI, and runs the cases that grep keeps.
series_tests() {
    GPUIPC_OMPI_SERIES=$1 "$checkout/contrib/quickstart" env --emulator >/dev/null
    leave_environment
    cases_for cuda | grep -E "${@:2}" | run_cases "$build-$1"
}

debug_tests() {
    local start_up
    start_up=$(start_up_cases)
    series_tests 5.0-debug "$start_up|$debug_cases"
}

create_conda_openmpi() {
    say "installing conda-forge's Open MPI 5.0 in $conda_home"
    logged "$cache/logs/conda.log" micromamba create --yes --root-prefix "${scratch:?}" \
        --prefix "$conda_home/env" --override-channels --channel conda-forge 'openmpi=5.0'
}

conda_mpi_tests() {
    if [[ ! -e $conda_home/.complete ]] && ! have micromamba; then
        if ! apt-cache show micromamba >/dev/null 2>&1; then
            say "skipped: micromamba is not installed, and this system has no package of it"
            return 77
        fi
        install_packages micromamba
    fi
    once "$conda_home" create_conda_openmpi
    leave_environment
    export GPUIPC_TEST_OMPI=$conda_home/env
    cases_for cuda | grep -E "$(start_up_cases)|$conda_cases" | grep -v '^wrong-openmpi' |
        run_cases "$build"
}

# debian_tests SUITE VENDOR PATTERN: the cases that do not match, in that release's own Open MPI.
debian_tests() {
    # shellcheck disable=SC2016 # for the shell inside
    local as_package_does='mount --bind /dev/null /usr/lib/*/pmix2/share/pmix-mca-params.conf && exec "$@"'
    prepare_dependencies
    if [[ $2 == hip && -z ${rocm_home:-} ]]; then
        say "skipped: there are no headers of HIP"
        return 77
    fi
    unset GPUIPC_TEST_OTHER_OMPI
    cases_for "$2" | grep -vE "$3" | GPUIPC_TEST_VENDOR=$2 GPUIPC_TEST_DRIVER=emulator \
        "$checkout/test/in-debian" "$1" sh -c "$as_package_does" - \
        "$checkout/.ci/build-and-run-cases" "$work/$1" "$test_jobs" \
        --with-cuda="${cuda_home:?}" --with-rocm="${rocm_home:-no}"
}

other_openmpi_suites() {
    suite "Open MPI 4.1" "$build-4.1/test/mpi" series_tests 4.1 -v "$long_cases|$variant_cases"
    suite "a debug Open MPI" "$build-5.0-debug/test/mpi" debug_tests
    suite "conda-forge's Open MPI" "$build/test/mpi" conda_mpi_tests
    suite "Debian 13's Open MPI" "$work/trixie/test/mpi" debian_tests trixie cuda "$long_cases"
    suite "Debian 13's Open MPI, HIP" "$work/trixie/test/mpi" debian_tests trixie hip '^$'
    suite "Open MPI 6.0" "$work/sid/test/mpi" debian_tests sid cuda "$long_cases|$variant_cases"
}

# A sample: the classes on MPI_COMM_WORLD and between groups, with one number of ranks each.
mpi4py_tests() {
    local run=("$checkout/test/mpi4py/run" --build "$build" --lazy -k 'World\.|Inter\.|^test_win')
    leave_environment
    "${run[@]}" --ranks 2 one-sided 'p2p_.*'
    "${run[@]}" --ranks 3 cco_buf cco_vec cco_obj
}
