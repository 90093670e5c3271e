/*
 * A face of 16,384 scattered doubles leaves its gaps alone, and is packed or goes in batches on
 * both sides. The argument is "packed", or the counter of those batches: kernel_blocks or
 * queued_blocks.
 */
#include "support.h"

enum {
    SIDE = 128,
    FACE = SIDE * SIDE,
    STRIDE = 3,
    /* The last block of a fragment may be left over from its batches. */
    MOST_ALONE = 16
};

#define GRID_SIZE ((size_t) FACE * STRIDE * sizeof(double))

/* Each takes one double of every STRIDE, which is the one that the shape's number says. */
static MPI_Datatype make_shape(int shape)
{
    static int places[FACE];
    MPI_Datatype type = MPI_DATATYPE_NULL;
    if (shape == 0) {
        MPI_Type_vector(FACE, 1, STRIDE, MPI_DOUBLE, &type);
    } else if (shape == 1) {
        for (int i = 0; i < FACE; i++) {
            places[i] = i * STRIDE + 1;
        }
        MPI_Type_create_indexed_block(FACE, 1, places, MPI_DOUBLE, &type);
    } else {
        MPI_Type_create_subarray(3, (int[]){SIDE, SIDE, STRIDE}, (int[]){SIDE, SIDE, 1},
                                 (int[]){0, 0, 2}, MPI_ORDER_C, MPI_DOUBLE, &type);
    }
    MPI_Type_commit(&type);
    return type;
}

static void exchange(gpu_kind_t kind, int sent, int received, int distance)
{
    static double grid[FACE * STRIDE];
    MPI_Datatype types[] = {make_shape(sent), make_shape(received)};
    gpu_buffer_t out = gpu_alloc(kind, GRID_SIZE);
    gpu_buffer_t in = gpu_alloc(kind, GRID_SIZE);
    int from = (world_rank + world_size - distance) % world_size;
    uint64_t turn = next_turn();
    test_step("shape %d to shape %d in %s memory", sent, received, gpu_kind_name(kind));
    for (int i = 0; i < FACE * STRIDE; i++) {
        grid[i] = (double) seed_of(turn, world_rank) + i / 65536.0;
    }
    gpu_write_unsynchronized(out, grid);
    gpu_set_unsynchronized(in, 0);
    MPI_Sendrecv(out.data, 1, types[0], (world_rank + distance) % world_size, 0, in.data, 1,
                 types[1], from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    gpu_read(grid, in);
    for (int i = 0; i < FACE * STRIDE; i++) {
        double wanted = (double) seed_of(turn, from) + (i - received + sent) / 65536.0;
        CHECK(grid[i] == (i % STRIDE == received ? wanted : 0));
    }
    gpu_free(out);
    gpu_free(in);
    MPI_Type_free(&types[0]);
    MPI_Type_free(&types[1]);
}

int main(int argc, char **argv)
{
    static const gpu_kind_t kinds[] = {GPU_DEVICE, GPU_POOL, GPU_MANAGED, GPU_VMM};
    argc > 2 && strcmp(argv[2], "threaded") == 0 ? test_start_threaded() : test_start();
    test_skip_if(strcmp(argv[1], "packed") == 0 && !gpu_runs_our_kernels(),
                 "our kernels do not load");
    const char *counter = gpu_runs_our_kernels() ? argv[1] : "queued_blocks";
    for (int i = 0; i < (int) COUNT_OF(kinds); i++) {
        counters_mark();
        /* The last goes to the rank itself. */
        exchange(kinds[i], i % 3, (2 * i + 1) % 3, kinds[i] != GPU_VMM);
        if (strcmp(counter, "packed") == 0) {
            CHECK(counter_delta("packed_sends") == 1 && counter_delta("packed_receives") == 1);
            CHECK_PATHS(.direct = world_size);
            continue;
        }
        CHECK_BETWEEN(counter_delta(counter), 2 * (uint64_t) (FACE - 8 * MOST_ALONE),
                      2 * (uint64_t) FACE);
    }
    if (strcmp(counter, "packed") == 0) {
        for (int shape = 0; shape < 3; shape++) {
            counters_mark();
            exchange(GPU_DEVICE, shape, (shape + 1) % 3, shape != 2);
            /* HIP cannot make the memset synchronous, so there the receive may wait for it first.
             */
            CHECK_BETWEEN(counter_delta("direct_scatters"), gpu_is_hip() ? 0 : 1, 1);
        }
    }
    return test_finish();
}
