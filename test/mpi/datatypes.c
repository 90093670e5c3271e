/* Vectors, indexed types and subarrays move their blocks and leave the gaps alone. */
#include "support.h"

#define BLOCKS 24

typedef struct {
    const char *name;
    MPI_Datatype type;
} shape_t;

/* Each shape holds BLOCKS * width doubles, within twice as many. */
static void make_shapes(int width, shape_t shapes[4])
{
    int lengths[BLOCKS];
    int starts[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        lengths[i] = i % 2 == 0 ? width - 1 : width + 1;
        starts[i] = (BLOCKS - 1 - i) * 2 * width + 1;
    }
    int whole[] = {BLOCKS, 2 * width};
    int part[] = {BLOCKS, width};
    int corner[] = {0, width / 2};

    shapes[0].name = "contiguous";
    MPI_Type_contiguous(BLOCKS * width, MPI_DOUBLE, &shapes[0].type);
    shapes[1].name = "vector";
    MPI_Type_vector(BLOCKS, width, 2 * width, MPI_DOUBLE, &shapes[1].type);
    shapes[2].name = "indexed";
    MPI_Type_indexed(BLOCKS, lengths, starts, MPI_DOUBLE, &shapes[2].type);
    shapes[3].name = "subarray";
    MPI_Type_create_subarray(2, whole, part, corner, MPI_ORDER_C, MPI_DOUBLE, &shapes[3].type);
    for (int i = 0; i < 4; i++) {
        MPI_Type_commit(&shapes[i].type);
    }
}

/* What the receiver should hold, worked out on the host by MPI_Pack and MPI_Unpack. */
static gpu_buffer_t predict(size_t size, shape_t sent, uint64_t seed, shape_t received,
                            uint64_t gap_seed)
{
    gpu_buffer_t result = gpu_alloc(GPU_HOST, size);
    gpu_buffer_t packed = gpu_alloc(GPU_HOST, size);
    int position = 0;
    gpu_fill(result, seed);
    MPI_Pack(result.data, 1, sent.type, packed.data, (int) size, &position, MPI_COMM_SELF);
    gpu_fill(result, gap_seed);
    position = 0;
    MPI_Unpack(packed.data, (int) size, &position, result.data, 1, received.type, MPI_COMM_SELF);
    gpu_free(packed);
    return result;
}

static void exchange(gpu_buffer_t out, shape_t sent, gpu_buffer_t in, shape_t received)
{
    uint64_t turn = next_turns(2);
    uint64_t gap_seed = seed_of(turn + 1, world_rank);
    test_step("%s in %s memory to %s in %s memory, within %zu bytes", sent.name,
              gpu_kind_name(out.kind), received.name, gpu_kind_name(in.kind), in.size);
    gpu_fill(out, seed_of(turn, world_rank));
    gpu_fill(in, gap_seed);
    counters_mark();
    MPI_Sendrecv(out.data, 1, sent.type, next_rank(), 0, in.data, 1, received.type, previous_rank(),
                 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    gpu_buffer_t wanted =
        predict(in.size, sent, seed_of(turn, previous_rank()), received, gap_seed);
    gpu_buffer_t seen = gpu_alloc(GPU_HOST, in.size);
    gpu_copy(seen, in);
    CHECK(memcmp(seen.data, wanted.data, in.size) == 0);
    gpu_free(seen);
    gpu_free(wanted);
}

static void check_path(gpu_kind_t source, bool scattered_source, size_t payload)
{
    if (source == GPU_HOST) {
        CHECK_PATHS(.host = world_size);
    } else if (test_parameter("wrap_pml", 1) != 0) {
        bool is_small = payload <= EAGER_MAX;
        CHECK_PATHS(.host = is_small && scattered_source ? world_size : 0,
                    .eager = is_small && !scattered_source ? world_size : 0,
                    .direct = is_small ? 0 : world_size);
    } else if (payload <= EAGER_MAX) {
        CHECK_PATHS(.eager = world_size);
    } else {
        CHECK_PATHS(.host_staged = world_size);
        if (scattered_source) {
            CHECK_EQUAL(counter_total("fallback_fragmented"), world_size);
        }
    }
}

int main(void)
{
    static const int widths[] = {3, 6001};
    test_start();
    test_skip_if(test_parameter("wrap_pml", 1) != 0 && !gpu_runs_our_kernels(),
                 "our kernels do not load");
    for (size_t w = 0; w < COUNT_OF(widths); w++) {
        size_t payload = (size_t) BLOCKS * widths[w] * sizeof(double);
        shape_t shapes[4];
        make_shapes(widths[w], shapes);
        for (gpu_kind_t kind = GPU_HOST; kind <= GPU_DEVICE; kind += GPU_DEVICE - GPU_HOST) {
            gpu_buffer_t out = gpu_alloc(kind, 2 * payload);
            gpu_buffer_t in = gpu_alloc(kind, 2 * payload);
            /* Every pair but contiguous to contiguous. */
            for (int pair = 1; pair < 16; pair++) {
                exchange(out, shapes[pair / 4], in, shapes[pair % 4]);
                check_path(kind, pair / 4 != 0, payload);
            }
        }
    }
    return test_finish();
}
