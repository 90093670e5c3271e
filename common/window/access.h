/*
 * A put or a get in a peer's window. The caller owns the access, fills its first part and starts
 * it; it is ours from then until `done` is called. Any thread may call. A failure ends the job.
 *
 * Host memory that the system lets us reach, and device memory that we can map, need nothing from
 * the target. The rest it serves when it is inside MPI (served.h).
 */
#ifndef GPUIPC_WINDOW_ACCESS_H
#define GPUIPC_WINDOW_ACCESS_H

#include "window/served.h"

typedef struct {
    gpuipc_engine_t *engine;
    gpuipc_served_t *served;
    uint32_t stream;
} gpuipc_windows_t;

typedef struct gpuipc_access {
    gpuipc_peer_t *peer;
    char *local;
    uint64_t remote;
    uint64_t size;
    bool writes;
    gpuipc_offer_t offer;
    /* Copies between host memory here and there, in the access's direction, if it can. */
    bool (*copy_host)(struct gpuipc_access *access, void *local, uint64_t remote, size_t size);
    /* The data is in place. */
    void (*done)(struct gpuipc_access *access);

    const gpuipc_windows_t *windows;
    /* A direct access uses only its copy. */
    gpuipc_get_t get;
} gpuipc_access_t;

gpuipc_windows_t *gpuipc_windows_add(gpuipc_engine_t *engine, gpuipc_messages_t *messages);

/* May call `done` before it returns. */
void gpuipc_access_start(const gpuipc_windows_t *windows, gpuipc_access_t *access);

#endif
