# shellcheck shell=bash
# The part of .ci/run that builds everything with sanitizers, and runs unit tests and MPI cases.

: "${work:?}" "${checkout:?}"

# Cases in which gpuipc's own threads meet a program that has only one.
own_thread_cases='^(every-path|close-early|free-at-same-moment|cache-overflow|finalize-at-exit'
own_thread_cases+='|device-reset|coll-requests|coll-frees)(-watched)?$'

# Their program starts a thread only in other cases, and they take minutes under TSan.
one_thread_cases='^lingering(-between-gpus|-not-.*)?$'

# sanitized_unit_tests DIRECTORY SANITIZER
sanitized_unit_tests() {
    prepare_dependencies
    build_tree "$1" --enable-sanitizer="$2" "${gpuipc_options[@]:?}"
    # AMD's own runtime is not instrumented.
    unset GPUIPC_TEST_HIP_RUNTIME
    export UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1
    run_tests "$1/test/unit" -j "${test_jobs:?}"
}

# The cases whose programs start threads, or ask MPI to allow them, but for the slow ones.
threaded_cases() {
    local programs names
    programs=$(grep -lE 'pthread_create|test_start_threaded|MPI_THREAD_MULTIPLE' \
        "$checkout"/test/mpi/*.c | xargs -d '\n' basename -s .c | paste -sd '|')
    names=$(awk -v program=" ($programs)( |\$)" '/^[a-z]/ && $3 !~ /slow/ && $0 ~ program { print $1 }' \
        "$checkout/test/mpi/cases" | paste -sd '|')
    [[ $names ]] || die "test/mpi/cases has no case with threads."
    echo "^($names)(-[0-9]+)?\$"
}

# The soaks measure the growth of the heap, and would measure that of the sanitizer's allocator.
asan_mpi_tests() {
    leave_environment
    cases_for cuda | grep -v 'soak$' | run_cases "$work/asan"
}

# What the cases for CUDA leave out of the back end for HIP.
asan_hip_tests() {
    unset GPUIPC_TEST_HIP_RUNTIME
    build=$work/asan hip_mpi_tests 7.2 '^(every-|hip-|reuse-|windows$|halo$|pool-free-loop|coll-res)'
}

tsan_mpi_tests() {
    local threaded
    threaded=$(threaded_cases)
    leave_environment
    cases_for cuda | grep -E "$threaded|$own_thread_cases" | grep -vE "$one_thread_cases" |
        run_cases "$work/tsan"
}

sanitizer_suites() {
    local asan=$work/asan tsan=$work/tsan
    suite "ASan and UBSan" "$asan/test/unit" sanitized_unit_tests "$asan" address,undefined
    suite "ASan and UBSan, MPI" "$asan/test/mpi" asan_mpi_tests
    suite "ASan and UBSan, HIP" "$asan/test/mpi" asan_hip_tests
    suite "TSan" "$tsan/test/unit" sanitized_unit_tests "$tsan" thread
    suite "TSan, MPI" "$tsan/test/mpi" tsan_mpi_tests
}
