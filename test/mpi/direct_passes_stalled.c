/*
 * A direct message needs only its receiver, however many staged ones of the same sender came before
 * it and are stalled because the sender is outside MPI.
 */
#include "support.h"

#define STALLED 100
#define SIZE (MIB + 1)

static gpu_buffer_t part(gpu_buffer_t whole, int message)
{
    return gpu_slice(whole, message * SIZE, SIZE);
}

static void overtake(gpu_kind_t destination, gpu_buffer_t direct, int arrived)
{
    MPI_Request requests[STALLED + 1];
    bool sends = world_rank == 0;
    gpu_buffer_t stalled = gpu_alloc(sends ? staged_kind() : destination, STALLED * SIZE);
    uint64_t turn = next_turns(STALLED + 1);
    test_step("behind messages to %s memory", gpu_kind_name(destination));
    for (int i = 0; sends && i <= STALLED; i++) {
        gpu_fill(i < STALLED ? part(stalled, i) : direct, turn + i);
    }
    for (int i = 0; sends && i <= STALLED; i++) {
        start_send(i < STALLED ? part(stalled, i) : direct, 1, i, &requests[i]);
    }
    outside_barrier();
    if (sends) {
        outside_await(arrived);
    } else {
        for (int i = 0; i <= STALLED; i++) {
            start_receive(i < STALLED ? part(stalled, i) : direct, 0, i, &requests[i]);
        }
        wait_all(1, &requests[STALLED]);
        CHECK_DATA(direct, turn + STALLED);
        CHECK_EQUAL(counter_delta("staged_messages") + counter_delta("host_staged_messages"), 0);
        outside_raise(arrived);
    }
    wait_all(STALLED + 1, requests);
    for (int i = 0; !sends && i < STALLED; i++) {
        CHECK_DATA(part(stalled, i), turn + i);
    }
    gpu_free(stalled);
}

int main(void)
{
    test_start();
    outside_open();
    /* On ROCm 7 the first message from an allocation needs its sender. */
    gpu_buffer_t direct = gpu_alloc(GPU_DEVICE, SIZE);
    pass_message(0, 1, direct);

    counters_mark();
    overtake(GPU_DEVICE, direct, 0);
    CHECK_PATHS(.direct = 1, .staged = STALLED);
    counters_mark();
    overtake(GPU_HOST, direct, 1);
    CHECK_PATHS(.direct = 1, .host_staged = STALLED);
    return test_finish();
}
