/*
 * Completing a request of our own, which another thread may be waiting for.
 *
 * Open MPI's inline code hands it over by atomics whose other half ThreadSanitizer cannot see. So
 * the sanitizer is told to pass over that code, and of the order that it makes.
 */
#ifndef GPUIPC_COMPAT_REQUEST_H
#define GPUIPC_COMPAT_REQUEST_H

#include "ompi_config.h"

#include "ompi/request/request.h"

#ifdef __SANITIZE_THREAD__
#    include <sanitizer/tsan_interface.h>

void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);
#    define GPUIPC_REQUEST_ORDER(side, request) __tsan_##side(request)
#    define GPUIPC_UNWATCHED(edge) AnnotateIgnoreWrites##edge(__FILE__, __LINE__)
#else
#    define GPUIPC_REQUEST_ORDER(side, request) ((void) 0)
#    define GPUIPC_UNWATCHED(edge) ((void) 0)
#endif

static inline void gpuipc_request_complete(ompi_request_t *request)
{
    GPUIPC_REQUEST_ORDER(release, request);
    GPUIPC_UNWATCHED(Begin);
    (void) ompi_request_complete(request, true);
    GPUIPC_UNWATCHED(End);
}

/* A type or a communicator, whose last reference Open MPI may drop in another thread. */
static inline void gpuipc_request_release_object(opal_object_t *object)
{
    GPUIPC_UNWATCHED(Begin);
    OBJ_RELEASE(object);
    GPUIPC_UNWATCHED(End);
}

/* For the thread that frees the request, or starts it again. */
static inline void gpuipc_request_take_over(ompi_request_t *request)
{
    (void) request;
    GPUIPC_REQUEST_ORDER(acquire, request);
}

#endif
