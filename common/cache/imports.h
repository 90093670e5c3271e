/*
 * The peers' allocations that this process has mapped, within the bounds of the settings. The cache
 * owns it. Any thread may call it.
 *
 * The table's lock guards it all, and is never held across an open or a close, which may take as
 * long as a kernel runs. A hit waits for neither. A miss waits only for what it depends on: an open
 * or a close of the same allocation or handle, closes that make the room that it needs, or a pause.
 *
 * Only find, are_closing, resume and forget_dead never open, close or wait. The caller of any other
 * function holds no lock but one of GPUIPC_LOCK_SETUP.
 */
#ifndef GPUIPC_CACHE_IMPORTS_H
#define GPUIPC_CACHE_IMPORTS_H

#include "cache/free_predictor.h"
#include "cache/import_table.h"
#include "node/node.h"

typedef struct {
    gpuipc_peer_t *peer;
    const gpuipc_export_t *exported;
    const gpuipc_context_t *context;
    /* A peer's staging ring, which stands outside the bounds and the counters. */
    bool is_ring;
    /* It takes only room that is free. */
    bool evicts_nothing;
} gpuipc_wanted_t;

enum {
    GPUIPC_MISSES_KEPT = 4096
};

typedef struct {
    const gpuipc_env_t *env;
    gpuipc_import_table_t table;
    gpuipc_free_predictor_t predictor;
    /* The mapping that close_early would close; its context is NULL if there is none. */
    _Atomic(void *) spent_context;
    uint64_t spent_token;
    uint64_t spent_id;
    /* When allocations that found no room last asked. */
    struct {
        uint64_t hash;
        uint64_t time;
    } misses[GPUIPC_MISSES_KEPT];
} gpuipc_imports_t;

typedef enum {
    GPUIPC_IMPORT_MAPPED,
    GPUIPC_IMPORT_NO_ROOM,
    /* These two set the error. */
    GPUIPC_IMPORT_NO_MEMORY,
    GPUIPC_IMPORT_REFUSED,
    /* Refused for good, because of the two devices. */
    GPUIPC_IMPORT_NO_PEER_ACCESS,
} gpuipc_import_result_t;

/* The object must be zero. */
bool gpuipc_imports_init(gpuipc_imports_t *imports, const gpuipc_env_t *env);
void gpuipc_imports_destroy(gpuipc_imports_t *imports);

/*
 * Finds or makes a mapping, which stays until gpuipc_imports_put. To make room it evicts the least
 * recently used, but only those unused since this allocation last asked in vain. So a working set
 * that is larger than the cache keeps part of itself mapped, and the rest goes another way.
 */
gpuipc_import_result_t gpuipc_imports_get(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted,
                                          gpuipc_import_t **import);
/* As a get, but only if the mapping is there: it needs no handle. NULL if not. */
gpuipc_import_t *gpuipc_imports_find(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted);
/* Makes room as a get would, for an allocation that has no handle yet. */
bool gpuipc_imports_make_room(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted);

void gpuipc_imports_put(gpuipc_imports_t *imports, gpuipc_import_t *import);

/* Whether a close or a pause is under way, behind which an open or a copy would wait. */
bool gpuipc_imports_are_closing(gpuipc_imports_t *imports);

/*
 * The program is about to free `address`, which waits for its kernels as a close does. So this is
 * the moment to close a mapping in that context whose owner is expected to free it.
 */
void gpuipc_imports_close_early(gpuipc_imports_t *imports, const void *address);

#define GPUIPC_EVERY_ID UINT64_MAX

/*
 * The owner has freed the allocation; or it is ending, and names GPUIPC_EVERY_ID. On return, only
 * the mappings that are in use are left, and the last gpuipc_imports_put closes those.
 */
void gpuipc_imports_release(gpuipc_imports_t *imports, uint64_t token, uint64_t id);

/* Closes the mappings not in use: those of `peer`, or everybody's if it is NULL. */
void gpuipc_imports_close_idle(gpuipc_imports_t *imports, const gpuipc_peer_t *peer);

/* Forgets the mappings that went with a context. */
void gpuipc_imports_forget_dead(gpuipc_imports_t *imports);

/* No open or close is in the driver from the return of the first until the call of the second. */
void gpuipc_imports_pause(gpuipc_imports_t *imports);
void gpuipc_imports_resume(gpuipc_imports_t *imports);

#endif
