/*
 * Beside hooks, the watcher finds a deferred free without asking about every export, and it does
 * not wake up while nothing is exported. The process is its own peer.
 */
#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    EXPORTS = 20000
};

static fake_allocation_t allocations[EXPORTS];
static _Atomic uint64_t questions;
static _Atomic pid_t watcher;

static void count_question(const fake_allocation_t *allocation)
{
    if (allocation != job.context.probe) {
        questions++;
        watcher = gettid();
    }
}

static void export_one(fake_allocation_t *allocation)
{
    gpuipc_export_t exported;
    gpuipc_buffer_t buffer = fake_allocate(allocation, 0, 0, GPUIPC_MIB);
    CHECK(gpuipc_cache_export(&job.cache, &buffer, false, job.peers[0], &exported));
}

static void await_watched_frees(uint64_t count)
{
    while (COUNTER(FREES_WATCHED) < count) {
        gpuipc_pause();
    }
}

static uint64_t times_asleep(pid_t thread)
{
    static const char label[] = "voluntary_ctxt_switches:";
    char line[256];
    (void) snprintf(line, sizeof(line), "/proc/self/task/%d/status", (int) thread);
    FILE *status = fopen(line, "r");
    CHECK(status != NULL);
    uint64_t count = 0;
    while (fgets(line, sizeof(line), status) != NULL) {
        if (strncmp(line, label, strlen(label)) == 0) {
            count = strtoull(line + strlen(label), NULL, 10);
        }
    }
    (void) fclose(status);
    return count;
}

static bool sleeps_through_a_while(pid_t thread)
{
    const struct timespec a_while = {.tv_nsec = 300 * GPUIPC_MILLISECOND};
    uint64_t before = times_asleep(thread);
    nanosleep(&a_while, NULL);
    return times_asleep(thread) == before;
}

int main(void)
{
    test_start();
    fake_start(1);
    fake_controls.on_identify = count_question;
    job_start(1, job_settings());

    test_step("a deferred free of a buffer whose turn is far off");
    for (size_t i = 0; i < EXPORTS; i++) {
        export_one(&allocations[i]);
    }
    fake_allocation_t *deferred = &allocations[EXPORTS / 2];
    fake_free_deferred(deferred);
    CHECK_EQUAL(COUNTER(FREES_HOOKED), 0);
    fake_free_unseen(deferred);
    await_watched_frees(1);
    CHECK_AT_MOST(questions, EXPORTS / 4);

    test_step("nothing is exported");
    for (size_t i = 0; i < EXPORTS; i++) {
        CHECK(&allocations[i] == deferred || fake_free(&allocations[i]) == 0);
    }
    for (int tries = 0; !sleeps_through_a_while(watcher); tries++) {
        CHECK_AT_MOST(tries, 20);
    }

    test_step("the next export wakes the watcher");
    export_one(&allocations[0]);
    fake_free_unseen(&allocations[0]);
    await_watched_frees(2);
    return job_finish();
}
