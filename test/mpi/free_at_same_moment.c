/* All ranks free at the same moment what another has mapped, and none waits for the deadline. */
#include "support.h"

#define TURNS 10

int main(void)
{
    test_start();
    outside_open();
    double deadline = (double) test_parameter("free_timeout_ms", 1000) / 1e3;
    gpu_buffer_t in = gpu_alloc(GPU_DEVICE, LARGE_SIZE);
    for (int turn = 0; turn < TURNS; turn++) {
        gpu_buffer_t out = gpu_alloc(GPU_DEVICE, LARGE_SIZE);
        pass_around(out, in);
        CHECK_EQUAL(mappings_held(), world_size);
        MPI_Barrier(MPI_COMM_WORLD);
        double start = seconds_now();
        gpu_free(out);
        CHECK(seconds_now() - start < deadline);
        outside_barrier();
        CHECK_MAPPINGS_LEFT(0);
    }
    CHECK_PATHS(.direct = (uint64_t) TURNS * world_size);
    CHECK_FREES_SEEN((uint64_t) TURNS * world_size);
    CHECK_EQUAL(counter_read("free_timeouts"), 0);
    CHECK_EQUAL(counter_read("cache_releases") + counter_read("cache_early_closes"), TURNS);
    return test_finish();
}
