#include "cache/import_table.h"

#include "util/size.h"
#include "util/thread.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

/* Most opens and closes end within this time, and waking from a sleep would add much to it. */
#define POLL_TIME GPUIPC_MILLISECOND

bool gpuipc_import_table_init(gpuipc_import_table_t *table, const gpuipc_env_t *env)
{
    table->env = env;
    gpuipc_lock_init(&table->lock, GPUIPC_LOCK_TABLE);
    pthread_cond_init(&table->changed, NULL);
    return gpuipc_hash_init(&table->by_allocation) && gpuipc_hash_init(&table->by_handle) &&
           gpuipc_import_totals_init(&table->totals);
}

void gpuipc_import_table_destroy(gpuipc_import_table_t *table)
{
    gpuipc_list_item_t *next = NULL;
    for (gpuipc_list_item_t *item = table->stuck.first; item != NULL; item = next) {
        next = item->next;
        free(gpuipc_import_in_list(item));
    }
    gpuipc_import_totals_destroy(&table->totals);
    gpuipc_hash_destroy(&table->by_handle);
    gpuipc_hash_destroy(&table->by_allocation);
    pthread_cond_destroy(&table->changed);
}

gpuipc_import_t *gpuipc_import_table_find(const gpuipc_import_table_t *table, uint64_t token,
                                          uint64_t id, const gpuipc_import_t *after)
{
    uint64_t hash = gpuipc_hash_of(token, id);
    const gpuipc_hash_item_t *item = after != NULL ? &after->by_allocation : NULL;
    while ((item = gpuipc_hash_find(&table->by_allocation, hash, item)) != NULL) {
        gpuipc_import_t *import = GPUIPC_CONTAINER(item, gpuipc_import_t, by_allocation);
        if (import->id == id && import->token == token) {
            return import;
        }
    }
    return NULL;
}

static uint64_t hash_handle(uint64_t token, const gpuipc_export_t *exported)
{
    uint64_t hash = token;
    for (size_t at = 0; at < sizeof(exported->handle); at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, exported->handle + at, sizeof(word));
        hash = gpuipc_hash_of(hash, word);
    }
    return hash;
}

gpuipc_import_t *gpuipc_import_table_find_namesake(const gpuipc_import_table_t *table,
                                                   uint64_t token, const gpuipc_export_t *exported)
{
    uint64_t hash = hash_handle(token, exported);
    const gpuipc_hash_item_t *item = NULL;
    while ((item = gpuipc_hash_find(&table->by_handle, hash, item)) != NULL) {
        gpuipc_import_t *import = GPUIPC_CONTAINER(item, gpuipc_import_t, by_handle);
        if (import->token == token && import->id != exported->id &&
            memcmp(import->handle, exported->handle, sizeof(import->handle)) == 0) {
            return import;
        }
    }
    return NULL;
}

static void set_state(gpuipc_import_table_t *table, gpuipc_import_t *import,
                      gpuipc_mapping_state_t state)
{
    import->state = state;
    import->since = ++table->clock;
    gpuipc_list_t *list = gpuipc_import_is_changing(import) ? &table->changing : &table->usable;
    gpuipc_list_move_to_end(state == GPUIPC_MAPPING_STUCK ? &table->stuck : list, &import->in_list);
}

void gpuipc_import_table_use(gpuipc_import_table_t *table, gpuipc_import_t *import)
{
    import->users++;
    import->reused = true;
    import->since = ++table->clock;
    gpuipc_list_move_to_end(&table->usable, &import->in_list);
}

static void add_to(gpuipc_import_table_t *table, gpuipc_tally_t tally,
                   const gpuipc_import_t *import)
{
    if (import->driver_block != NULL) {
        gpuipc_import_totals_add(&table->totals, tally, import->driver_block);
    }
}

static void remove_from(gpuipc_import_table_t *table, gpuipc_tally_t tally,
                        const gpuipc_import_t *import)
{
    if (import->driver_block != NULL) {
        gpuipc_import_totals_remove(&table->totals, tally, import->driver_block);
    }
}

static void show_level(gpuipc_counters_t *counters, gpuipc_counter_t now, gpuipc_counter_t peak,
                       uint64_t value)
{
    gpuipc_counter_set(counters, now, value);
    gpuipc_counter_set(counters, peak, gpuipc_max(value, gpuipc_counter(counters, peak)));
}

static void announce_change(gpuipc_import_table_t *table)
{
    gpuipc_counters_t *counters = table->env->counters;
    show_level(counters, GPUIPC_COUNT_CACHE_BYTES, GPUIPC_COUNT_CACHE_PEAK_BYTES,
               table->totals.bytes[GPUIPC_TALLY_ACTUAL]);
    show_level(counters, GPUIPC_COUNT_CACHE_ENTRIES, GPUIPC_COUNT_CACHE_PEAK_ENTRIES,
               table->totals.entries[GPUIPC_TALLY_ACTUAL]);
    atomic_fetch_add(&table->changes, 1);
    pthread_cond_broadcast(&table->changed);
}

void gpuipc_import_table_wait(gpuipc_import_table_t *table)
{
    uint32_t seen = atomic_load(&table->changes);
    gpuipc_unlock(&table->lock);
    gpuipc_expect_slow_call("a thread waits for an open or a close");
    uint64_t sleep_from = gpuipc_now() + POLL_TIME;
    while (atomic_load(&table->changes) == seen && gpuipc_now() < sleep_from) {
        sched_yield();
    }
    gpuipc_lock(&table->lock);
    while (atomic_load(&table->changes) == seen) {
        pthread_cond_wait(&table->changed, &table->lock.mutex);
    }
}

void gpuipc_import_table_pause(gpuipc_import_table_t *table)
{
    table->pauses++;
    while (table->driver_calls > 0) {
        gpuipc_import_table_wait(table);
    }
}

void gpuipc_import_table_resume(gpuipc_import_table_t *table)
{
    table->pauses--;
    announce_change(table);
}

static void begin_driver_call(gpuipc_import_table_t *table, const char *what)
{
    while (table->pauses > 0) {
        gpuipc_import_table_wait(table);
    }
    table->driver_calls++;
    gpuipc_unlock(&table->lock);
    gpuipc_expect_slow_call(what);
}

/* The caller announces the change, once it has recorded the result. */
static void end_driver_call(gpuipc_import_table_t *table)
{
    gpuipc_lock(&table->lock);
    table->driver_calls--;
}

gpuipc_import_t *gpuipc_import_table_add(gpuipc_import_table_t *table, uint64_t token,
                                         const gpuipc_export_t *exported,
                                         const gpuipc_context_t *context, bool is_ring)
{
    gpuipc_import_t *import = malloc(sizeof(*import));
    if (import == NULL) {
        return NULL;
    }
    *import =
        (gpuipc_import_t){.token = token, .id = exported->id, .context = *context, .users = 1};
    if (!is_ring) {
        import->driver_block = gpuipc_driver_block_get(&table->totals, token, exported);
        if (import->driver_block == NULL) {
            free(import);
            return NULL;
        }
    }
    memcpy(import->handle, exported->handle, sizeof(import->handle));
    gpuipc_hash_insert(&table->by_allocation, &import->by_allocation,
                       gpuipc_hash_of(token, import->id));
    gpuipc_hash_insert(&table->by_handle, &import->by_handle, hash_handle(token, exported));
    set_state(table, import, GPUIPC_MAPPING_OPENING);
    add_to(table, GPUIPC_TALLY_PLANNED, import);
    return import;
}

/* The mapping counts in no total any more. Of a stuck one, the handle is remembered. */
static void retire(gpuipc_import_table_t *table, gpuipc_import_t *import, bool is_stuck)
{
    gpuipc_hash_remove(&table->by_allocation, &import->by_allocation);
    if (import->driver_block != NULL) {
        gpuipc_driver_block_put(&table->totals, import->driver_block);
        import->driver_block = NULL;
    }
    if (is_stuck) {
        set_state(table, import, GPUIPC_MAPPING_STUCK);
    } else {
        gpuipc_hash_remove(&table->by_handle, &import->by_handle);
        gpuipc_list_remove(&import->in_list);
        free(import);
    }
    announce_change(table);
}

void gpuipc_import_table_discard(gpuipc_import_table_t *table, gpuipc_import_t *import)
{
    remove_from(table, GPUIPC_TALLY_PLANNED, import);
    retire(table, import, false);
}

gpuipc_status_t gpuipc_import_table_open(gpuipc_import_table_t *table, gpuipc_import_t *import,
                                         const gpuipc_export_t *exported)
{
    const gpuipc_env_t *env = table->env;
    gpuipc_scope_t scope;
    void *base = NULL;
    add_to(table, GPUIPC_TALLY_ACTUAL, import);
    begin_driver_call(table, "a peer's buffer is opened");
    gpuipc_enter(env, import->context.handle, &scope);
    gpuipc_status_t status = env->device->open(exported, &base);
    gpuipc_leave(env, &scope);
    end_driver_call(table);
    if (status != GPUIPC_OK) {
        remove_from(table, GPUIPC_TALLY_ACTUAL, import);
        gpuipc_import_table_discard(table, import);
        return status;
    }
    import->base = base;
    set_state(table, import, GPUIPC_MAPPING_OPEN);
    gpuipc_count(env->counters, GPUIPC_COUNT_CACHE_OPENS, import->driver_block != NULL);
    announce_change(table);
    return GPUIPC_OK;
}

void gpuipc_import_table_condemn(gpuipc_import_table_t *table, gpuipc_import_t *import,
                                 gpuipc_import_t **victims)
{
    if (import->users > 0) {
        import->state = GPUIPC_MAPPING_DOOMED;
        return;
    }
    set_state(table, import, GPUIPC_MAPPING_CLOSING);
    remove_from(table, GPUIPC_TALLY_PLANNED, import);
    table->closing++;
    import->next_victim = *victims;
    *victims = import;
}

void gpuipc_import_table_forget(gpuipc_import_table_t *table, gpuipc_import_t *import)
{
    if (import->users > 0) {
        import->state = GPUIPC_MAPPING_DOOMED;
        return;
    }
    remove_from(table, GPUIPC_TALLY_ACTUAL, import);
    gpuipc_import_table_discard(table, import);
}

static bool unmap(const gpuipc_device_t *device, const gpuipc_import_t *import)
{
    gpuipc_scope_t scope;
    if (!gpuipc_context_is_alive(device, &import->context)) {
        return true;
    }
    if (device->enter(import->context.handle, &scope) != GPUIPC_OK) {
        return false;
    }
    gpuipc_status_t status = device->close(import->base);
    (void) device->leave(&scope);
    return status == GPUIPC_OK;
}

void gpuipc_import_table_close(gpuipc_import_table_t *table, gpuipc_import_t *victims,
                               gpuipc_counter_t counter)
{
    const gpuipc_env_t *env = table->env;
    while (victims != NULL) {
        gpuipc_import_t *victim = victims;
        victims = victim->next_victim;
        begin_driver_call(table, "a peer's buffer is closed");
        bool unmapped = unmap(env->device, victim);
        if (!unmapped) {
            gpuipc_log(&env->report, GPUIPC_LOG_ALWAYS,
                       "a peer's buffer stays mapped until this rank ends: %s", gpuipc_error());
        }
        end_driver_call(table);
        if (counter != GPUIPC_UNCOUNTED) {
            gpuipc_count(env->counters, counter, victim->driver_block != NULL);
        }
        table->closing--;
        remove_from(table, GPUIPC_TALLY_ACTUAL, victim);
        retire(table, victim, !unmapped);
    }
}
