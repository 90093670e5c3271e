/*
 * Open MPI's installed headers include the files of this tree, and it does not install them. These
 * stand in when configure is given no source tree. Its locks are plain ones of POSIX.
 */
#ifndef GPUIPC_MISSING_THREADS_PTHREADS_MUTEX_H
#define GPUIPC_MISSING_THREADS_PTHREADS_MUTEX_H

#include "opal/class/opal_object.h"
#include "opal/constants.h"

#include <assert.h>
#include <pthread.h>

typedef pthread_mutex_t opal_thread_internal_mutex_t;
typedef pthread_cond_t opal_thread_internal_cond_t;

#define OPAL_THREAD_INTERNAL_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define OPAL_THREAD_INTERNAL_COND_INITIALIZER PTHREAD_COND_INITIALIZER

/* Only Open MPI's libraries make recursive ones. */
#define opal_thread_internal_mutex_init(mutex, recursive)                                          \
    (assert(!(recursive)), pthread_mutex_init(mutex, NULL))
#define opal_thread_internal_mutex_lock pthread_mutex_lock
#define opal_thread_internal_mutex_trylock pthread_mutex_trylock
#define opal_thread_internal_mutex_unlock pthread_mutex_unlock
#define opal_thread_internal_mutex_destroy pthread_mutex_destroy

#define opal_thread_internal_cond_init(condition) pthread_cond_init(condition, NULL)
#define opal_thread_internal_cond_wait pthread_cond_wait
#define opal_thread_internal_cond_signal pthread_cond_signal
#define opal_thread_internal_cond_broadcast pthread_cond_broadcast
#define opal_thread_internal_cond_destroy pthread_cond_destroy

#endif
