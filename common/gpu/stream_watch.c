#include "gpu/stream_watch.h"

#include "util/thread.h"

enum {
    LOOKS_WHILE_IDLE = 50
};

static void *run(void *argument)
{
    gpuipc_stream_watch_t *watch = argument;
    while (!atomic_load(&watch->stop)) {
        uint32_t looks = atomic_load(&watch->looks);
        gpuipc_sleep_on(&watch->looks, looks,
                        looks > 0 ? gpuipc_now() + GPUIPC_MILLISECOND : GPUIPC_NEVER);
        if (gpuipc_process_is_exiting()) {
            break;
        }
        if (atomic_load(&watch->copies) > 0) {
            (void) gpuipc_gpus_poll(watch->gpus, watch->streams);
        } else if (looks > 0) {
            (void) atomic_compare_exchange_strong(&watch->looks, &looks, looks - 1);
        }
    }
    return NULL;
}

static void keep_awake(gpuipc_stream_watch_t *watch)
{
    if (atomic_exchange(&watch->looks, LOOKS_WHILE_IDLE) == 0) {
        gpuipc_wake(&watch->looks);
    }
}

/* Without the thread, the program's next call of MPI sees the end. */
void gpuipc_stream_watch_add_copy(gpuipc_stream_watch_t *watch)
{
    atomic_fetch_add(&watch->copies, 1);
    keep_awake(watch);
    if (!atomic_exchange(&watch->tried, true)) {
        watch->running = gpuipc_thread_start(&watch->thread, "gpuipc-fill", run, watch);
        gpuipc_watch_for_exit();
    }
}

void gpuipc_stream_watch_stop(gpuipc_stream_watch_t *watch)
{
    if (watch->running) {
        atomic_store(&watch->stop, true);
        keep_awake(watch);
        pthread_join(watch->thread, NULL);
    }
}
