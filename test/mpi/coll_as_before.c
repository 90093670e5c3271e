/*
 * What programs get away with under Open MPI's own collectives still works under ours. The argument
 * is "loose", "unsynchronized" (for a job without the BTL) or "priority".
 */
#include "support.h"

#include <string.h>

#define COUNT 6144

static int values[COUNT];

static void write_values(gpu_buffer_t buffer, int first)
{
    for (size_t i = 0; i < buffer.size / sizeof(int); i++) {
        values[i] = first + (int) i;
    }
    gpu_write(buffer, values);
}

/* Element `i` from `at` on is `first + i * step`. */
static void check_values(gpu_buffer_t buffer, int at, int count, int first, int step)
{
    gpu_read(values, buffer);
    for (int i = 0; i < count; i++) {
        CHECK_EQUAL(values[at + i], first + i * step);
    }
}

static void use_one_buffer_for_both(gpu_buffer_t buffer)
{
    int block = COUNT / world_size;
    MPI_Request request = MPI_REQUEST_NULL;
    test_step("one buffer on both sides of an all-to-all");
    write_values(buffer, world_rank * COUNT);
    MPI_Ialltoall(buffer.data, block, MPI_INT, buffer.data, block, MPI_INT, MPI_COMM_WORLD,
                  &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int from = 0; from < world_size; from++) {
        check_values(buffer, from * block, block, from * COUNT + world_rank * block, 1);
    }
    test_step("and of a reduce-scatter");
    for (int round = 0; round < 20; round++) {
        write_values(buffer, 0);
        MPI_Reduce_scatter_block(buffer.data, buffer.data, block, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        check_values(buffer, 0, block, world_size * world_rank * block, world_size);
    }
}

static void broadcast_and_leave(gpu_buffer_t word)
{
    test_step("a small nonblocking broadcast whose root stays outside MPI");
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm pair = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank / 2, 0, &pair);
    write_values(word, 7 + world_rank);
    MPI_Ibcast(word.data, 1, MPI_INT, 0, pair, &request);
    if (world_rank % 2 == 0) {
        outside_barrier();
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (world_rank % 2 == 1) {
        outside_barrier();
    }
    check_values(word, 0, 1, 7 + world_rank / 2 * 2, 0);
    MPI_Comm_free(&pair);
}

/* The target is inside a reduction of host buffers while the accumulate arrives. */
static void accumulate_during_reduction(gpu_buffer_t word)
{
    test_step("an accumulate during a reduction");
    MPI_Win window = MPI_WIN_NULL;
    int one = 1;
    int ranks = 0;
    write_values(word, 10);
    MPI_Win_create(word.data, sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    if (world_rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
        MPI_Win_unlock(0, window);
    }
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Win_free(&window);
    check_values(word, 0, 1, world_rank == 0 ? 11 : 10, 0);
}

/* The reduction is right only if it follows the default stream, on which a kernel runs. */
static void reduce_behind_kernel(gpu_buffer_t buffer)
{
    gpu_spin_t *spin = gpu_spin_create();
    gpu_spin_make_blocking(spin);
    for (int round = 0; round < 2; round++) {
        write_values(buffer, 0);
        gpu_spin_start(spin, 0.3);
        MPI_Allreduce(MPI_IN_PLACE, buffer.data, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CHECK(!gpu_spin_running(spin));
        check_values(buffer, 0, COUNT, 0, world_size);
    }
    gpu_spin_destroy(spin);
}

/* Rank 0's calls go to another component, so it never votes. */
static void reduce_with_other_priorities(gpu_buffer_t buffer)
{
    write_values(buffer, 0);
    MPI_Allreduce(MPI_IN_PLACE, buffer.data, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    check_values(buffer, 0, COUNT, 0, world_size);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    bool differs = strcmp(argv[1], "priority") == 0;
    bool is_low = differs && launched_rank() == 0;
    CHECK(!is_low || setenv("OMPI_MCA_coll_gpuipc_priority", "0", 1) == 0);
    test_start();
    gpu_buffer_t buffer = gpu_alloc(is_low ? GPU_HOST : GPU_DEVICE, sizeof(values));
    if (differs) {
        reduce_with_other_priorities(buffer);
    } else if (strcmp(argv[1], "unsynchronized") == 0) {
        reduce_behind_kernel(buffer);
    } else {
        outside_open();
        use_one_buffer_for_both(buffer);
        broadcast_and_leave(gpu_slice(buffer, 0, sizeof(int)));
        accumulate_during_reduction(gpu_slice(buffer, 0, sizeof(int)));
    }
    gpu_free(buffer);
    return test_finish();
}
