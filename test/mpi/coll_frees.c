/* The buffers of a collective are free when freed, even while its persistent request lives on. */
#include "support.h"

#define COUNT ((int) (MIB / 2))

static void perform_and_free(call_t *call)
{
    call_open(call);
    call_perform(call);
    CHECK(call_check_path(call, NULL));
    CHECK_AT_LEAST(mappings_held(), world_size - 1);
    outside_barrier();
    call_free_buffers(call);
}

int main(void)
{
    static const collective_t collectives[] = {ALLREDUCE, REDUCE_SCATTER_BLOCK, BCAST, ALLTOALLV};
    test_start();
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
    test_skip_if(!call_maps(GPU_DEVICE, COUNT), "collectives map only scratch here");
    outside_open();
    operands_open();
    call_run(call_of(ALLREDUCE, BLOCKING, MPI_COMM_WORLD, GPU_DEVICE, COUNT), NULL);
    size_t baseline = settled_free_memory();

    for (size_t c = 0; c < COUNT_OF(collectives); c++) {
        for (form_t form = 0; form < FORM_COUNT; form++) {
            call_t call = call_of(collectives[c], form, MPI_COMM_WORLD, GPU_DEVICE, COUNT);
            perform_and_free(&call);
            CHECK_MEMORY_BACK(baseline);
            CHECK_MAPPINGS_LEFT(0);
            call_close(&call);
        }
    }
    CHECK_EQUAL(counter_read("free_timeouts"), 0);
    return test_finish();
}
