/*
 * Rank 1 resets a GPU that it is done with, while a host-staged message is under way on its other
 * GPU. The argument says what rank 1 is: "sender" or "receiver". Rank 0 has host buffers.
 */
#include "support.h"

#define SIZE (32 * MIB)
#define HOLD_SECONDS 0.5
#define ROUNDS 2

/* The first GPU has had the host ring pinned for its own message by now. */
static void reset_during(MPI_Request *request, int finished, int busy)
{
    /* A call that waits for its copies leaves none under way, and that is right too. */
    (void) hold_next_copy(request, HOLD_SECONDS);
    CHECK(*request != MPI_REQUEST_NULL);
    gpu_choose(finished);
    gpu_reset();
    gpu_choose(busy);
    hold_end();
}

static void pass_across_reset(int from, int finished, int busy)
{
    MPI_Request request = MPI_REQUEST_NULL;
    uint64_t seed = seed_of(next_turn(), from);
    gpu_buffer_t buffer = gpu_alloc(world_rank == 1 ? GPU_DEVICE : GPU_HOST, SIZE);
    if (world_rank == from) {
        gpu_fill(buffer, seed);
    }
    outside_barrier();
    (world_rank == from ? start_send : start_receive)(buffer, 1 - world_rank, 0, &request);
    if (world_rank == 1) {
        reset_during(&request, finished, busy);
    }
    wait_all(1, &request);
    CHECK_DATA(buffer, seed);
    gpu_free(buffer);
}

int main(int argc, char **argv)
{
    test_start_without_gpu();
    CHECK(argc == 2);
    outside_open();
    int from = strcmp(argv[1], "sender") == 0;
    for (int round = 0; round < ROUNDS; round++) {
        int finished = 1 - round % 2;
        gpu_choose(finished);
        pass_fresh_message(from, from == 1 ? GPU_DEVICE : GPU_HOST, 1 - from,
                           from == 1 ? GPU_HOST : GPU_DEVICE, LARGE_SIZE);
        test_step("reset of GPU %d", finished);
        gpu_choose(1 - finished);
        pass_across_reset(from, finished, 1 - finished);
    }
    CHECK_PATHS(.host_staged = 2 * (uint64_t) ROUNDS);
    return test_finish();
}
