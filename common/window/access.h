/*
 * A put or a get in a peer's window. The caller owns the access, fills its first part and starts
 * it; it is ours from then until `done` is called. Any thread may call. A failure ends the job.
 *
 * Host memory that the system lets us reach, and device memory that we can map, need nothing from
 * the target. The rest it serves when it is inside MPI. A get is then that of a message which
 * nobody has posted. For a put the origin sends PUT, with the data or an offer of it; the target
 * gets the data, and answers DONE.
 */
#ifndef GPUIPC_WINDOW_ACCESS_H
#define GPUIPC_WINDOW_ACCESS_H

#include "message/get.h"

typedef struct {
    gpuipc_engine_t *engine;
    gpuipc_messages_t *messages;
    uint32_t stream;
    uint16_t put_tag;
    uint16_t done_tag;
    uint16_t atomic_tag;
    /* How many atomic operations we have proposed to their targets. */
    _Atomic uint64_t tickets;
} gpuipc_windows_t;

typedef struct gpuipc_access {
    /* The caller sets its copy as for a message, and that copy's `writes`, and `copy_host`. */
    gpuipc_get_t get;
    gpuipc_windows_t *windows;
    /* The data is in place. */
    void (*done)(struct gpuipc_access *access);
} gpuipc_access_t;

gpuipc_windows_t *gpuipc_windows_add(gpuipc_engine_t *engine, gpuipc_messages_t *messages);

/* May call `done` before it returns. */
void gpuipc_access_start(gpuipc_access_t *access);

#endif
