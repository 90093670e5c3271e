/*
 * The peers' allocations that this process has mapped, within the bounds of the settings. The cache
 * owns it. Any thread may call it.
 *
 * `driver_lock` is held across every open and close, which may take as long as a kernel runs.
 * `table_lock` is taken after it and never held across either, so a hit waits for neither.
 */
#ifndef GPUIPC_CACHE_IMPORTS_H
#define GPUIPC_CACHE_IMPORTS_H

#include "cache/free_predictor.h"
#include "device/context.h"
#include "device/env.h"
#include "node/node.h"
#include "util/hash.h"

typedef struct gpuipc_import {
    /* Where the allocation starts in this process. The rest is private. */
    char *base;
    gpuipc_hash_item_t item;
    gpuipc_peer_t *peer;
    uint64_t id;
    unsigned char handle[sizeof(((gpuipc_export_t *) NULL)->handle)];
    gpuipc_context_t context;
    /* NULL for a ring. */
    struct gpuipc_block *block;
    uint64_t last_use;
    uint32_t users;
    /* It has served more than one message. */
    bool reused;
    /* Out of the table, and closed by its last user. */
    bool doomed;
    struct gpuipc_import *older;
    struct gpuipc_import *newer;
    struct gpuipc_import *next_victim;
} gpuipc_import_t;

typedef struct {
    gpuipc_peer_t *peer;
    const gpuipc_export_t *exported;
    const gpuipc_context_t *context;
    /* The most bytes of this peer that may be mapped. */
    uint64_t aperture;
    /* A peer's staging ring, which stands outside the bounds and the counters. */
    bool is_ring;
} gpuipc_wanted_t;

enum {
    GPUIPC_MISSES_KEPT = 4096
};

typedef struct {
    const gpuipc_env_t *env;
    pthread_mutex_t driver_lock;
    pthread_mutex_t table_lock;
    gpuipc_hash_t table;
    gpuipc_hash_t blocks;
    gpuipc_import_t *oldest;
    gpuipc_import_t *newest;
    /* Mappings that the driver would not close, linked as victims. Under the driver lock. */
    gpuipc_import_t *stuck;
    uint64_t clock;
    uint64_t bytes;
    uint64_t entries;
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

/*
 * The program is about to free `address`, which waits for its kernels as a close does. So this is
 * the moment to close a mapping in that context whose owner is expected to free it.
 */
void gpuipc_imports_close_early(gpuipc_imports_t *imports, const void *address);

#define GPUIPC_EVERY_ID UINT64_MAX

/* The owner has freed the allocation; or it is ending, and names GPUIPC_EVERY_ID. */
void gpuipc_imports_release(gpuipc_imports_t *imports, uint64_t token, uint64_t id);

/* Closes the mappings not in use: those of `peer`, or everybody's if it is NULL. */
void gpuipc_imports_close_idle(gpuipc_imports_t *imports, const gpuipc_peer_t *peer);

/* Forgets the mappings that went with a context. */
void gpuipc_imports_forget_dead(gpuipc_imports_t *imports);

#endif
