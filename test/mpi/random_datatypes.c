/*
 * Random nested datatypes, with other layouts on the two sides, give on device memory what the same
 * exchange gives on host memory. Every other message is unexpected. Where they are packed, none
 * goes in fragments, and large ones between devices stay off the host. Arguments: the seed, and the
 * number of threads.
 */
#include "support.h"

#include <pthread.h>

enum {
    ROUNDS = 20,
    MOST_THREADS = 4
};

/* Returns the receive buffer's bytes on the host. */
static gpu_buffer_t exchange(random_type_t sent, gpu_kind_t source, random_type_t received,
                             gpu_kind_t destination, uint64_t seed, int tag, MPI_Comm comm)
{
    gpu_buffer_t out = gpu_alloc(source, sent.span);
    gpu_buffer_t in = gpu_alloc(destination, received.span);
    gpu_buffer_t seen = gpu_alloc(GPU_HOST, received.span);
    gpu_fill(out, seed_of(seed, world_rank));
    gpu_fill(in, seed_of(seed + 1, world_rank));
    MPI_Request requests[2];
    MPI_Isend(out.data + sent.shift, sent.count, sent.type, next_rank(), tag, comm, &requests[0]);
    if (seed % 2 == 1) {
        MPI_Probe(previous_rank(), tag, comm, MPI_STATUS_IGNORE);
    }
    MPI_Irecv(in.data + received.shift, received.count, received.type, previous_rank(), tag, comm,
              &requests[1]);
    wait_all(2, requests);
    gpu_copy(seen, in);
    gpu_free(out);
    gpu_free(in);
    return seen;
}

static uint64_t first_seed;

static gpu_kind_t draw_kind(uint64_t *state, random_type_t drawn, bool may_be_host)
{
    static const gpu_kind_t kinds[] = {GPU_DEVICE, GPU_DEVICE, GPU_POOL, GPU_MANAGED, GPU_HOST};
    gpu_kind_t kind = kinds[random_below(state, COUNT_OF(kinds) - !may_be_host)];
    MPI_Aint first = 0;
    MPI_Aint extent = 0;
    int size = 0;
    MPI_Type_get_extent(drawn.type, &first, &extent);
    MPI_Type_size(drawn.type, &size);
    /* The other PML cannot take contiguous device memory. */
    return test_pml_is_ob1() || size < extent ? kind : GPU_HOST;
}

typedef struct {
    int thread;
    bool may_be_host;
    MPI_Comm comm;
} job_t;

static void *run(void *argument)
{
    const job_t *job = argument;
    int thread = job->thread;
    uint64_t state = (2 * first_seed + job->may_be_host) * MOST_THREADS + (uint64_t) thread;
    gpu_choose(0);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t shape = random_below(&state, INT32_MAX);
        random_type_t sent = random_type(shape, &state);
        random_type_t received = random_type(shape, &state);
        gpu_kind_t source = draw_kind(&state, sent, job->may_be_host);
        gpu_kind_t destination = draw_kind(&state, received, job->may_be_host);
        test_step("round %d of thread %d, from %s to %s memory", (int) round, thread,
                  gpu_kind_name(source), gpu_kind_name(destination));
        gpu_buffer_t wanted =
            exchange(sent, GPU_HOST, received, GPU_HOST, round, thread, job->comm);
        gpu_buffer_t seen = exchange(sent, source, received, destination, round, thread, job->comm);
        CHECK(memcmp(seen.data, wanted.data, seen.size) == 0);
        gpu_free(wanted);
        gpu_free(seen);
        MPI_Type_free(&sent.type);
        MPI_Type_free(&received.type);
    }
    return NULL;
}

/*
 * On a shared communicator, another thread's plain send makes a slow gather give up. So where the
 * paths are checked, each further thread has its own.
 */
static void run_threads(size_t count, bool may_be_host)
{
    pthread_t threads[MOST_THREADS];
    job_t jobs[MOST_THREADS] = {{0, may_be_host, MPI_COMM_WORLD}};
    for (size_t i = 1; i < count; i++) {
        jobs[i] = (job_t){(int) i, may_be_host, MPI_COMM_WORLD};
        if (!may_be_host) {
            MPI_Comm_dup(MPI_COMM_WORLD, &jobs[i].comm);
        }
    }
    for (size_t i = 1; i < count; i++) {
        CHECK(pthread_create(&threads[i], NULL, run, &jobs[i]) == 0);
    }
    run(&jobs[0]);
    for (size_t i = 1; i < count; i++) {
        pthread_join(threads[i], NULL);
        if (!may_be_host) {
            MPI_Comm_free(&jobs[i].comm);
        }
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    first_seed = strtoull(argv[1], NULL, 10);
    size_t count = strtoul(argv[2], NULL, 10);
    CHECK_BETWEEN(count, 1, MOST_THREADS);
    count > 1 ? test_start_threaded() : test_start();
    bool packs = test_parameter("wrap_pml", 1) != 0 && gpu_runs_our_kernels();
    counters_mark();
    run_threads(count, false);
    if (packs) {
        CHECK_AT_LEAST(counter_delta("packed_sends"), ROUNDS / 2);
        CHECK_AT_LEAST(counter_delta("tables_made"), 1);
        CHECK_EQUAL(counter_delta("host_staged_messages") + counter_delta("kernel_blocks"), 0);
    } else {
        CHECK_AT_LEAST(counter_delta(gpu_runs_our_kernels() ? "kernel_blocks" : "queued_blocks"),
                       1000);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    run_threads(count, true);
    return test_finish();
}
