/*
 * How this process learns that the program has freed device memory: from hooks in the driver's
 * functions, before the free, or else from a watcher thread, soon after. The watcher sweeps all
 * exports where hooks are off or missing, and otherwise a part of them at a time.
 *
 * The cache owns the object; there is one in a process at a time. The hooks stay for good, and only
 * pass calls on while no object is started.
 */
#ifndef GPUIPC_CACHE_FREES_H
#define GPUIPC_CACHE_FREES_H

#include "cache/release.h"

typedef struct {
    const gpuipc_env_t *env;
    const gpuipc_releaser_t *releaser;
    gpuipc_exports_t *exports;
    gpuipc_imports_t *imports;
    /* Keeps the watcher from taking what a hook is about to wait for. */
    gpuipc_lock_t sweep_lock;
    pthread_t watcher;
    bool sweeps_all;
    bool started;
    _Atomic uint32_t stop;
} gpuipc_frees_t;

/* The first four fields are set by the caller. Sets the error on failure. */
bool gpuipc_frees_start(gpuipc_frees_t *frees);
void gpuipc_frees_stop(gpuipc_frees_t *frees);

/* Says which hook was wanted and could not be set, so that only the watcher is left; or NULL. */
const char *gpuipc_frees_missing_hook(void);

/* Tells the holders of allocations that are already gone, and frees the records. */
void gpuipc_frees_noticed(const gpuipc_frees_t *frees, gpuipc_exported_t *records);

#endif
