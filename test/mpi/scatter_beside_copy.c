/* A scatter may wait for room on the card, so a plain copy must not be queued behind it. */
#include "support.h"

#define BLOCKS 4096
#define BLOCK 512
#define HOLD_SECONDS 20

static void pass_both(strided_t with_gaps, gpu_buffer_t plain, bool holds)
{
    uint64_t turn = next_turns(2);
    MPI_Request requests[2];
    if (world_rank == 0) {
        gpu_fill(plain, turn);
        start_send(plain, 1, 0, &requests[0]);
        start_send(plain, 1, 1, &requests[1]);
        wait_all(2, requests);
        return;
    }
    counters_mark();
    hold_copies(0, holds ? HOLD_SECONDS : 0);
    MPI_Irecv(with_gaps.buffer.data, 1, with_gaps.type, 0, 0, MPI_COMM_WORLD, &requests[0]);
    CHECK(!holds || hold_await_streams(1, HOLD_SECONDS / 4.0));
    start_receive(plain, 0, 1, &requests[1]);
    CHECK(!holds || hold_await_streams(2, HOLD_SECONDS / 4.0));
    hold_end();
    wait_all(2, requests);
    CHECK(!holds || counter_delta("direct_scatters") == 1);
    CHECK(strided_holds(with_gaps, turn, with_gaps.size));
    CHECK_DATA(plain, turn);
}

int main(void)
{
    test_start();
    strided_t with_gaps = strided_alloc(GPU_DEVICE, BLOCKS, BLOCK, false);
    gpu_buffer_t plain = gpu_alloc(GPU_DEVICE, with_gaps.size);
    /* The first turn loads the kernels. */
    pass_both(with_gaps, plain, false);
    pass_both(with_gaps, plain, true);
    return test_finish();
}
