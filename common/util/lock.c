#include "util/lock.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef GPUIPC_CHECK_LOCKS
#    define CHECKED true
#else
#    define CHECKED false
#endif

/* A bit for each level. */
static _Thread_local unsigned held;

static void forbid(unsigned levels, const char *what)
{
    if (CHECKED && (held & levels) != 0) {
        (void) fprintf(stderr, "gpuipc: %s under a lock of level %d (see util/lock.h)\n", what,
                       __builtin_ctz(held & levels));
        abort();
    }
}

static void note_taken(const gpuipc_lock_t *lock)
{
    if (CHECKED) {
        held |= 1U << lock->level;
    }
}

void gpuipc_lock(gpuipc_lock_t *lock)
{
    forbid(~0U << lock->level, "a lock is taken out of order");
    pthread_mutex_lock(&lock->mutex);
    note_taken(lock);
}

bool gpuipc_try_lock(gpuipc_lock_t *lock)
{
    forbid(~0U << lock->level, "a lock is taken out of order");
    if (pthread_mutex_trylock(&lock->mutex) != 0) {
        return false;
    }
    note_taken(lock);
    return true;
}

void gpuipc_unlock(gpuipc_lock_t *lock)
{
    if (CHECKED) {
        held &= ~(1U << lock->level);
    }
    pthread_mutex_unlock(&lock->mutex);
}

void gpuipc_expect_slow_call(const char *what)
{
    forbid(~(1U << GPUIPC_LOCK_SETUP), what);
}
