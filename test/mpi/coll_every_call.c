/*
 * Each collective in each form takes the one path that the case's settings leave it. Arguments:
 * the counter of what keeps them off the device or "none", the kind of memory, and "pairs" if they
 * must still run on the device among ranks 0 and 1, 2 and 3, and so on.
 */
#include "support.h"

#define COUNT 3001

/* Open MPI itself may have started the driver. */
static void check_host_only(void)
{
    test_start_without_gpu();
    bool started = gpu_driver_started();
    operands_open();
    call_run_all(MPI_COMM_WORLD, GPU_HOST, COUNT, NULL);
    call_run(call_of(REDUCE_LOCAL, BLOCKING, MPI_COMM_WORLD, GPU_HOST, COUNT), NULL);
    CHECK_EQUAL(gpu_driver_started(), started);
    CHECK(!gpu_has_context(0) || open_mpi_uses(0));
    CHECK_EQUAL(counter_read("coll_scratch_bytes"), 0);
}

int main(int argc, char **argv)
{
    gpu_kind_t kind = GPU_HOST;
    CHECK(argc >= 3 && gpu_kind_parse(argv[2], &kind));
    const char *obstacle = strcmp(argv[1], "none") != 0 ? argv[1] : NULL;
    if (kind == GPU_HOST) {
        check_host_only();
        return test_finish();
    }
    test_start_on_cards();
    operands_open();

    call_run_all(MPI_COMM_WORLD, kind, COUNT, obstacle);
    for (form_t form = 0; form < FORM_COUNT; form++) {
        call_t call = call_of(ALLREDUCE, form, MPI_COMM_WORLD, kind, COUNT);
        call.pairing = pairing_named("compose", "gapped");
        call_run(call, obstacle);
    }
    CHECK_AT_MOST(counter_read("cache_peak_entries"),
                  test_parameter("cache_max_entries", SIZE_MAX));
    CHECK_AT_MOST(counter_read("cache_peak_bytes"), test_parameter("cache_max_bytes", SIZE_MAX));
    if (test_parameter("rings_only", 0) != 0 || test_parameter("use_ipc", 1) == 0) {
        CHECK_EQUAL(counter_read("cache_opens"), 0);
    }

    if (argc > 3) {
        MPI_Comm pair = MPI_COMM_NULL;
        MPI_Comm_split(MPI_COMM_WORLD, world_rank / 2, 0, &pair);
        call_run_all(pair, kind, COUNT, NULL);
        MPI_Comm_free(&pair);
    }
    return test_finish();
}
