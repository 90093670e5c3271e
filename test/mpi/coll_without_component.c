/* The last rank has the component turned off. All then decline, but only where it is among them. */
#include "support.h"

#define COUNT 3001

int main(void)
{
    const char *ranks = getenv("OMPI_COMM_WORLD_SIZE");
    bool lacks = ranks != NULL && launched_rank() == strtol(ranks, NULL, 10) - 1;
    MPI_Comm part = MPI_COMM_NULL;
    CHECK(!lacks || setenv("OMPI_MCA_coll", "^gpuipc,ucc", 1) == 0);
    test_start();
    operands_open();

    for (collective_t collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        bool reduces = collective < REDUCTION_COUNT;
        gpu_kind_t kind = lacks && reduces ? GPU_HOST : GPU_DEVICE;
        for (form_t form = 0; form < FORM_COUNT && collective != REDUCE_LOCAL; form++) {
            call_t call = call_of(collective, form, MPI_COMM_WORLD, kind, COUNT);
            call_open(&call);
            call_perform(&call);
            CHECK_EQUAL(counter_delta("coll_device_calls"), 0);
            CHECK_EQUAL(counter_delta("coll_staged_calls"), reduces && !lacks);
            CHECK_AT_LEAST(counter_delta("fallback_coll_communicator"), reduces && !lacks);
            call_close(&call);
        }
    }

    /* Across hosts, these would come to go in slices. */
    call_t large =
        call_of(ALLREDUCE, BLOCKING, MPI_COMM_WORLD, lacks ? GPU_HOST : GPU_DEVICE, 100 * COUNT);
    call_open(&large);
    call_perform(&large);
    call_perform(&large);
    CHECK_EQUAL(counter_read("coll_sliced_calls"), 0);
    call_close(&large);

    MPI_Comm_split_type(MPI_COMM_WORLD, lacks ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, 0,
                        MPI_INFO_NULL, &part);
    if (!lacks) {
        call_run_all(part, GPU_DEVICE, COUNT, NULL);
        MPI_Comm_free(&part);
    }
    return test_finish();
}
