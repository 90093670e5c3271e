/* See threads_pthreads_mutex.h. */
#ifndef GPUIPC_MISSING_THREADS_PTHREADS_THREADS_H
#define GPUIPC_MISSING_THREADS_PTHREADS_THREADS_H

#include "opal/mca/threads/thread.h"

#include <sched.h>

static inline void opal_thread_yield(void)
{
    (void) sched_yield();
}

#endif
