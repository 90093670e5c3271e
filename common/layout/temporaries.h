/*
 * Memory for packed messages and for tables, on a device or pinned for it. It is cut from arenas,
 * which are made as the need grows and stay until their context ends, since a free would wait for
 * the program's kernels. Any thread may call it.
 */
#ifndef GPUIPC_LAYOUT_TEMPORARIES_H
#define GPUIPC_LAYOUT_TEMPORARIES_H

#include "engine/engine.h"

typedef struct gpuipc_temporary {
    char *address;
    uint64_t size;
    /* NULL once it has been returned, or has gone with its context. */
    struct gpuipc_arena *arena;
    struct gpuipc_temporary *next;
    /* Its taker may set this one, for whoever finds it by its address. */
    gpuipc_scatter_t *scatter;
} gpuipc_temporary_t;

typedef struct {
    gpuipc_engine_t *engine;
    /* The copy stream that packs and unpacks. */
    uint32_t stream;
    /* Guards the arenas, and the temporaries in each. */
    gpuipc_lock_t lock;
    _Atomic(struct gpuipc_arena *) arenas;
    /* Taken to add an arena. */
    gpuipc_lock_t growth_lock;
    uint64_t retry_at;
} gpuipc_temporaries_t;

gpuipc_temporaries_t *gpuipc_temporaries_add(gpuipc_engine_t *engine);

/* It never waits for another's return. Sets the error on failure. */
bool gpuipc_temporary_take(gpuipc_temporaries_t *temporaries, const gpuipc_workspace_t *workspace,
                           bool on_host, uint64_t size, gpuipc_temporary_t *temporary);
void gpuipc_temporary_return(gpuipc_temporaries_t *temporaries, gpuipc_temporary_t *temporary);

/* NULL if no temporary starts there. */
const gpuipc_temporary_t *gpuipc_temporary_at(gpuipc_temporaries_t *temporaries,
                                              const void *address);

#endif
