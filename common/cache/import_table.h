/*
 * The mappings of peers' allocations, each with its state, and the driver calls that open and close
 * them. The imports own the table and decide what is opened and closed.
 *
 * `lock` guards the table and its mappings, and the caller of any function but init and destroy
 * holds it. The functions that call the driver or wait give it up meanwhile, and their caller holds
 * no other lock but one of GPUIPC_LOCK_SETUP.
 *
 *     opening -> open -> (doomed) -> closing -> gone, or stuck
 *
 * A mapping that is opening or closing belongs to the thread that put it in that state. No wait
 * goes in a circle: an open may wait for closes, either may wait for a pause to end, and a pause
 * waits only for calls that are already in the driver.
 */
#ifndef GPUIPC_CACHE_IMPORT_TABLE_H
#define GPUIPC_CACHE_IMPORT_TABLE_H

#include "cache/import_totals.h"
#include "device/context.h"
#include "device/env.h"
#include "util/list.h"
#include "util/lock.h"

typedef enum {
    GPUIPC_MAPPING_OPENING,
    GPUIPC_MAPPING_OPEN,
    /* In use, and to be closed by its last user. */
    GPUIPC_MAPPING_DOOMED,
    GPUIPC_MAPPING_CLOSING,
    /* The driver would not close it. It counts in no total, and is found only by its handle. */
    GPUIPC_MAPPING_STUCK,
} gpuipc_mapping_state_t;

typedef struct gpuipc_import {
    /* Where the allocation starts in this process. The rest is private to the imports. */
    char *base;
    gpuipc_hash_item_t by_allocation;
    /* The owner's process, and its id for the allocation. */
    uint64_t token;
    uint64_t id;
    gpuipc_context_t context;
    gpuipc_mapping_state_t state;
    uint32_t users;
    /* It has served more than one message. */
    bool reused;
    /* In the list for its state, since that time on the table's clock. */
    gpuipc_list_item_t in_list;
    uint64_t since;
    /* NULL for a ring. */
    gpuipc_driver_block_t *driver_block;
    struct gpuipc_import *next_victim;
    gpuipc_hash_item_t by_handle;
    unsigned char handle[sizeof(((gpuipc_export_t *) NULL)->handle)];
} gpuipc_import_t;

typedef struct {
    const gpuipc_env_t *env;
    gpuipc_lock_t lock;
    gpuipc_hash_t by_allocation;
    gpuipc_hash_t by_handle;
    /* Open or doomed. The least recently used comes first. */
    gpuipc_list_t usable;
    /* Opening or closing. */
    gpuipc_list_t changing;
    gpuipc_list_t stuck;
    uint64_t clock;
    gpuipc_import_totals_t totals;
    size_t closing;
    /* Opens and closes that are in the driver. None starts during a pause. */
    size_t driver_calls;
    size_t pauses;
    /* Raised and signalled at the end of an open, a close or a pause. */
    _Atomic uint32_t changes;
    pthread_cond_t changed;
} gpuipc_import_table_t;

/* For closes that no counter counts. */
#define GPUIPC_UNCOUNTED GPUIPC_COUNTER_TOTAL

static inline gpuipc_import_t *gpuipc_import_in_list(const gpuipc_list_item_t *item)
{
    return GPUIPC_CONTAINER(item, gpuipc_import_t, in_list);
}

static inline bool gpuipc_import_is_changing(const gpuipc_import_t *import)
{
    return import->state == GPUIPC_MAPPING_OPENING || import->state == GPUIPC_MAPPING_CLOSING;
}

/* The object must be zero. It is destroyed even if this fails. */
bool gpuipc_import_table_init(gpuipc_import_table_t *table, const gpuipc_env_t *env);
void gpuipc_import_table_destroy(gpuipc_import_table_t *table);

/* The next mapping of an allocation, in any context; `after` is NULL for the first. */
gpuipc_import_t *gpuipc_import_table_find(const gpuipc_import_table_t *table, uint64_t token,
                                          uint64_t id, const gpuipc_import_t *after);
/* Any namesake: a mapping of another allocation of that process, with the same handle. */
gpuipc_import_t *gpuipc_import_table_find_namesake(const gpuipc_import_table_t *table,
                                                   uint64_t token, const gpuipc_export_t *exported);

/* Gives a usable mapping one more user. */
void gpuipc_import_table_use(gpuipc_import_table_t *table, gpuipc_import_t *import);

/*
 * Adds a mapping that is opening, with one user, and counts it as planned. NULL if out of memory.
 * The caller goes on to open it or to discard it.
 */
gpuipc_import_t *gpuipc_import_table_add(gpuipc_import_table_t *table, uint64_t token,
                                         const gpuipc_export_t *exported,
                                         const gpuipc_context_t *context, bool is_ring);
/* Counts it as actual and calls the driver. On failure it is gone, and the error is set. */
gpuipc_status_t gpuipc_import_table_open(gpuipc_import_table_t *table, gpuipc_import_t *import,
                                         const gpuipc_export_t *exported);
void gpuipc_import_table_discard(gpuipc_import_table_t *table, gpuipc_import_t *import);

/* Dooms a usable mapping that is in use. Any other joins `victims`, which the caller must close. */
void gpuipc_import_table_condemn(gpuipc_import_table_t *table, gpuipc_import_t *import,
                                 gpuipc_import_t **victims);
/* Calls the driver for each. `counter` counts those that are not rings. */
void gpuipc_import_table_close(gpuipc_import_table_t *table, gpuipc_import_t *victims,
                               gpuipc_counter_t counter);

/* Drops a usable mapping whose context has ended, or dooms it if it is in use. */
void gpuipc_import_table_forget(gpuipc_import_table_t *table, gpuipc_import_t *import);

/* Waits for the next end of an open, a close or a pause. */
void gpuipc_import_table_wait(gpuipc_import_table_t *table);

/* Waits for the opens and closes that are in the driver, and keeps others out until the resume. */
void gpuipc_import_table_pause(gpuipc_import_table_t *table);
void gpuipc_import_table_resume(gpuipc_import_table_t *table);

#endif
