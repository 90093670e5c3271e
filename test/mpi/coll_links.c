/* A large all-reduce puts at most 2(N-1)/N of its size on the links of each of N GPUs, each way. */
#include "support.h"

#define SIZE MIB

/* For each GPU, what all ranks have moved out of it and into it. */
static void count_traffic(int devices, uint64_t traffic[CALL_MAX_RANKS][2])
{
    for (int device = 0; device < devices; device++) {
        for (int other = 0; other < devices; other++) {
            traffic[device][0] += other != device ? gpu_link_bytes(device, other) : 0;
            traffic[device][1] += other != device ? gpu_link_bytes(other, device) : 0;
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, traffic, 2 * devices, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
}

static void check_traffic(form_t form, gpu_kind_t kind, bool in_place)
{
    int devices = gpu_device_count();
    uint64_t before[CALL_MAX_RANKS][2] = {0};
    uint64_t after[CALL_MAX_RANKS][2] = {0};
    call_t call = call_of(ALLREDUCE, form, MPI_COMM_WORLD, kind, SIZE / sizeof(int));
    call.in_place = in_place;
    call_open(&call);
    count_traffic(devices, before);
    call_perform(&call);
    count_traffic(devices, after);
    CHECK(call_check_path(&call, NULL));
    CHECK_EQUAL(counter_total("coll_worked_calls"), devices);

    /* Each rank of a GPU has an input and an output of its own. */
    uint64_t share = SIZE / devices * (devices - 1);
    for (int device = 0; device < devices; device++) {
        for (int way = 0; way < 2; way++) {
            CHECK_BETWEEN(after[device][way] - before[device][way], share,
                          2 * share * (world_size / devices));
        }
    }
    call_close(&call);
}

int main(void)
{
    test_start_on_cards();
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
    operands_open();
    CHECK(gpu_device_count() > 1 && world_size % gpu_device_count() == 0);
    check_traffic(BLOCKING, GPU_DEVICE, false);
    check_traffic(NONBLOCKING, GPU_DEVICE, true);
    check_traffic(PERSISTENT, GPU_POOL, false);
    return test_finish();
}
