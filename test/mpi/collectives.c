/*
 * Bcast, Allgatherv, Alltoallv, Reduce and Allreduce on device buffers, also with MPI_IN_PLACE.
 *
 * One algorithm for Allgatherv sends two blocks as a datatype with a gap, which goes through the
 * host. The argument is how many such messages a call has.
 */
#include "support.h"

#define MAX_RANKS 8

typedef struct {
    int counts[MAX_RANKS];
    int offsets[MAX_RANKS];
    gpu_buffer_t whole;
} layout_t;

/* Block r has size + r + extra bytes. */
static layout_t make_layout(size_t size, int extra)
{
    layout_t layout = {0};
    int total = 0;
    for (int r = 0; r < world_size; r++) {
        layout.counts[r] = (int) size + r + extra;
        layout.offsets[r] = total;
        total += layout.counts[r] + 3;
    }
    layout.whole = gpu_alloc(GPU_DEVICE, total);
    return layout;
}

static gpu_buffer_t block(const layout_t *layout, int r)
{
    return gpu_slice(layout->whole, layout->offsets[r], layout->counts[r]);
}

static void broadcast(size_t size)
{
    gpu_buffer_t buffer = gpu_alloc(GPU_DEVICE, size);
    for (int root = 0; root < world_size; root++) {
        uint64_t turn = next_turn();
        gpu_fill(buffer, seed_of(turn, world_rank));
        MPI_Bcast(buffer.data, (int) size, MPI_BYTE, root, MPI_COMM_WORLD);
        CHECK_DATA(buffer, seed_of(turn, root));
    }
    gpu_free(buffer);
}

static void gather_to_all(size_t size, bool in_place)
{
    layout_t in = make_layout(size, 0);
    gpu_buffer_t separate = gpu_alloc(GPU_DEVICE, in.counts[world_rank]);
    uint64_t turn = next_turn();
    gpu_fill(in_place ? block(&in, world_rank) : separate, seed_of(turn, world_rank));
    MPI_Allgatherv(in_place ? MPI_IN_PLACE : separate.data, in.counts[world_rank], MPI_BYTE,
                   in.whole.data, in.counts, in.offsets, MPI_BYTE, MPI_COMM_WORLD);
    for (int r = 0; r < world_size; r++) {
        CHECK_DATA(block(&in, r), seed_of(turn, r));
    }
    gpu_free(separate);
    gpu_free(in.whole);
}

static void all_to_all(size_t size, bool in_place)
{
    layout_t in = make_layout(size, world_rank);
    layout_t out = make_layout(size, world_rank);
    uint64_t turn = next_turns(world_size);
    for (int r = 0; r < world_size; r++) {
        gpu_fill(block(in_place ? &in : &out, r), seed_of(turn + r, world_rank));
    }
    MPI_Alltoallv(in_place ? MPI_IN_PLACE : out.whole.data, out.counts, out.offsets, MPI_BYTE,
                  in.whole.data, in.counts, in.offsets, MPI_BYTE, MPI_COMM_WORLD);
    for (int r = 0; r < world_size; r++) {
        CHECK_DATA(block(&in, r), seed_of(turn + world_rank, r));
    }
    gpu_free(out.whole);
    gpu_free(in.whole);
}

static void check_sum(gpu_buffer_t result, uint64_t turn)
{
    gpu_buffer_t rest = gpu_alloc(GPU_HOST, result.size);
    gpu_buffer_t term = gpu_alloc(GPU_HOST, result.size);
    uint32_t *words = (uint32_t *) rest.data;
    size_t count = result.size / sizeof *words;
    gpu_read(words, result);
    for (int r = 0; r < world_size; r++) {
        gpu_fill(term, seed_of(turn, r));
        for (size_t i = 0; i < count; i++) {
            words[i] -= ((uint32_t *) term.data)[i];
        }
    }
    for (size_t i = 0; i < count; i++) {
        CHECK_EQUAL(words[i], 0);
    }
    gpu_free(term);
    gpu_free(rest);
}

static void reduce(size_t size, bool in_place, bool to_all)
{
    int count = (int) (size / sizeof(uint32_t));
    int root = world_size - 1;
    bool gets_result = to_all || world_rank == root;
    gpu_buffer_t out = gpu_alloc(GPU_DEVICE, count * sizeof(uint32_t));
    gpu_buffer_t in = gpu_alloc(GPU_DEVICE, out.size);
    const void *source = in_place && gets_result ? MPI_IN_PLACE : out.data;
    uint64_t turn = next_turn();
    gpu_fill(source == MPI_IN_PLACE ? in : out, seed_of(turn, world_rank));
    if (to_all) {
        MPI_Allreduce(source, in.data, count, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
    } else {
        MPI_Reduce(source, in.data, count, MPI_UINT32_T, MPI_SUM, root, MPI_COMM_WORLD);
    }
    if (gets_result) {
        check_sum(in, turn);
    }
    gpu_free(in);
    gpu_free(out);
}

/* How a collective splits its data is Open MPI's choice, so only the bytes are known. */
static void check_carried(const char *counter, size_t bytes, uint64_t with_gaps)
{
    CHECK_AT_LEAST(counter_total(counter), bytes);
    CHECK_EQUAL(counter_total("staged_messages"), 0);
    CHECK_EQUAL(counter_total("fallback_fragmented"), with_gaps);
    if (strcmp(counter, "host_staged_bytes") != 0) {
        CHECK_EQUAL(counter_total("host_staged_messages"), with_gaps);
    }
    counters_mark();
}

int main(int argc, char **argv)
{
    static const size_t sizes[] = {EAGER_SIZE, 8 * MIB + 4};
    test_start();
    CHECK(argc == 2 && world_size <= MAX_RANKS);
    size_t pairs = (size_t) world_size * (world_size - 1);

    for (size_t s = 0; s < COUNT_OF(sizes); s++) {
        size_t size = sizes[s];
        const char *device_path = size == EAGER_SIZE ? "eager_bytes" : "direct_bytes";
        uint64_t with_gaps = size == EAGER_SIZE ? 0 : strtoull(argv[1], NULL, 10);
        test_step("%zu bytes", size);
        broadcast(size);
        check_carried(device_path, pairs * size, 0);
        for (int in_place = 0; in_place <= 1; in_place++) {
            gather_to_all(size, in_place);
            check_carried(device_path, (pairs - 2 * with_gaps) * size, with_gaps);
        }
        all_to_all(size, false);
        check_carried(device_path, pairs * size, 0);

        /* Open MPI passes these through host buffers of its own before any BTL sees them. */
        all_to_all(size, true);
        check_carried(size == EAGER_SIZE ? "host_bytes" : "host_staged_bytes", size, 0);
        /* Without coll/cuda it reduces device memory with the processor, which may fault. */
        for (int variant = 0; variant < 4 && open_mpi_has_cuda(); variant++) {
            reduce(size, variant & 1, variant & 2);
            check_carried("host_bytes", (world_size - 1) * size, 0);
        }
    }
    return test_finish();
}
