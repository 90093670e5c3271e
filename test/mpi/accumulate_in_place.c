/*
 * The accumulates that Open MPI does with the processor, calling no transport: into the rank's own
 * window, and into a window that the ranks share. The argument is "own", "allocated" or "shared".
 */
#include "support.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* More than one piece of those that go through the host, and no multiple of one. */
    LONG_COUNT = 300001,
    GUARD = 3,
    PAIRS = 70001
};

typedef struct {
    double value;
    int index;
} located_t;

/* Element i is `first + i * step`. */
static void write_series(gpu_buffer_t buffer, double first, double step)
{
    double *values = malloc(buffer.size);
    CHECK(values != NULL);
    for (size_t i = 0; i < buffer.size / sizeof(double); i++) {
        values[i] = first + (double) i * step;
    }
    gpu_write(buffer, values);
    free(values);
}

static void check_series(gpu_buffer_t buffer, double first, double step)
{
    double *values = malloc(buffer.size);
    CHECK(values != NULL);
    gpu_read(values, buffer);
    for (size_t i = 0; i < buffer.size / sizeof(double); i++) {
        if (values[i] != first + (double) i * step) {
            FAIL("element %zu is %g, not %g", i, values[i], first + (double) i * step);
        }
    }
    free(values);
}

static gpu_buffer_t doubles_of(gpu_buffer_t buffer, size_t first, size_t count)
{
    return gpu_slice(buffer, first * sizeof(double), count * sizeof(double));
}

/* Adds to the middle of the window of rank `target`. Every rank is the target of one. */
static void try_sums(MPI_Win window, gpu_buffer_t exposed, int target, gpu_kind_t kind, int count)
{
    const size_t size = (size_t) count * sizeof(double);
    gpu_buffer_t origin = gpu_alloc(kind, size);
    gpu_buffer_t result = gpu_alloc(kind, size);
    test_step("%d doubles from %s memory into %s memory", count, gpu_kind_name(kind),
              gpu_kind_name(exposed.kind));
    write_series(exposed, 100, 1);
    write_series(origin, 7, 2);
    MPI_Win_fence(0, window);
    MPI_Accumulate(origin.data, count, MPI_DOUBLE, target, GUARD, count, MPI_DOUBLE, MPI_SUM,
                   window);
    MPI_Win_fence(0, window);
    MPI_Get_accumulate(origin.data, count, MPI_DOUBLE, result.data, count, MPI_DOUBLE, target,
                       GUARD, count, MPI_DOUBLE, MPI_SUM, window);
    MPI_Win_fence(0, window);
    check_series(result, 107 + GUARD, 3);
    check_series(origin, 7, 2);
    check_series(doubles_of(exposed, 0, GUARD), 100, 1);
    check_series(doubles_of(exposed, GUARD, (size_t) count), 114 + GUARD, 5);
    check_series(doubles_of(exposed, GUARD + (size_t) count, GUARD), 100 + GUARD + count, 1);

    MPI_Win_fence(0, window);
    MPI_Fetch_and_op(origin.data, result.data, MPI_DOUBLE, target, 1, MPI_PROD, window);
    MPI_Win_fence(0, window);
    check_series(doubles_of(result, 0, 1), 101, 0);
    check_series(doubles_of(exposed, 1, 1), 707, 0);
    gpu_free(origin);
    gpu_free(result);
}

/* Integers, which Open MPI may take for the processor's atomics. */
static void try_counter(MPI_Win window, gpu_buffer_t exposed, int target, gpu_kind_t kind)
{
    gpu_buffer_t counter = gpu_slice(exposed, 0, sizeof(int64_t));
    gpu_buffer_t step = gpu_alloc(kind, sizeof(int64_t));
    gpu_buffer_t drawn = gpu_alloc(kind, sizeof(int64_t));
    int64_t value = 5;
    test_step("a counter in %s memory, from %s memory", gpu_kind_name(exposed.kind),
              gpu_kind_name(kind));
    gpu_write(counter, &value);
    gpu_write(step, &value);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 1; round <= 3; round++) {
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
        MPI_Fetch_and_op(step.data, drawn.data, MPI_INT64_T, target, 0, MPI_SUM, window);
        MPI_Win_unlock(target, window);
        gpu_read(&value, drawn);
        CHECK_EQUAL(value, 5 * round);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    gpu_read(&value, counter);
    CHECK_EQUAL(value, 20);
    gpu_free(step);
    gpu_free(drawn);
}

/* The extent of a pair is larger than its size. */
static void try_pairs(MPI_Win window, gpu_buffer_t exposed, int target, gpu_kind_t kind)
{
    static located_t pairs[PAIRS];
    gpu_buffer_t origin = gpu_alloc(kind, sizeof pairs);
    gpu_buffer_t held = gpu_slice(exposed, 0, sizeof pairs);
    test_step("pairs from %s memory into %s memory", gpu_kind_name(kind),
              gpu_kind_name(exposed.kind));
    for (int i = 0; i < PAIRS; i++) {
        pairs[i] = (located_t){.value = 1, .index = -1};
    }
    gpu_write(held, pairs);
    for (int i = 0; i < PAIRS; i++) {
        pairs[i] = (located_t){.value = i % 3 == 1 ? 0 : i + 2, .index = i};
    }
    gpu_write(origin, pairs);
    MPI_Win_fence(0, window);
    MPI_Accumulate(origin.data, PAIRS, MPI_DOUBLE_INT, target, 0, PAIRS, MPI_DOUBLE_INT, MPI_MAXLOC,
                   window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    gpu_read(pairs, held);
    for (int i = 0; i < PAIRS; i++) {
        CHECK(i % 3 == 1 ? pairs[i].value == 1 && pairs[i].index == -1
                         : pairs[i].value == i + 2 && pairs[i].index == i);
    }
    gpu_free(origin);
}

static void try_all(MPI_Win window, gpu_buffer_t exposed, int target, gpu_kind_t origin)
{
    try_sums(window, exposed, target, origin, 1);
    try_sums(window, exposed, target, origin, LONG_COUNT);
    try_counter(window, exposed, target, origin);
}

static void try_own_window(size_t size, gpu_kind_t kind, gpu_kind_t origin)
{
    MPI_Win window = MPI_WIN_NULL;
    gpu_buffer_t exposed = gpu_alloc(kind, size);
    MPI_Win_create(exposed.data, (MPI_Aint) size, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD,
                   &window);
    try_all(window, exposed, world_rank, origin);
    /* osc/rdma copies too little of a device origin that has gaps. */
    try_pairs(window, exposed, world_rank, GPU_HOST);
    MPI_Win_free(&window);
    gpu_free(exposed);
}

static void try_open_mpis_memory(size_t size, bool shared)
{
    MPI_Win window = MPI_WIN_NULL;
    gpu_buffer_t exposed = {.size = size, .kind = GPU_HOST};
    (shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(
        (MPI_Aint) size, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &exposed.data, &window);
    try_all(window, exposed, (world_rank + 1) % world_size, GPU_DEVICE);
    try_all(window, exposed, world_rank, GPU_POOL);
    try_pairs(window, exposed, (world_rank + 1) % world_size, GPU_DEVICE);
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    const size_t size = (LONG_COUNT + 2 * GUARD) * sizeof(double);
    CHECK_EQUAL(argc, 2);
    test_start();
    if (strcmp(argv[1], "own") == 0) {
        SKIP_WITHOUT_DEVICE_WINDOWS();
        try_own_window(size, GPU_DEVICE, GPU_DEVICE);
        try_own_window(size, GPU_DEVICE, GPU_HOST);
        try_own_window(size, GPU_HOST, GPU_DEVICE);
        try_own_window(size, GPU_POOL, GPU_MANAGED);
    } else {
        try_open_mpis_memory(size, strcmp(argv[1], "shared") == 0);
    }
    return test_finish();
}
