/* Collectives on device buffers, each of which joins some ranks that have never spoken. */
#include "support.h"

#define BLOCK (MIB + 4)

static gpu_buffer_t block_of(gpu_buffer_t buffer, int rank)
{
    return gpu_slice(buffer, (size_t) rank * BLOCK, BLOCK);
}

static void broadcast(gpu_kind_t kind)
{
    gpu_buffer_t buffer = gpu_alloc(kind, EAGER_SIZE);
    uint64_t turn = next_turn();
    gpu_fill(buffer, seed_of(turn, world_rank));
    MPI_Bcast(buffer.data, EAGER_SIZE, MPI_BYTE, 0, MPI_COMM_WORLD);
    CHECK_DATA(buffer, seed_of(turn, 0));
    gpu_free(buffer);
}

static void gather(gpu_kind_t kind, int root)
{
    int counts[OUTSIDE_MAX_RANKS];
    int offsets[OUTSIDE_MAX_RANKS];
    gpu_buffer_t out = gpu_alloc(kind, BLOCK);
    gpu_buffer_t in = gpu_alloc(kind, world_size * BLOCK);
    uint64_t turn = next_turn();
    for (int rank = 0; rank < world_size; rank++) {
        counts[rank] = BLOCK;
        offsets[rank] = rank * (int) BLOCK;
    }
    gpu_fill(out, seed_of(turn, world_rank));
    MPI_Gatherv(out.data, BLOCK, MPI_BYTE, in.data, counts, offsets, MPI_BYTE, root,
                MPI_COMM_WORLD);
    for (int rank = 0; world_rank == root && rank < world_size; rank++) {
        CHECK_DATA(block_of(in, rank), seed_of(turn, rank));
    }
    gpu_free(in);
    gpu_free(out);
}

static void sum(gpu_kind_t kind)
{
    uint64_t bits = (uint64_t) 1 << world_rank;
    gpu_buffer_t buffer = gpu_alloc(kind, sizeof bits);
    gpu_write(buffer, &bits);
    MPI_Allreduce(MPI_IN_PLACE, buffer.data, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    gpu_read(&bits, buffer);
    CHECK_EQUAL(bits, ((uint64_t) 1 << world_size) - 1);
    gpu_free(buffer);
}

static void all_to_all(gpu_kind_t kind)
{
    gpu_buffer_t out = gpu_alloc(kind, world_size * BLOCK);
    gpu_buffer_t in = gpu_alloc(kind, out.size);
    uint64_t turn = next_turns(world_size);
    for (int rank = 0; rank < world_size; rank++) {
        gpu_fill(block_of(out, rank), seed_of(turn + rank, world_rank));
    }
    MPI_Alltoall(out.data, BLOCK, MPI_BYTE, in.data, BLOCK, MPI_BYTE, MPI_COMM_WORLD);
    for (int rank = 0; rank < world_size; rank++) {
        CHECK_DATA(block_of(in, rank), seed_of(turn + world_rank, rank));
    }
    gpu_free(in);
    gpu_free(out);
}

/* The last collective was a first contact for some pair, and took at least so many on this path. */
static void check_introduced(size_t *strangers, const char *counter, uint64_t messages)
{
    pair_t pairs[MAX_PAIRS];
    size_t left = contacts_list_strangers(pairs);
    CHECK(left < *strangers);
    *strangers = left;
    CHECK_AT_LEAST(outside_sum(counter_delta(counter)), messages);
    CHECK_EQUAL(outside_sum(counter_delta("host_staged_messages")), 0);
    counters_mark();
}

int main(void)
{
    pair_t pairs[MAX_PAIRS];
    test_start();
    contacts_open();
    size_t strangers = contacts_list_strangers(pairs);
    uint64_t others = (uint64_t) world_size - 1;

    test_step("broadcast");
    broadcast(GPU_DEVICE);
    check_introduced(&strangers, "eager_messages", others);
    test_step("sum");
    sum(open_mpi_has_cuda() ? GPU_DEVICE : GPU_HOST);
    check_introduced(&strangers, "host_messages", others);
    test_step("gather");
    gather(GPU_DEVICE, world_size - 1);
    check_introduced(&strangers, "direct_messages", others);
    test_step("all to all");
    all_to_all(staged_kind());
    check_introduced(&strangers, "staged_messages", others * world_size);
    return test_finish();
}
