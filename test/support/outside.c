#include "outside.h"

#include "messages.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <fcntl.h>
#include <unistd.h>

#define SIGNAL_COUNT 64
#define PATIENCE_SECONDS 30
#define NAP_SECONDS 200e-6

static struct {
    atomic_int arrivals;
    atomic_int signals[SIGNAL_COUNT];
    _Atomic uint64_t values[OUTSIDE_MAX_RANKS];
} * shared;

void outside_open(void)
{
    char path[PATH_MAX];
    const char *directory = getenv("TMPDIR");
    const char *job = getenv("PMIX_NAMESPACE");
    CHECK(job != NULL && world_size <= OUTSIDE_MAX_RANKS);
    snprintf(path, sizeof path, "%s/outside-%s", directory != NULL ? directory : "/tmp", job);
    int descriptor = open(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
    CHECK(descriptor >= 0 && ftruncate(descriptor, sizeof *shared) == 0);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    CHECK(shared != MAP_FAILED);
    close(descriptor);
    outside_barrier();
    if (world_rank == 0) {
        unlink(path);
    }
}

static bool reaches(atomic_int *value, int least, bool makes_progress)
{
    double deadline = seconds_now() + PATIENCE_SECONDS;
    while (atomic_load(value) < least && seconds_now() < deadline) {
        if (makes_progress) {
            progress_for(0);
        }
        sleep_seconds(NAP_SECONDS);
    }
    return atomic_load(value) >= least;
}

static void pass_barrier(bool makes_progress)
{
    static int passed;
    passed++;
    atomic_fetch_add(&shared->arrivals, 1);
    if (!reaches(&shared->arrivals, passed * world_size, makes_progress)) {
        FAIL("another rank is stuck before barrier %d outside MPI", passed);
    }
}

void outside_barrier(void)
{
    pass_barrier(false);
}

void outside_barrier_with_progress(void)
{
    pass_barrier(true);
}

void outside_gather(uint64_t value, uint64_t *values)
{
    atomic_store(&shared->values[world_rank], value);
    outside_barrier();
    for (int rank = 0; rank < world_size; rank++) {
        values[rank] = atomic_load(&shared->values[rank]);
    }
    outside_barrier();
}

uint64_t outside_sum(uint64_t value)
{
    uint64_t values[OUTSIDE_MAX_RANKS] = {0};
    uint64_t sum = 0;
    outside_gather(value, values);
    for (int rank = 0; rank < world_size; rank++) {
        sum += values[rank];
    }
    return sum;
}

void outside_raise(int signal)
{
    atomic_store(&shared->signals[signal], 1);
}

bool outside_is_raised(int signal)
{
    return atomic_load(&shared->signals[signal]) != 0;
}

void outside_await(int signal)
{
    if (!reaches(&shared->signals[signal], 1, false)) {
        FAIL("another rank is stuck before it raises signal %d", signal);
    }
}
