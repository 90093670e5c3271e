/*
 * Threads run collectives on communicators of their own, several at a time and in every form. With
 * the argument "staged", the last of each round has a user's op.
 *
 * ThreadSanitizer cannot see how Open MPI hands the host buffers of a collective from thread to
 * thread. So the case that it watches stages nothing, and leaves host messages to another BTL.
 */
#include "support.h"

#include <pthread.h>

#define THREADS 3
#define ROUNDS 15
#define CALLS_A_ROUND 4

static MPI_Comm comms[THREADS];
static bool stages;

static void *run_rounds(void *argument)
{
    MPI_Comm *comm = argument;
    uint64_t random = (uint64_t) (comm - comms);
    gpu_choose(0);
    for (int round = 0; round < ROUNDS; round++) {
        call_t calls[CALLS_A_ROUND];
        for (size_t i = 0; i < CALLS_A_ROUND; i++) {
            bool is_staged = stages && i + 1 == CALLS_A_ROUND;
            collective_t collective = random_below(&random, is_staged ? EXSCAN : COLLECTIVE_COUNT);
            form_t form = random_below(&random, FORM_COUNT);
            calls[i] = call_of(collective, form, *comm, i == 0 ? GPU_POOL : GPU_DEVICE,
                               1024 + (int) random_below(&random, 4000));
            if (is_staged) {
                calls[i].pairing = pairing_named("compose", "gapped");
            }
            call_open(&calls[i]);
            call_load(&calls[i]);
        }
        for (size_t i = 0; i < CALLS_A_ROUND; i++) {
            call_start(&calls[i]);
        }
        for (size_t i = CALLS_A_ROUND; i-- > 0;) {
            call_wait(&calls[i]);
            call_check(&calls[i]);
            call_close(&calls[i]);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    stages = argc > 1 && strcmp(argv[1], "staged") == 0;
    test_start_threaded();
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
    operands_open();
    /* The kernels would not be loaded while another thread uses the default stream. */
    call_run(call_of(ALLREDUCE, BLOCKING, MPI_COMM_WORLD, GPU_DEVICE, 1), NULL);
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    }

    counters_mark();
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_create(&threads[i], NULL, run_rounds, &comms[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
    }
    check_call_counts(THREADS * ROUNDS * (CALLS_A_ROUND - stages), THREADS * ROUNDS * stages, 0);
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_free(&comms[i]);
    }
    return test_finish();
}
