/*
 * Each rank sends many buffers once and keeps them. It prints the share of a CPU that it uses while
 * idle, before and after. Then one of the first buffers is freed in stream order, and its mapping
 * must go.
 *
 * Usage: watcher_cost BUFFERS IDLE_SECONDS
 */
#include "support.h"

#include <stdlib.h>
#include <time.h>

static void print_idle_share(int buffers, double seconds)
{
    MPI_Barrier(MPI_COMM_WORLD);
    clock_t before = clock();
    sleep_seconds(seconds);
    double used = (double) (clock() - before) / CLOCKS_PER_SEC;
    test_note("%d exported buffers: %.3f%% of a CPU while idle", buffers, 100 * used / seconds);
}

int main(int argc, char **argv)
{
    test_start();
    CHECK_EQUAL(argc, 3);
    int buffers = (int) strtol(argv[1], NULL, 10);
    double seconds = strtod(argv[2], NULL);
    gpu_buffer_t in = gpu_alloc(GPU_DEVICE, BOUNCE_SIZE);
    gpu_buffer_t first = gpu_alloc(GPU_DEVICE, BOUNCE_SIZE);
    print_idle_share(0, seconds / 2);

    counters_mark();
    pass_around(first, in);
    for (int i = 1; i < buffers; i++) {
        pass_around(gpu_alloc(GPU_DEVICE, BOUNCE_SIZE), in);
    }
    uint64_t messages = (uint64_t) buffers * world_size;
    CHECK_PATHS(.direct = messages);
    CHECK_EQUAL(mappings_held(), messages);
    print_idle_share(buffers, seconds);

    MPI_Barrier(MPI_COMM_WORLD);
    double start = seconds_now();
    /* That is the kind of memory which gpu_free frees in stream order. */
    first.kind = GPU_POOL;
    gpu_free(first);
    gpu_synchronize();
    CHECK_MAPPINGS_LEFT_SOON(messages - world_size);
    test_note("a free in stream order was noticed after %.0f ms", (seconds_now() - start) * 1e3);
    return test_finish();
}
