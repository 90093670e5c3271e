#include "cache/exports.h"

#include "device/context.h"
#include "util/size.h"

#include <stdlib.h>

bool gpuipc_exports_init(gpuipc_exports_t *exports, const gpuipc_env_t *env)
{
    exports->env = env;
    exports->all = exports->recent = exports->deferred = (gpuipc_list_t){0};
    gpuipc_lock_init(&exports->lock, GPUIPC_LOCK_TABLE);
    pthread_cond_init(&exports->added, NULL);
    return gpuipc_hash_init(&exports->table);
}

void gpuipc_exported_free(gpuipc_exported_t *records)
{
    while (records != NULL) {
        gpuipc_exported_t *next = records->next;
        free(records->holders);
        free(records);
        records = next;
    }
}

static void take_out(gpuipc_exports_t *exports, gpuipc_exported_t *record,
                     gpuipc_exported_t **taken)
{
    gpuipc_hash_remove(&exports->table, &record->item);
    gpuipc_list_remove(&record->in_all);
    gpuipc_list_remove(&record->in_likely);
    record->next = *taken;
    *taken = record;
}

static gpuipc_exported_t *first_of(const gpuipc_exports_t *exports, const gpuipc_list_t *list)
{
    return list == &exports->all ? GPUIPC_CONTAINER(list->first, gpuipc_exported_t, in_all)
                                 : GPUIPC_CONTAINER(list->first, gpuipc_exported_t, in_likely);
}

void gpuipc_exports_destroy(gpuipc_exports_t *exports)
{
    gpuipc_exported_t *taken = NULL;
    while (exports->all.count > 0) {
        take_out(exports, first_of(exports, &exports->all), &taken);
    }
    gpuipc_exported_free(taken);
    gpuipc_hash_destroy(&exports->table);
    pthread_cond_destroy(&exports->added);
}

static gpuipc_exported_t *find(const gpuipc_exports_t *exports, uint64_t base)
{
    const gpuipc_hash_item_t *item = NULL;
    while ((item = gpuipc_hash_find(&exports->table, gpuipc_hash_of(base, 0), item)) != NULL) {
        gpuipc_exported_t *record = GPUIPC_CONTAINER(item, gpuipc_exported_t, item);
        if (record->export.base == base) {
            return record;
        }
    }
    return NULL;
}

bool gpuipc_exports_have(gpuipc_exports_t *exports, const gpuipc_buffer_t *buffer)
{
    gpuipc_lock(&exports->lock);
    const gpuipc_exported_t *record = find(exports, (uintptr_t) buffer->base);
    bool have = record != NULL && record->export.id == buffer->id;
    gpuipc_unlock(&exports->lock);
    return have;
}

gpuipc_exported_t *gpuipc_exports_take(gpuipc_exports_t *exports, uint64_t base)
{
    gpuipc_exported_t *taken = NULL;
    gpuipc_lock(&exports->lock);
    gpuipc_exported_t *record = find(exports, base);
    if (record != NULL) {
        take_out(exports, record, &taken);
    }
    gpuipc_unlock(&exports->lock);
    return taken;
}

void gpuipc_exports_expect_free(gpuipc_exports_t *exports, uint64_t base)
{
    gpuipc_lock(&exports->lock);
    gpuipc_exported_t *record = find(exports, base);
    if (record != NULL) {
        gpuipc_list_move_to_end(&exports->deferred, &record->in_likely);
    }
    gpuipc_unlock(&exports->lock);
}

/*
 * Asks the driver about the first `count` records of the list, which move to its end. Returns
 * whether any was gone. The caller holds the lock, which is given up meanwhile.
 */
static bool sweep_batch(gpuipc_exports_t *exports, gpuipc_list_t *list, size_t count,
                        gpuipc_exported_t **taken)
{
    struct {
        uint64_t base;
        uint64_t id;
    } batch[GPUIPC_SWEEP_BATCH];
    for (size_t i = 0; i < count; i++) {
        const gpuipc_exported_t *record = first_of(exports, list);
        batch[i].base = record->export.base;
        batch[i].id = record->export.id;
        gpuipc_list_move_to_end(list, list->first);
    }
    gpuipc_unlock(&exports->lock);
    size_t gone = 0;
    for (size_t i = 0; i < count; i++) {
        if (gpuipc_allocation_is_gone(exports->env->device, (void *) (uintptr_t) batch[i].base,
                                      batch[i].id)) {
            batch[gone++] = batch[i];
        }
    }
    gpuipc_lock(&exports->lock);
    for (size_t i = 0; i < gone; i++) {
        gpuipc_exported_t *record = find(exports, batch[i].base);
        if (record != NULL && record->export.id == batch[i].id) {
            take_out(exports, record, taken);
        }
    }
    return gone > 0;
}

/* Records join a list at its end, so one turn of it meets all that were there at the start. */
static void sweep(gpuipc_exports_t *exports, gpuipc_list_t *list, bool full,
                  gpuipc_exported_t **taken)
{
    size_t left = list->count;
    bool goes_on = true;
    while (goes_on && left > 0 && list->count > 0) {
        size_t count = gpuipc_min(gpuipc_min(left, list->count), GPUIPC_SWEEP_BATCH);
        goes_on = sweep_batch(exports, list, count, taken) || full;
        left -= count;
    }
}

gpuipc_exported_t *gpuipc_exports_take_gone(gpuipc_exports_t *exports)
{
    gpuipc_exported_t *taken = NULL;
    gpuipc_lock(&exports->lock);
    sweep(exports, &exports->all, true, &taken);
    gpuipc_unlock(&exports->lock);
    return taken;
}

gpuipc_exported_t *gpuipc_exports_take_some_gone(gpuipc_exports_t *exports)
{
    gpuipc_exported_t *taken = NULL;
    gpuipc_lock(&exports->lock);
    if (exports->all.count > GPUIPC_SWEEP_BATCH) {
        sweep(exports, &exports->recent, false, &taken);
        sweep(exports, &exports->deferred, false, &taken);
    }
    sweep(exports, &exports->all, false, &taken);
    gpuipc_unlock(&exports->lock);
    return taken;
}

void gpuipc_exports_wait_for_any(gpuipc_exports_t *exports, const _Atomic uint32_t *stop)
{
    gpuipc_lock(&exports->lock);
    while (exports->all.count == 0 && atomic_load(stop) == 0) {
        pthread_cond_wait(&exports->added, &exports->lock.mutex);
    }
    gpuipc_unlock(&exports->lock);
}

void gpuipc_exports_wake(gpuipc_exports_t *exports)
{
    gpuipc_lock(&exports->lock);
    pthread_cond_broadcast(&exports->added);
    gpuipc_unlock(&exports->lock);
}

static gpuipc_exported_t *add(gpuipc_exports_t *exports, const gpuipc_buffer_t *buffer,
                              bool is_ring)
{
    const gpuipc_env_t *env = exports->env;
    gpuipc_exported_t *record = calloc(1, sizeof(*record));
    if (record == NULL) {
        gpuipc_error_set("out of memory");
        return NULL;
    }
    gpuipc_scope_t scope;
    gpuipc_enter(env, buffer->context, &scope);
    gpuipc_status_t status = env->device->export_buffer(buffer, &record->export);
    gpuipc_leave(env, &scope);
    if (status != GPUIPC_OK) {
        free(record);
        return NULL;
    }
    record->is_ring = is_ring;
    gpuipc_hash_insert(&exports->table, &record->item, gpuipc_hash_of(record->export.base, 0));
    gpuipc_list_move_to_end(&exports->all, &record->in_all);
    pthread_cond_broadcast(&exports->added);
    return record;
}

static void note_offer(gpuipc_exports_t *exports, gpuipc_exported_t *record)
{
    if (record->in_likely.list != &exports->deferred) {
        gpuipc_list_move_to_end(&exports->recent, &record->in_likely);
    }
    if (exports->recent.count > GPUIPC_SWEEP_BATCH) {
        gpuipc_list_remove(exports->recent.first);
    }
}

static bool add_holder(gpuipc_exported_t *record, gpuipc_peer_t *peer)
{
    for (size_t i = 0; i < record->holder_count; i++) {
        if (record->holders[i].peer == peer) {
            return true;
        }
    }
    gpuipc_holder_t *holders =
        realloc(record->holders, (record->holder_count + 1) * sizeof(*holders));
    if (holders == NULL) {
        gpuipc_error_set("out of memory");
        return false;
    }
    holders[record->holder_count++] = (gpuipc_holder_t){.peer = peer};
    record->holders = holders;
    return true;
}

bool gpuipc_exports_offer(gpuipc_exports_t *exports, const gpuipc_buffer_t *buffer, bool is_ring,
                          gpuipc_peer_t *peer, gpuipc_export_t *export, gpuipc_exported_t **stale)
{
    *stale = NULL;
    gpuipc_lock(&exports->lock);
    gpuipc_exported_t *record = find(exports, (uintptr_t) buffer->base);
    if (record != NULL && record->export.id != buffer->id) {
        take_out(exports, record, stale);
        record = NULL;
    }
    if (record == NULL) {
        record = add(exports, buffer, is_ring);
    }
    bool offered = record != NULL && add_holder(record, peer);
    if (offered) {
        *export = record->export;
        note_offer(exports, record);
    }
    gpuipc_unlock(&exports->lock);
    return offered;
}
