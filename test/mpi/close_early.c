/*
 * Buffers that are sent once and freed come to be unmapped in the receiver's own free. The data
 * stays right, and one that is kept after all is mapped again, for good. With close_early
 * off, each stays mapped until its owner frees it.
 */
#include "support.h"

#define MOST_TURNS 2000
#define TURNS_WHEN_OFF 200

static void send_once_and_free(void)
{
    gpu_buffer_t buffer = gpu_alloc(GPU_DEVICE, BOUNCE_SIZE);
    pass_message(0, 1, buffer);
    for (int rank = 1; rank >= 0; rank--) {
        if (world_rank == rank) {
            gpu_free(buffer);
        }
        outside_barrier();
    }
    CHECK_MAPPINGS_LEFT(0);
}

int main(void)
{
    test_start();
    outside_open();
    if (test_parameter("close_early", 1) == 0) {
        for (int turn = 0; turn < TURNS_WHEN_OFF; turn++) {
            send_once_and_free();
        }
        CHECK_EQUAL(counter_total("cache_early_closes"), 0);
        CHECK_EQUAL(counter_total("cache_releases"), TURNS_WHEN_OFF);
        return test_finish();
    }
    for (int turn = 0; counter_total("cache_early_closes") < 5; turn++) {
        CHECK_AT_MOST(turn, MOST_TURNS);
        send_once_and_free();
    }

    counters_mark();
    gpu_buffer_t kept = gpu_alloc(GPU_DEVICE, BOUNCE_SIZE);
    for (int turn = 0; turn < 10; turn++) {
        pass_message(0, 1, kept);
        gpu_free(gpu_alloc(GPU_DEVICE, BOUNCE_SIZE));
    }
    CHECK_PATHS(.direct = 10);
    CHECK_AT_MOST(counter_total("cache_opens"), 2);
    CHECK_EQUAL(mappings_held(), 1);
    gpu_free(kept);
    CHECK_MAPPINGS_LEFT(0);
    return test_finish();
}
