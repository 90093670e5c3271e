/*
 * Rank 1 leaves MPI while its copies fill the whole of rank 0's ring, and stays away until a staged
 * message of rank 2 has passed through the same ring.
 */
#include "support.h"

#define LEAVER 1
#define THIRD 2
#define HOLD_SECONDS 20
/* Enough for a sender to claim every slot, even one at a time. */
#define POLLS_TO_FILL_RING 100

enum {
    LEFT,
    OVERTAKEN,
    SIGNALS
};

static void send_and_leave(gpu_buffer_t buffer, int signals)
{
    MPI_Request request = MPI_REQUEST_NULL;
    start_send(buffer, 0, 0, &request);
    CHECK(hold_next_copy(&request, HOLD_SECONDS));
    for (int i = 0; i < POLLS_TO_FILL_RING; i++) {
        progress_for(0);
    }
    CHECK(hold_has_copy());
    hold_end();
    outside_raise(signals + LEFT);
    outside_await(signals + OVERTAKEN);
    wait_all(1, &request);
}

static void receive_both(gpu_buffer_t buffer, uint64_t turn, int signals)
{
    MPI_Request request = MPI_REQUEST_NULL;
    gpu_buffer_t second = gpu_alloc(buffer.kind, buffer.size);
    start_receive(buffer, LEAVER, 0, &request);
    receive_buffer(second, THIRD, 0);
    CHECK_DATA(second, seed_of(turn, THIRD));
    outside_raise(signals + OVERTAKEN);
    wait_all(1, &request);
    CHECK_DATA(buffer, seed_of(turn, LEAVER));
    gpu_free(second);
}

static void overtake(gpu_kind_t destination, size_t ring_size, int signals)
{
    gpu_buffer_t buffer = gpu_alloc(world_rank == 0 ? destination : staged_kind(), 2 * ring_size);
    uint64_t turn = next_turn();
    test_step("to %s memory", gpu_kind_name(destination));
    gpu_fill(buffer, seed_of(turn, world_rank));
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        receive_both(buffer, turn, signals);
    } else if (world_rank == LEAVER) {
        send_and_leave(buffer, signals);
    } else {
        outside_await(signals + LEFT);
        send_buffer(buffer, 0, 0);
    }
    gpu_free(buffer);
}

int main(void)
{
    test_start();
    outside_open();
    overtake(GPU_DEVICE, test_parameter("ring_size", 64 * MIB), 0);
    overtake(GPU_HOST, test_parameter("host_ring_size", 8 * MIB), SIGNALS);
    CHECK_PATHS(.staged = 2, .host_staged = 2);
    return test_finish();
}
