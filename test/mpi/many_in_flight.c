/* Every rank posts 64 sends and 64 receives of device buffers, from 1 byte to 4 MiB. */
#include "support.h"

#define MESSAGES 64

static size_t size_of(int message)
{
    /* Powers of two up to 4 MiB, then the same a little longer and a little shorter. */
    size_t size = (size_t) 1 << (message % 23);
    size = message / 23 == 1 ? size + 3 : size - size / 8 * (size_t) (message / 46);
    return size == 4 * KIB || size == 8 * KIB ? size + 1 : size;
}

int main(void)
{
    test_start();
    gpu_buffer_t out[MESSAGES];
    gpu_buffer_t in[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        out[i] = gpu_alloc(GPU_DEVICE, size_of(i));
        in[i] = gpu_alloc(GPU_DEVICE, size_of(i));
    }

    /* Small messages are unexpected in the first round, and find their receives in the second. */
    for (int round = 0; round < 2; round++) {
        uint64_t turn = next_turns(MESSAGES);
        MPI_Request requests[2][MESSAGES];
        paths_t paths = {0};
        counters_mark();
        for (int i = 0; i < MESSAGES; i++) {
            gpu_fill(out[i], seed_of(turn + i, world_rank));
            expect_overlapping(&paths, world_size, GPU_DEVICE, GPU_DEVICE, size_of(i));
        }
        for (int phase = 0; phase < 2; phase++) {
            for (int i = 0; i < MESSAGES; i++) {
                if (phase == round) {
                    start_send(out[i], next_rank(), i, &requests[0][i]);
                } else {
                    start_receive(in[i], previous_rank(), i, &requests[1][i]);
                }
            }
            MPI_Barrier(MPI_COMM_WORLD);
        }
        wait_all(MESSAGES, requests[1]);
        for (int i = 0; i < MESSAGES; i++) {
            CHECK_DATA(in[i], seed_of(turn + i, previous_rank()));
        }
        wait_all(MESSAGES, requests[0]);
        CHECK_EXPECTED(paths);
    }
    return test_finish();
}
