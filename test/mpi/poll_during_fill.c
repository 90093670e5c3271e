/* MPI_Test on the sender of a staged message returns while the copy into the ring is under way. */
#include "support.h"

#define HOLD_SECONDS 20

static void send_with_copy_held(gpu_kind_t destination)
{
    MPI_Request request = MPI_REQUEST_NULL;
    uint64_t seed = seed_of(next_turn(), 0);
    gpu_buffer_t buffer = gpu_alloc(world_rank == 0 ? staged_kind() : destination, LARGE_SIZE);
    test_step("to %s memory", gpu_kind_name(destination));
    if (world_rank == 0) {
        gpu_fill(buffer, seed);
        start_send(buffer, 1, 0, &request);
        CHECK(hold_next_copy(&request, HOLD_SECONDS));
        hold_end();
        wait_all(1, &request);
    } else {
        receive_buffer(buffer, 0, 0);
        CHECK_DATA(buffer, seed);
    }
    gpu_free(buffer);
}

int main(void)
{
    test_start();
    send_with_copy_held(GPU_DEVICE);
    send_with_copy_held(GPU_HOST);
    CHECK_PATHS(.staged = 1, .host_staged = 1);
    return test_finish();
}
