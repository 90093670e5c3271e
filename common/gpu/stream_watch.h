/*
 * A thread that polls some copy streams of every device, so that their copies are seen to end while
 * the program is outside MPI. It starts with the first copy, looks every millisecond, and sleeps
 * without a timer once no copy has come for a while. Its owner sets the first three, and zeroes the
 * rest.
 */
#ifndef GPUIPC_GPU_STREAM_WATCH_H
#define GPUIPC_GPU_STREAM_WATCH_H

#include "gpu/gpu.h"

typedef struct {
    gpuipc_gpus_t *gpus;
    /* The one on which a sender copies large messages, and a bit for each that is polled. */
    uint32_t stream;
    uint32_t streams;

    /* Copies that have begun and not ended. */
    _Atomic uint32_t copies;
    /* For how many more looks it stays awake. */
    _Atomic uint32_t looks;
    _Atomic bool tried;
    _Atomic bool stop;
    bool running;
    pthread_t thread;
} gpuipc_stream_watch_t;

/* Any thread may call this one, before it submits a copy. It lowers `copies` when that is over. */
void gpuipc_stream_watch_add_copy(gpuipc_stream_watch_t *watch);
void gpuipc_stream_watch_stop(gpuipc_stream_watch_t *watch);

#endif
