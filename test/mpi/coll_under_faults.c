/*
 * Collectives on each path, while the emulator fails one of gpuipc's driver calls. Any path will do
 * and so will an MPI error, but a result must be right, and all ranks must take the same path. With
 * the argument "paths" nothing is failed, and the paths must be the usual ones.
 */
#include "support.h"

#define COUNT 40001

static void run(call_t call, bool checks_path)
{
    call_open(&call);
    call_perform(&call);
    if (checks_path) {
        call_check_path(&call, NULL);
    } else if (call.collective != REDUCE_LOCAL) {
        CHECK_EQUAL(counter_total("coll_device_calls"),
                    counter_delta("coll_device_calls") * world_size);
    }
    call_close(&call);
}

int main(int argc, char **argv)
{
    bool checks_path = argc > 1 && strcmp(argv[1], "paths") == 0;
    test_start();
    operands_open();
    test_report_mpi_errors();
    for (form_t form = 0; form < FORM_COUNT; form++) {
        call_t staged = call_of(ALLREDUCE, form, MPI_COMM_WORLD, GPU_DEVICE, COUNT);
        staged.pairing = pairing_named("compose", "gapped");
        /* The ranks' calls to the driver differ, so that a fault mostly meets one of them alone. */
        gpu_kind_t kind = world_rank == 0 ? staged_kind() : GPU_DEVICE;
        run(call_of(ALLREDUCE, form, MPI_COMM_WORLD, kind, COUNT), checks_path);
        run(call_of(ALLTOALL, form, MPI_COMM_WORLD, kind, COUNT), checks_path);
        run(call_of(REDUCE_LOCAL, form, MPI_COMM_WORLD, GPU_DEVICE, COUNT), checks_path);
        run(staged, checks_path);
    }
    /* Timing decides which rank of a card works. Here either maps a buffer that is then freed. */
    run(call_of(ALLREDUCE, BLOCKING, MPI_COMM_WORLD, GPU_DEVICE, COUNT), checks_path);
    return test_finish();
}
