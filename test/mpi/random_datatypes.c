/*
 * Random nested datatypes, with other layouts on the two sides, give on device memory what the same
 * exchange gives on host memory. Arguments: the seed, and the number of threads.
 */
#include "support.h"

#include <pthread.h>

enum {
    ROUNDS = 24,
    MOST_THREADS = 4,
    MOST_PARTS = 5
};

typedef struct {
    MPI_Datatype type;
    int count;
    /* From the start of the buffer to the address that MPI is given. */
    size_t shift;
    size_t span;
} layout_t;

static int below(uint64_t *state, int limit)
{
    return (int) random_below(state, (size_t) limit);
}

static MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(type, &lower, &extent);
    return extent;
}

/*
 * A type of `parts` copies of `inner`, which do not overlap. Gaps are multiples of the element's
 * extent, `unit`: Open MPI 5.0 rounds other strides on host memory, and so moves the wrong bytes.
 */
static MPI_Datatype spread(uint64_t *state, int parts, MPI_Datatype inner, MPI_Aint unit)
{
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Datatype inners[MOST_PARTS];
    MPI_Aint places[MOST_PARTS];
    int ones[MOST_PARTS];
    MPI_Aint step = extent_of(inner) + below(state, 4) * unit;
    int turned = below(state, parts);
    for (int i = 0; i < parts; i++) {
        inners[i] = inner;
        ones[i] = 1;
        places[(i + turned) % parts] = (2 * i + below(state, 2) - 2) * step;
    }
    switch (below(state, 6)) {
    case 0:
        MPI_Type_contiguous(parts, inner, &type);
        break;
    case 1:
        MPI_Type_vector(parts, 1, 2, inner, &type);
        break;
    case 2:
        MPI_Type_create_hvector(parts, 1, below(state, 2) == 0 ? step : -2 * step, inner, &type);
        break;
    case 3:
        MPI_Type_create_hindexed(parts, ones, places, inner, &type);
        break;
    case 4:
        MPI_Type_create_struct(parts, ones, places, inners, &type);
        break;
    default:
        MPI_Type_create_subarray(2, (int[]){2, parts + 1}, (int[]){1, parts},
                                 (int[]){below(state, 2), below(state, 2)}, MPI_ORDER_C, inner,
                                 &type);
    }
    return type;
}

/* `shape` is shared by the two sides and gives the elements; `state` gives their places. */
static layout_t make_layout(uint64_t shape, uint64_t *state)
{
    const MPI_Datatype basics[] = {
        MPI_CHAR,      MPI_SHORT,           MPI_INT, MPI_DOUBLE, MPI_DOUBLE_INT,
        MPI_SHORT_INT, MPI_C_DOUBLE_COMPLEX};
    static const int runs[] = {1, 1, 1, 3, 17, 700};
    layout_t layout = {0};
    int size = 0;
    MPI_Datatype basic = basics[below(&shape, COUNT_OF(basics))];
    MPI_Aint unit = extent_of(basic);
    MPI_Type_contiguous(runs[below(&shape, COUNT_OF(runs))], basic, &layout.type);
    for (int depth = 1 + below(&shape, 3); depth > 0; depth--) {
        MPI_Datatype inner = layout.type;
        MPI_Datatype outer = spread(state, 1 + below(&shape, MOST_PARTS), inner, unit);
        MPI_Aint first = 0;
        MPI_Aint reach = 0;
        MPI_Type_get_true_extent(outer, &first, &reach);
        MPI_Type_create_resized(outer, first, ((reach + unit - 1) / unit + below(state, 3)) * unit,
                                &layout.type);
        MPI_Type_free(&inner);
        MPI_Type_free(&outer);
    }
    MPI_Type_commit(&layout.type);
    MPI_Type_size(layout.type, &size);
    /* Eager, or in several fragments. */
    layout.count = 1 + below(&shape, below(&shape, 3) == 0 ? 2000 : 70000) / size;

    MPI_Aint first = 0;
    MPI_Aint reach = 0;
    MPI_Type_get_true_extent(layout.type, &first, &reach);
    layout.shift = (size_t) (first < 0 ? -first : 0);
    layout.span = layout.shift + (size_t) (first + extent_of(layout.type) * layout.count);
    layout.span = layout.span > layout.shift ? layout.span : layout.shift + 1;
    return layout;
}

/* Returns the receive buffer's bytes on the host. */
static gpu_buffer_t exchange(layout_t sent, gpu_kind_t source, layout_t received,
                             gpu_kind_t destination, uint64_t seed, int tag)
{
    gpu_buffer_t out = gpu_alloc(source, sent.span);
    gpu_buffer_t in = gpu_alloc(destination, received.span);
    gpu_buffer_t seen = gpu_alloc(GPU_HOST, received.span);
    gpu_fill(out, seed_of(seed, world_rank));
    gpu_fill(in, seed_of(seed + 1, world_rank));
    MPI_Sendrecv(out.data + sent.shift, sent.count, sent.type, next_rank(), tag,
                 in.data + received.shift, received.count, received.type, previous_rank(), tag,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    gpu_copy(seen, in);
    gpu_free(out);
    gpu_free(in);
    return seen;
}

static uint64_t first_seed;

static void *run(void *argument)
{
    static const gpu_kind_t kinds[] = {GPU_DEVICE, GPU_DEVICE, GPU_POOL, GPU_MANAGED, GPU_HOST};
    int thread = *(int *) argument;
    uint64_t state = first_seed * MOST_THREADS + (uint64_t) thread;
    gpu_choose(0);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t shape = random_below(&state, INT32_MAX);
        layout_t sent = make_layout(shape, &state);
        layout_t received = make_layout(shape, &state);
        gpu_kind_t source = kinds[below(&state, COUNT_OF(kinds))];
        gpu_kind_t destination = kinds[below(&state, COUNT_OF(kinds))];
        test_step("round %d of thread %d, from %s to %s memory", (int) round, thread,
                  gpu_kind_name(source), gpu_kind_name(destination));
        gpu_buffer_t wanted = exchange(sent, GPU_HOST, received, GPU_HOST, round, thread);
        gpu_buffer_t seen = exchange(sent, source, received, destination, round, thread);
        CHECK(memcmp(seen.data, wanted.data, seen.size) == 0);
        gpu_free(wanted);
        gpu_free(seen);
        MPI_Type_free(&sent.type);
        MPI_Type_free(&received.type);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[MOST_THREADS];
    int numbers[MOST_THREADS] = {0, 1, 2, 3};
    CHECK(argc == 3);
    first_seed = strtoull(argv[1], NULL, 10);
    size_t count = strtoul(argv[2], NULL, 10);
    CHECK_BETWEEN(count, 1, MOST_THREADS);
    count > 1 ? test_start_threaded() : test_start();
    counters_mark();
    for (size_t i = 1; i < count; i++) {
        CHECK(pthread_create(&threads[i], NULL, run, &numbers[i]) == 0);
    }
    run(&numbers[0]);
    for (size_t i = 1; i < count; i++) {
        pthread_join(threads[i], NULL);
    }
    CHECK_AT_LEAST(counter_delta(gpu_runs_our_kernels() ? "kernel_blocks" : "queued_blocks"), 1000);
    return test_finish();
}
