/*
 * Collectives whose datatypes have gaps give on device memory what they give on host memory, and
 * never pass through the host. The argument is a seed.
 */
#include "support.h"

enum {
    ROUNDS = 16,
    /* Of a cube, for each rank. */
    SHARE = 12
};

/* One side of an MPI_Alltoallw. Offsets count from the start of the buffer. */
typedef struct {
    int counts[CALL_MAX_RANKS];
    int offsets[CALL_MAX_RANKS];
    MPI_Datatype types[CALL_MAX_RANKS];
    size_t size;
} blocks_t;

static uint64_t own_random;

static gpu_kind_t draw_kind(void)
{
    static const gpu_kind_t kinds[] = {GPU_DEVICE, GPU_DEVICE, GPU_POOL, GPU_MANAGED, GPU_VMM};
    return kinds[random_below(&own_random, COUNT_OF(kinds))];
}

static void free_types(blocks_t *blocks)
{
    for (int rank = 0; rank < world_size; rank++) {
        MPI_Type_free(&blocks->types[rank]);
    }
}

/* Returns the receive buffer's bytes on the host. */
static gpu_buffer_t exchange(blocks_t *sent, blocks_t *received, bool on_device, uint64_t turn)
{
    gpu_buffer_t out = gpu_alloc(on_device ? draw_kind() : GPU_HOST, sent->size);
    gpu_buffer_t in = gpu_alloc(on_device ? draw_kind() : GPU_HOST, received->size);
    gpu_buffer_t seen = gpu_alloc(GPU_HOST, received->size);
    gpu_fill(out, seed_of(turn, world_rank));
    gpu_fill(in, seed_of(turn + 1, world_rank));
    counters_mark();
    if (turn % 4 < 2) {
        MPI_Alltoallw(out.data, sent->counts, sent->offsets, sent->types, in.data, received->counts,
                      received->offsets, received->types, MPI_COMM_WORLD);
    } else {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Ialltoallw(out.data, sent->counts, sent->offsets, sent->types, in.data,
                       received->counts, received->offsets, received->types, MPI_COMM_WORLD,
                       &request);
        wait_all(1, &request);
    }
    gpu_copy(seen, in);
    CHECK_DATA(out, seed_of(turn, world_rank));
    gpu_free(out);
    gpu_free(in);
    return seen;
}

static void compare(blocks_t *sent, blocks_t *received)
{
    uint64_t turn = next_turns(2);
    gpu_buffer_t wanted = exchange(sent, received, false, turn);
    gpu_buffer_t seen = exchange(sent, received, true, turn);
    CHECK(memcmp(seen.data, wanted.data, seen.size) == 0);
    check_call_counts(1, 0, 0);
    CHECK_EQUAL(counter_delta("host_staged_messages") + counter_delta("kernel_blocks"), 0);
    gpu_free(wanted);
    gpu_free(seen);
    free_types(sent);
    free_types(received);
}

/* A rank's slab of a cube, which is thin along one axis, cut along another. */
static blocks_t cut_slab(int thin, int cut, MPI_Datatype element, size_t element_size)
{
    int edge = SHARE * world_size;
    blocks_t blocks = {.size = element_size * SHARE * edge * edge};
    for (int rank = 0; rank < world_size; rank++) {
        int sizes[] = {edge, edge, edge};
        int parts[] = {edge, edge, edge};
        int starts[] = {0, 0, 0};
        sizes[thin] = parts[thin] = parts[cut] = SHARE;
        starts[cut] = rank * SHARE;
        blocks.counts[rank] = 1;
        MPI_Type_create_subarray(3, sizes, parts, starts, MPI_ORDER_C, element,
                                 &blocks.types[rank]);
        MPI_Type_commit(&blocks.types[rank]);
    }
    return blocks;
}

static void check_pencils(MPI_Datatype element, size_t element_size)
{
    for (int from = 0; from < 3; from++) {
        test_step("a transpose from axis %d, of elements of %zu bytes", from, element_size);
        blocks_t sent = cut_slab(from, (from + 1) % 3, element, element_size);
        blocks_t received = cut_slab((from + 1) % 3, from, element, element_size);
        compare(&sent, &received);
    }
}

/* Every other pair of ranks has plain bytes. */
static blocks_t draw_blocks(uint64_t shape, bool sends, int round)
{
    blocks_t blocks = {0};
    for (int rank = 0; rank < world_size; rank++) {
        int pair = sends ? world_rank * world_size + rank : rank * world_size + world_rank;
        random_type_t drawn = {.count = 5, .span = 5};
        if ((pair + round) % 2 == 0) {
            drawn = random_type(shape, &own_random);
        } else {
            MPI_Type_dup(MPI_BYTE, &drawn.type);
        }
        blocks.counts[rank] = drawn.count;
        blocks.types[rank] = drawn.type;
        blocks.offsets[rank] = (int) (blocks.size + drawn.shift);
        blocks.size += drawn.span;
    }
    return blocks;
}

static void check_random_types(uint64_t seed)
{
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t shape = random_below(&seed, INT32_MAX);
        test_step("round %d", round);
        blocks_t sent = draw_blocks(shape, true, round);
        blocks_t received = draw_blocks(shape, false, round);
        compare(&sent, &received);
    }
    CHECK_EQUAL(counter_read("table_bytes"), 0);
    CHECK_AT_LEAST(counter_read("tables_made"), 1);
}

/* A row of each rank's matrix becomes a column of each other's. */
static void check_columns(void)
{
    enum {
        ROWS = 20000
    };
    MPI_Datatype strided = MPI_DATATYPE_NULL;
    MPI_Datatype column = MPI_DATATYPE_NULL;
    size_t size = sizeof(double) * ROWS * world_size;
    gpu_buffer_t results[2];
    uint64_t turn = next_turn();
    MPI_Type_vector(ROWS, 1, world_size, MPI_DOUBLE, &strided);
    MPI_Type_create_resized(strided, 0, sizeof(double), &column);
    MPI_Type_commit(&column);
    test_step("columns");
    for (int on_device = 0; on_device < 2; on_device++) {
        gpu_buffer_t out = gpu_alloc(on_device ? GPU_DEVICE : GPU_HOST, size);
        gpu_buffer_t in = gpu_alloc(out.kind, size);
        gpu_fill(out, seed_of(turn, world_rank));
        counters_mark();
        MPI_Alltoall(out.data, ROWS, MPI_DOUBLE, in.data, 1, column, MPI_COMM_WORLD);
        check_call_counts(on_device, 0, 0);
        results[on_device] = gpu_alloc(GPU_HOST, size);
        gpu_copy(results[on_device], in);
        gpu_free(out);
        gpu_free(in);
    }
    CHECK(memcmp(results[0].data, results[1].data, size) == 0);
    gpu_free(results[0]);
    gpu_free(results[1]);
    MPI_Type_free(&strided);
    MPI_Type_free(&column);
}

int main(int argc, char **argv)
{
    test_start_on_cards();
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
    CHECK(argc == 2 && world_size <= CALL_MAX_RANKS);
    uint64_t seed = strtoull(argv[1], NULL, 10);
    own_random = (seed * 64 + (uint64_t) world_rank) * 0xd1342543de82ef95U;
    check_pencils(MPI_C_DOUBLE_COMPLEX, 16);
    check_pencils(MPI_CHAR, 1);
    check_columns();
    check_random_types(seed);
    return test_finish();
}
