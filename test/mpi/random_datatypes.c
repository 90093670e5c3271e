/*
 * Random nested datatypes, with other layouts on the two sides, give on device memory what the same
 * exchange gives on host memory. Arguments: the seed, and the number of threads.
 */
#include "support.h"

#include <pthread.h>

enum {
    ROUNDS = 24,
    MOST_THREADS = 4
};

/* Returns the receive buffer's bytes on the host. */
static gpu_buffer_t exchange(random_type_t sent, gpu_kind_t source, random_type_t received,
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
        random_type_t sent = random_type(shape, &state);
        random_type_t received = random_type(shape, &state);
        gpu_kind_t source = kinds[random_below(&state, COUNT_OF(kinds))];
        gpu_kind_t destination = kinds[random_below(&state, COUNT_OF(kinds))];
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
