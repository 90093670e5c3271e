/*
 * The allocations of this process that peers may have mapped, and which peers. The cache owns it.
 * Any thread may call it, but only one at a time may sweep. A record that was taken out is its
 * taker's.
 *
 * `lock` guards the table and the lists. It is held while a buffer is exported, which is quick and
 * must happen only once, and never while a sweep asks the driver. A peer is only ever compared.
 */
#ifndef GPUIPC_CACHE_EXPORTS_H
#define GPUIPC_CACHE_EXPORTS_H

#include "device/env.h"
#include "node/node.h"
#include "util/hash.h"
#include "util/list.h"
#include "util/lock.h"

enum {
    /* How many records of a list a sweep takes up at a time. */
    GPUIPC_SWEEP_BATCH = 32
};

typedef struct {
    gpuipc_peer_t *peer;
    /* Of the request to let go: see release.h. */
    uint32_t ticket;
} gpuipc_holder_t;

typedef struct gpuipc_exported {
    gpuipc_hash_item_t item;
    gpuipc_list_item_t in_all;
    /* In `recent`, in `deferred` or in neither. */
    gpuipc_list_item_t in_likely;
    gpuipc_export_t export;
    bool is_ring;
    size_t holder_count;
    gpuipc_holder_t *holders;
    /* Chains the records that were taken out. */
    struct gpuipc_exported *next;
} gpuipc_exported_t;

typedef struct {
    const gpuipc_env_t *env;
    gpuipc_lock_t lock;
    pthread_cond_t added;
    gpuipc_hash_t table;
    /* The record that has waited longest for a sweep comes first. */
    gpuipc_list_t all;
    /* The last batch of records that were offered. The latest comes last. */
    gpuipc_list_t recent;
    /* The records whose free the driver has been asked for, and will do later. */
    gpuipc_list_t deferred;
} gpuipc_exports_t;

bool gpuipc_exports_init(gpuipc_exports_t *exports, const gpuipc_env_t *env);
void gpuipc_exports_destroy(gpuipc_exports_t *exports);

/*
 * Gives what `peer` needs to map the buffer, and remembers that it was told. Sets the error on
 * failure. `*stale` is the record of an earlier allocation at that address, taken out, or NULL.
 */
bool gpuipc_exports_offer(gpuipc_exports_t *exports, const gpuipc_buffer_t *buffer, bool is_ring,
                          gpuipc_peer_t *peer, gpuipc_export_t *export, gpuipc_exported_t **stale);

bool gpuipc_exports_have(gpuipc_exports_t *exports, const gpuipc_buffer_t *buffer);

/* Takes out the allocation that starts at `base`, if it is there. */
gpuipc_exported_t *gpuipc_exports_take(gpuipc_exports_t *exports, uint64_t base);

/* The allocation that starts at `base`, if it is there, will be freed at some later time. */
void gpuipc_exports_expect_free(gpuipc_exports_t *exports, uint64_t base);

/* A full sweep: takes out all that the driver no longer knows. */
gpuipc_exported_t *gpuipc_exports_take_gone(gpuipc_exports_t *exports);

/*
 * A partial sweep, whose cost does not grow with the allocations that still exist. It asks about
 * the recently offered, the next batch of those whose free is expected, and the next batch of all.
 * A batch in which one is gone is followed by another.
 */
gpuipc_exported_t *gpuipc_exports_take_some_gone(gpuipc_exports_t *exports);

/* Sleeps while nothing is exported and `*stop` is 0. Whoever sets that calls gpuipc_exports_wake.
 */
void gpuipc_exports_wait_for_any(gpuipc_exports_t *exports, const _Atomic uint32_t *stop);
void gpuipc_exports_wake(gpuipc_exports_t *exports);

void gpuipc_exported_free(gpuipc_exported_t *records);

#endif
