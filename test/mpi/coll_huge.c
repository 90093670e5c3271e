/* Collectives of as many MiB as the argument says, and a little more, between two ranks. */
#include "support.h"

/* Each rank keeps one half of the pattern, so that "or" puts it together. */
static void fill_own_half(gpu_buffer_t buffer, uint64_t seed)
{
    size_t half = buffer.size / 2;
    gpu_fill(buffer, seed);
    gpu_set_unsynchronized(gpu_slice(buffer, world_rank == 0 ? half : 0, half), 0);
    gpu_synchronize();
}

static void run_on(gpu_kind_t kind, size_t size)
{
    int count = (int) (size / sizeof(uint64_t));
    gpu_buffer_t buffer = gpu_alloc(kind, size);
    uint64_t turn = next_turns(4);
    MPI_Request request = MPI_REQUEST_NULL;
    test_step("%zu bytes of %s memory", size, gpu_kind_name(kind));
    counters_mark();

    fill_own_half(buffer, turn);
    MPI_Allreduce(MPI_IN_PLACE, buffer.data, count, MPI_UINT64_T, MPI_BOR, MPI_COMM_WORLD);
    CHECK_DATA(buffer, turn);

    fill_own_half(buffer, turn + 1);
    MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, buffer.data, count / 2, MPI_UINT64_T,
                   MPI_COMM_WORLD, &request);
    wait_all(1, &request);
    CHECK_DATA(buffer, turn + 1);

    gpu_fill(buffer, seed_of(turn + 2, world_rank));
    MPI_Ibcast(buffer.data, count, MPI_UINT64_T, 1, MPI_COMM_WORLD, &request);
    wait_all(1, &request);
    CHECK_DATA(buffer, seed_of(turn + 2, 1));

    gpu_fill(buffer, seed_of(turn + 3, world_rank));
    MPI_Bcast(buffer.data, count, MPI_UINT64_T, 1, MPI_COMM_WORLD);
    CHECK_DATA(buffer, seed_of(turn + 3, 1));

    bool as_message = call_maps(kind, size);
    check_call_counts(4 - as_message, 0, as_message);
    CHECK_AT_MOST(counter_read("coll_scratch_bytes"), 64 * MIB);
    gpu_free(buffer);
}

int main(int argc, char **argv)
{
    test_start();
    CHECK(argc == 2 && world_size == 2);
    size_t size = strtoul(argv[1], NULL, 10) * MIB + 6 * sizeof(uint64_t);
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
    test_skip_if(gpu_free_memory() < 2 * size + GIB, "the card does not hold two such buffers");
    run_on(GPU_DEVICE, size);
    run_on(GPU_POOL, size);
    return test_finish();
}
