/*
 * Every lock of gpuipc, and the one order in which a thread may take them. A build with
 * GPUIPC_CHECK_LOCKS (configure --enable-debug) ends the process at the first breach.
 */
#ifndef GPUIPC_UTIL_LOCK_H
#define GPUIPC_UTIL_LOCK_H

#include <pthread.h>
#include <stdbool.h>

/* A thread takes a lock only if all that it holds come earlier in this list. */
typedef enum {
    /* A component's endpoints and flags. */
    GPUIPC_LOCK_COMPONENT,
    /* Makes one thing once, such as a ring. Only those who need that very thing wait for it. */
    GPUIPC_LOCK_SETUP,
    /* Starts the cache's threads and hooks, once. */
    GPUIPC_LOCK_CACHE_START,
    /* The search for freed allocations. */
    GPUIPC_LOCK_SWEEP,
    /* A GPU's synchronous copies. It is the only one that is held while the GPU works. */
    GPUIPC_LOCK_SYNC_COPY,
    /* A GPU's copy streams. */
    GPUIPC_LOCK_STREAMS,
    /* A list of records or of transfers that wait for their next step. */
    GPUIPC_LOCK_QUEUE,
    /* A table: of peers, of exports, of imports. */
    GPUIPC_LOCK_TABLE,
} gpuipc_lock_level_t;

typedef struct {
    pthread_mutex_t mutex;
    gpuipc_lock_level_t level;
} gpuipc_lock_t;

#define GPUIPC_LOCK_INITIALIZER(at)                                                                \
    {                                                                                              \
        .mutex = PTHREAD_MUTEX_INITIALIZER, .level = (at)                                          \
    }

/* A lock needs no destruction. */
static inline void gpuipc_lock_init(gpuipc_lock_t *lock, gpuipc_lock_level_t level)
{
    *lock = (gpuipc_lock_t) GPUIPC_LOCK_INITIALIZER(level);
}

void gpuipc_lock(gpuipc_lock_t *lock);
/* False if another thread holds it. */
bool gpuipc_try_lock(gpuipc_lock_t *lock);
void gpuipc_unlock(gpuipc_lock_t *lock);

/*
 * Comes before a call that may take long: an open, a close, the loading of kernels, discovery or a
 * handshake. The thread may hold no lock but one of GPUIPC_LOCK_SETUP.
 */
void gpuipc_expect_slow_call(const char *what);

#endif
