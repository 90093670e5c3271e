/*
 * Where ranks take turns on a card, a small collective that needs scratch stays off the device. A
 * larger one does not, nor does one whose gaps take a kernel either way.
 */
#include "support.h"

static void run(collective_t collective, gpu_kind_t kind, size_t bytes, const char *obstacle)
{
    call_run(call_of(collective, BLOCKING, MPI_COMM_WORLD, kind, (int) (bytes / sizeof(int))),
             obstacle);
}

static void run_with_gaps(int count, const char *obstacle)
{
    call_t call = call_of(BCAST, BLOCKING, MPI_COMM_WORLD, GPU_DEVICE, count);
    call.pairing = pairing_named("add", "spaced");
    call_run(call, obstacle);
}

int main(void)
{
    test_start();
    test_skip_if(!gpu_takes_turns(), "the ranks do not take turns");
    operands_open();
    run(ALLREDUCE, GPU_POOL, 8, "fallback_coll_settings");
    run(ALLREDUCE, GPU_VMM, 256 * KIB, "fallback_coll_settings");
    run(ALLREDUCE, GPU_POOL, 256 * KIB + 4, NULL);
    run(ALLTOALL, GPU_MANAGED, KIB, "fallback_coll_settings");
    run(ALLREDUCE, GPU_DEVICE, 8, NULL);
    run_with_gaps(7, "fallback_coll_settings");
    run_with_gaps(8, NULL);
    return test_finish();
}
