/* Several threads of each rank allocate, send, receive and free at once, on every path. */
#include "support.h"

#include <pthread.h>

#define THREADS 4
#define ROUNDS 6

static const struct {
    gpu_kind_t source;
    gpu_kind_t destination;
    size_t size;
} messages[] = {
    {GPU_HOST, GPU_HOST, EAGER_SIZE},     {GPU_HOST, GPU_HOST, LARGE_SIZE},
    {GPU_DEVICE, GPU_DEVICE, EAGER_SIZE}, {GPU_DEVICE, GPU_DEVICE, BOUNCE_SIZE},
    {GPU_DEVICE, GPU_DEVICE, LARGE_SIZE}, {GPU_POOL, GPU_DEVICE, LARGE_SIZE},
    {GPU_DEVICE, GPU_HOST, LARGE_SIZE},   {GPU_HOST, GPU_POOL, LARGE_SIZE},
};

static void *run_thread(void *argument)
{
    int thread = *(int *) argument;
    gpu_choose(0);
    for (size_t step = 0; step < ROUNDS * COUNT_OF(messages); step++) {
        /* Threads start at different places, so that different paths meet. */
        size_t i = (step + (size_t) thread * 3) % COUNT_OF(messages);
        gpu_buffer_t out = gpu_alloc(messages[i].source, messages[i].size);
        gpu_buffer_t in = gpu_alloc(messages[i].destination, messages[i].size);
        test_step("thread %d, message %zu", thread, i);
        swap_in_turn(step * THREADS + thread, out, next_rank(), in, previous_rank(), thread);
        gpu_free(in);
        gpu_free(out);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    int numbers[THREADS];
    paths_t paths = {0};
    test_start_threaded();
    for (int t = 0; t < THREADS; t++) {
        numbers[t] = t;
        CHECK(pthread_create(&threads[t], NULL, run_thread, &numbers[t]) == 0);
    }
    for (int t = 0; t < THREADS; t++) {
        pthread_join(threads[t], NULL);
    }
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        expect_overlapping(&paths, THREADS * ROUNDS * world_size, messages[i].source,
                           messages[i].destination, messages[i].size);
    }
    CHECK_EXPECTED(paths);
    return test_finish();
}
