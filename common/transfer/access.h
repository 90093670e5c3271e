/*
 * A put or a get in a peer's window. The caller owns the access, fills its first part and starts
 * it; it is the engine's from then until `done` is called. A failure ends the job.
 *
 * Host memory that the system lets us reach, and device memory that we can map, need nothing from
 * the target. The rest it serves when it is inside MPI (served.h).
 */
#ifndef GPUIPC_TRANSFER_ACCESS_H
#define GPUIPC_TRANSFER_ACCESS_H

#include "transfer/get.h"
#include "transfer/region.h"

typedef struct gpuipc_access {
    gpuipc_peer_t *peer;
    char *local;
    uint64_t remote;
    uint64_t size;
    bool writes;
    gpuipc_region_t region;
    /* Copies between host memory here and there, in the access's direction, if it can. */
    bool (*copy_host)(struct gpuipc_access *access, void *local, uint64_t remote, size_t size);
    /* The data is in place. */
    void (*done)(struct gpuipc_access *access);

    /* The direct copy. */
    gpuipc_op_t op;
    gpuipc_gpu_t *gpu;
    gpuipc_import_t *import;
    /* For a get that the target serves, and for atomic.c. */
    gpuipc_engine_t *engine;
    gpuipc_get_t get;
} gpuipc_access_t;

/* May call `done` before it returns. */
void gpuipc_access_start(gpuipc_engine_t *engine, gpuipc_access_t *access);

/* Under the lock. Takes out the direct copies that have ended. */
gpuipc_fifo_t gpuipc_accesses_advance(gpuipc_engine_t *engine);
/* Not under the lock. Returns how many there were. */
int gpuipc_accesses_report(gpuipc_engine_t *engine, gpuipc_fifo_t *ended);

#endif
