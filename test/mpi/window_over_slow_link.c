/*
 * Where a link's limit sends large messages through the host, a put or get stays direct, and needs
 * no target. Rank 0 owns the window on device 0. The arguments are the devices that rank 1 uses.
 */
#include "support.h"

static void get_and_put(MPI_Win window, gpu_buffer_t local, uint64_t turn)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Get(local.data, LARGE_SIZE, MPI_BYTE, 0, 0, LARGE_SIZE, MPI_BYTE, window);
    MPI_Win_flush(0, window);
    CHECK_DATA(local, turn);
    gpu_fill(local, turn + 1);
    MPI_Put(local.data, LARGE_SIZE, MPI_BYTE, 0, 0, LARGE_SIZE, MPI_BYTE, window);
    MPI_Win_unlock(0, window);
    check_window_path("window_direct", 2);
}

static void try_device(int device)
{
    MPI_Win window = MPI_WIN_NULL;
    gpu_choose(world_rank == 0 ? 0 : device);
    gpu_buffer_t buffer = gpu_alloc(GPU_DEVICE, LARGE_SIZE);
    test_step("from device %d", device);
    counters_mark();
    pass_message(0, 1, buffer);
    CHECK_PATHS(.host_staged = 1);
    CHECK_EQUAL(counter_total("fallback_slow_link"), 1);

    uint64_t turn = next_turns(2);
    gpu_fill(buffer, turn + world_rank);
    MPI_Win_create(buffer.data, world_rank == 0 ? LARGE_SIZE : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                   &window);
    /* On ROCm 7 an origin's first access needs the owner. */
    if (gpu_rocm_major() == 7 && world_rank == 1) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Get(buffer.data, 1, MPI_BYTE, 0, 0, 1, MPI_BYTE, window);
        MPI_Win_unlock(0, window);
    }
    outside_barrier_with_progress();
    counters_mark();
    outside_barrier();
    if (world_rank == 1) {
        get_and_put(window, buffer, turn);
    }
    outside_barrier();
    CHECK_DATA(buffer, turn + 1);
    CHECK_EQUAL(counter_total("fallback_slow_link"), 0);
    MPI_Win_free(&window);
    gpu_free(buffer);
}

int main(int argc, char **argv)
{
    test_start();
    CHECK(argc > 1);
    SKIP_WITHOUT_DEVICE_WINDOWS();
    outside_open();
    for (int i = 1; i < argc; i++) {
        try_device((int) strtol(argv[i], NULL, 10));
    }
    return test_finish();
}
