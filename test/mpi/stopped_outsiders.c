/*
 * Ranks 0 and 1 wait for none of the others, which are stopped as in a debugger. The argument is
 * what the two do: use a "window" of their own, or pass "messages" that go through the host.
 */
#include "support.h"

#include <signal.h>
#include <unistd.h>

#define ACQUAINTANCE 3

static void access_window(MPI_Win window, gpu_buffer_t exposed, MPI_Comm pair)
{
    gpu_buffer_t local = gpu_alloc(GPU_DEVICE, LARGE_SIZE);
    int other = 1 - world_rank;
    uint64_t turn = next_turns(2);
    gpu_fill(exposed, seed_of(turn, world_rank));
    counters_mark();
    MPI_Win_fence(0, window);
    MPI_Get(local.data, LARGE_SIZE, MPI_BYTE, other, 0, LARGE_SIZE, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    CHECK_DATA(local, seed_of(turn, other));
    gpu_fill(local, seed_of(turn + 1, world_rank));
    MPI_Put(local.data, LARGE_SIZE, MPI_BYTE, other, 0, LARGE_SIZE, MPI_BYTE, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK_DATA(exposed, seed_of(turn + 1, other));
    MPI_Barrier(pair);
    gpu_free(local);
}

static void use_window(MPI_Comm pair, gpu_kind_t kind, const char *counter)
{
    MPI_Win window = MPI_WIN_NULL;
    gpu_buffer_t exposed = gpu_alloc(kind, LARGE_SIZE);
    uint64_t mapped = counter_read("cache_entries");
    test_note("creates a window of %s memory", gpu_kind_name(kind));
    MPI_Win_create(exposed.data, LARGE_SIZE, 1, MPI_INFO_NULL, pair, &window);
    access_window(window, exposed, pair);
    check_window_path(counter, 2);
    MPI_Win_free(&window);
    if (kind == GPU_DEVICE) {
        CHECK_EQUAL(counter_read("cache_entries"), mapped + 1);
    }
    MPI_Barrier(pair);
    gpu_free(exposed);
    MPI_Barrier(pair);
    CHECK_EQUAL(counter_read("cache_entries"), mapped);
    CHECK_EQUAL(counter_read("free_timeouts"), 0);
}

static void use_windows(void)
{
    MPI_Group world = MPI_GROUP_NULL;
    MPI_Group two = MPI_GROUP_NULL;
    MPI_Comm pair = MPI_COMM_NULL;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 2, (int[]){0, 1}, &two);
    MPI_Comm_create_group(MPI_COMM_WORLD, two, 0, &pair);
    use_window(pair, GPU_HOST, "window_host");
    if (HAS_DEVICE_WINDOWS) {
        use_window(pair, GPU_DEVICE, "window_direct");
        use_window(pair, staged_kind(), "window_served");
    }
    MPI_Comm_free(&pair);
    MPI_Group_free(&two);
    MPI_Group_free(&world);
}

static void pass_through_the_host(void)
{
    test_note("passes messages through the host");
    pass_fresh_message(0, GPU_DEVICE, 1, GPU_DEVICE, LARGE_SIZE);
    pass_fresh_message(1, GPU_DEVICE, 0, GPU_DEVICE, LARGE_SIZE);
    CHECK_EQUAL(counter_delta("host_staged_messages"), 1);
}

int main(int argc, char **argv)
{
    uint64_t processes[OUTSIDE_MAX_RANKS];
    test_start();
    CHECK(argc == 2 && world_size > ACQUAINTANCE);
    bool uses_windows = strcmp(argv[1], "window") == 0;
    outside_open();
    /* One of the outsiders has mapped memory of both before, and the rest are strangers. */
    for (int rank = 0; uses_windows && rank < 2; rank++) {
        pass_fresh_message(rank, GPU_DEVICE, ACQUAINTANCE, GPU_DEVICE, LARGE_SIZE);
    }
    outside_barrier_with_progress();
    outside_gather((uint64_t) getpid(), processes);

    if (world_rank >= 2) {
        raise(SIGSTOP);
    } else {
        for (int rank = 2; rank < world_size; rank++) {
            while (!process_is_stopped((pid_t) processes[rank])) {
                sleep_seconds(1e-3);
            }
        }
        uses_windows ? use_windows() : pass_through_the_host();
        outside_raise(world_rank);
        outside_await(1 - world_rank);
        for (int rank = 2; world_rank == 0 && rank < world_size; rank++) {
            CHECK(process_is_stopped((pid_t) processes[rank]));
            kill((pid_t) processes[rank], SIGCONT);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return test_finish();
}
