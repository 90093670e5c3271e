#include "cache/imports.h"

#include "util/size.h"
#include "util/thread.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

typedef struct gpuipc_block {
    gpuipc_hash_item_t item;
    gpuipc_peer_t *peer;
    uint64_t id;
    uint64_t size;
    uint32_t imports;
    /* How many of those an eviction under consideration would close. */
    uint32_t victims;
} block_t;

bool gpuipc_imports_init(gpuipc_imports_t *imports, const gpuipc_env_t *env)
{
    imports->env = env;
    pthread_mutex_init(&imports->driver_lock, NULL);
    pthread_mutex_init(&imports->table_lock, NULL);
    return gpuipc_hash_init(&imports->table) && gpuipc_hash_init(&imports->blocks);
}

void gpuipc_imports_destroy(gpuipc_imports_t *imports)
{
    gpuipc_imports_close_idle(imports, NULL);
    while (imports->stuck != NULL) {
        gpuipc_import_t *import = imports->stuck;
        imports->stuck = import->next_victim;
        free(import);
    }
    gpuipc_hash_destroy(&imports->blocks);
    gpuipc_hash_destroy(&imports->table);
    pthread_mutex_destroy(&imports->table_lock);
    pthread_mutex_destroy(&imports->driver_lock);
}

static void link_newest(gpuipc_imports_t *imports, gpuipc_import_t *import)
{
    import->last_use = ++imports->clock;
    import->older = imports->newest;
    import->newer = NULL;
    *(imports->newest != NULL ? &imports->newest->newer : &imports->oldest) = import;
    imports->newest = import;
}

static void unlink_import(gpuipc_imports_t *imports, gpuipc_import_t *import)
{
    *(import->older != NULL ? &import->older->newer : &imports->oldest) = import->newer;
    *(import->newer != NULL ? &import->newer->older : &imports->newest) = import->older;
}

/* The next mapping of an allocation, in any context; `after` is NULL for the first. */
static gpuipc_import_t *find(gpuipc_imports_t *imports, uint64_t token, uint64_t id,
                             const gpuipc_import_t *after)
{
    const gpuipc_hash_item_t *item = after != NULL ? &after->item : NULL;
    while ((item = gpuipc_hash_find(&imports->table, gpuipc_hash_of(token, id), item)) != NULL) {
        gpuipc_import_t *import = GPUIPC_CONTAINER(item, gpuipc_import_t, item);
        if (import->id == id && import->peer->address.token == token) {
            return import;
        }
    }
    return NULL;
}

static gpuipc_import_t *use_existing(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted)
{
    gpuipc_import_t *import = NULL;
    pthread_mutex_lock(&imports->table_lock);
    do {
        import = find(imports, wanted->peer->address.token, wanted->exported->id, import);
    } while (import != NULL && import->context.id != wanted->context->id);
    if (import != NULL) {
        import->users++;
        import->reused = true;
        unlink_import(imports, import);
        link_newest(imports, import);
    }
    pthread_mutex_unlock(&imports->table_lock);
    return import;
}

/* Blocks and the totals change only under the driver lock. */

static block_t *hold_block(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted)
{
    uint64_t hash = gpuipc_hash_of(wanted->peer->address.token, wanted->exported->block_id);
    const gpuipc_hash_item_t *item = NULL;
    while ((item = gpuipc_hash_find(&imports->blocks, hash, item)) != NULL) {
        block_t *block = GPUIPC_CONTAINER(item, block_t, item);
        if (block->peer == wanted->peer && block->id == wanted->exported->block_id) {
            block->imports++;
            imports->entries++;
            return block;
        }
    }
    block_t *block = malloc(sizeof(*block));
    if (block != NULL) {
        *block = (block_t){.peer = wanted->peer,
                           .id = wanted->exported->block_id,
                           .size = wanted->exported->block_size,
                           .imports = 1};
        gpuipc_hash_insert(&imports->blocks, &block->item, hash);
        imports->entries++;
        imports->bytes += block->size;
        block->peer->mapped_bytes += block->size;
    }
    return block;
}

static void drop_block(gpuipc_imports_t *imports, block_t *block)
{
    imports->entries--;
    if (--block->imports == 0) {
        imports->bytes -= block->size;
        block->peer->mapped_bytes -= block->size;
        gpuipc_hash_remove(&imports->blocks, &block->item);
        free(block);
    }
}

static void show_level(gpuipc_counters_t *counters, gpuipc_counter_t now, gpuipc_counter_t peak,
                       uint64_t value)
{
    gpuipc_counter_set(counters, now, value);
    gpuipc_counter_set(counters, peak, gpuipc_max(value, gpuipc_counter(counters, peak)));
}

static void unlock_driver(gpuipc_imports_t *imports)
{
    gpuipc_counters_t *counters = imports->env->counters;
    show_level(counters, GPUIPC_COUNT_CACHE_BYTES, GPUIPC_COUNT_CACHE_PEAK_BYTES, imports->bytes);
    show_level(counters, GPUIPC_COUNT_CACHE_ENTRIES, GPUIPC_COUNT_CACHE_PEAK_ENTRIES,
               imports->entries);
    pthread_mutex_unlock(&imports->driver_lock);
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

/* Under the driver lock. The victims are out of the table. Returns how many were not rings. */
static uint64_t close_victims(gpuipc_imports_t *imports, gpuipc_import_t *victims)
{
    const gpuipc_env_t *env = imports->env;
    uint64_t closed = 0;
    while (victims != NULL) {
        gpuipc_import_t *victim = victims;
        victims = victim->next_victim;
        bool unmapped = unmap(env->device, victim);
        if (!unmapped) {
            gpuipc_log(&env->report, GPUIPC_LOG_ALWAYS,
                       "a peer's buffer stays mapped until this rank ends: %s", gpuipc_error());
        }
        if (victim->block != NULL) {
            drop_block(imports, victim->block);
            closed++;
        }
        if (unmapped) {
            free(victim);
        } else {
            victim->next_victim = imports->stuck;
            imports->stuck = victim;
        }
    }
    return closed;
}

/* Under the table lock. Adds the import to `victims` unless it is in use. */
static void condemn(gpuipc_imports_t *imports, gpuipc_import_t *import, gpuipc_import_t **victims)
{
    gpuipc_hash_remove(&imports->table, &import->item);
    unlink_import(imports, import);
    import->doomed = true;
    if (import->users == 0) {
        import->next_victim = *victims;
        *victims = import;
    }
}

typedef bool selector_t(const gpuipc_import_t *import, const void *argument);

/* Under the table lock. */
static void condemn_selected(gpuipc_imports_t *imports, selector_t *selects, const void *argument,
                             gpuipc_import_t **victims)
{
    gpuipc_import_t *newer = NULL;
    for (gpuipc_import_t *import = imports->oldest; import != NULL; import = newer) {
        newer = import->newer;
        if (selects(import, argument)) {
            condemn(imports, import, victims);
        }
    }
}

/* By how much the totals, which count the newcomer already, exceed each bound. */
typedef struct {
    uint64_t entries;
    uint64_t bytes;
    uint64_t peer_bytes;
} excess_t;

static uint64_t above(uint64_t value, uint64_t bound)
{
    return value > bound ? value - bound : 0;
}

static bool is_over(const excess_t *excess)
{
    return excess->entries > 0 || excess->bytes > 0 || excess->peer_bytes > 0;
}

/* Returns when the allocation last found no room, or 0, and notes that it does so now. */
static uint64_t note_miss(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted)
{
    uint64_t hash = gpuipc_hash_of(wanted->peer->address.token, wanted->exported->id);
    size_t at = hash % GPUIPC_MISSES_KEPT;
    uint64_t before = imports->misses[at].hash == hash ? imports->misses[at].time : 0;
    imports->misses[at].hash = hash;
    imports->misses[at].time = ++imports->clock;
    return before;
}

static gpuipc_import_t *choose_victims(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted,
                                       excess_t *excess)
{
    gpuipc_import_t *chosen = NULL;
    uint64_t asked = note_miss(imports, wanted);
    for (gpuipc_import_t *import = imports->oldest;
         import != NULL && import->last_use < asked && is_over(excess); import = import->newer) {
        block_t *block = import->block;
        bool same_peer = import->peer == wanted->peer;
        if (block == NULL || import->users > 0 ||
            (excess->entries == 0 && excess->bytes == 0 && !same_peer)) {
            continue;
        }
        uint64_t freed = ++block->victims == block->imports ? block->size : 0;
        excess->entries = above(excess->entries, 1);
        excess->bytes = above(excess->bytes, freed);
        excess->peer_bytes = above(excess->peer_bytes, same_peer ? freed : 0);
        import->next_victim = chosen;
        chosen = import;
    }
    return chosen;
}

/* Evicts nothing unless that makes room. */
static bool make_room(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted)
{
    const gpuipc_settings_t *settings = &imports->env->settings;
    excess_t excess = {.entries = above(imports->entries, settings->cache_max_entries),
                       .bytes = above(imports->bytes, settings->cache_max_bytes),
                       .peer_bytes = above(wanted->peer->mapped_bytes, wanted->aperture)};
    if (!is_over(&excess)) {
        return true;
    }
    gpuipc_import_t *victims = NULL;
    pthread_mutex_lock(&imports->table_lock);
    gpuipc_import_t *next = NULL;
    for (gpuipc_import_t *chosen = choose_victims(imports, wanted, &excess); chosen != NULL;
         chosen = next) {
        next = chosen->next_victim;
        chosen->block->victims = 0;
        if (!is_over(&excess)) {
            condemn(imports, chosen, &victims);
        }
    }
    pthread_mutex_unlock(&imports->table_lock);
    gpuipc_count(imports->env->counters, GPUIPC_COUNT_CACHE_EVICTIONS,
                 close_victims(imports, victims));
    return !is_over(&excess);
}

static bool is_namesake(const gpuipc_import_t *import, const gpuipc_wanted_t *wanted)
{
    return import->peer == wanted->peer && import->id != wanted->exported->id &&
           memcmp(import->handle, wanted->exported->handle, sizeof(import->handle)) == 0;
}

/*
 * A new allocation may get the very handle of one that was freed, and a driver that still has that
 * handle open would answer with the old memory. False if such a mapping has to stay.
 */
static bool close_namesakes(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted)
{
    gpuipc_import_t *victims = NULL;
    gpuipc_import_t *newer = NULL;
    bool clear = true;
    pthread_mutex_lock(&imports->table_lock);
    for (gpuipc_import_t *import = imports->oldest; import != NULL; import = newer) {
        newer = import->newer;
        if (is_namesake(import, wanted)) {
            clear = clear && import->users == 0;
            if (import->users == 0) {
                condemn(imports, import, &victims);
            }
        }
    }
    pthread_mutex_unlock(&imports->table_lock);
    gpuipc_count(imports->env->counters, GPUIPC_COUNT_CACHE_RELEASES,
                 close_victims(imports, victims));
    for (const gpuipc_import_t *stuck = imports->stuck; stuck != NULL; stuck = stuck->next_victim) {
        clear = clear && !is_namesake(stuck, wanted);
    }
    return clear;
}

static gpuipc_import_result_t map(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted,
                                  gpuipc_import_t *import)
{
    const gpuipc_env_t *env = imports->env;
    if (!close_namesakes(imports, wanted)) {
        gpuipc_error_set("a freed buffer with the same handle is still mapped");
        return GPUIPC_IMPORT_NO_MEMORY;
    }
    if (!wanted->is_ring && !make_room(imports, wanted)) {
        return GPUIPC_IMPORT_NO_ROOM;
    }
    gpuipc_scope_t scope;
    void *base = NULL;
    gpuipc_enter(env, wanted->context->handle, &scope);
    gpuipc_status_t status = env->device->open(wanted->exported, &base);
    gpuipc_leave(env, &scope);
    if (status == GPUIPC_NO_PEER_ACCESS) {
        return GPUIPC_IMPORT_NO_PEER_ACCESS;
    }
    if (status != GPUIPC_OK) {
        return status == GPUIPC_NO_MEMORY ? GPUIPC_IMPORT_NO_MEMORY : GPUIPC_IMPORT_REFUSED;
    }
    import->base = base;
    memcpy(import->handle, wanted->exported->handle, sizeof(import->handle));
    gpuipc_count(env->counters, GPUIPC_COUNT_CACHE_OPENS, !wanted->is_ring);
    pthread_mutex_lock(&imports->table_lock);
    gpuipc_hash_insert(&imports->table, &import->item,
                       gpuipc_hash_of(wanted->peer->address.token, import->id));
    link_newest(imports, import);
    pthread_mutex_unlock(&imports->table_lock);
    return GPUIPC_IMPORT_MAPPED;
}

static gpuipc_import_result_t add(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted,
                                  gpuipc_import_t **added)
{
    gpuipc_import_t *import = malloc(sizeof(*import));
    block_t *block = import == NULL || wanted->is_ring ? NULL : hold_block(imports, wanted);
    if (import == NULL || (block == NULL && !wanted->is_ring)) {
        free(import);
        gpuipc_error_set("out of memory");
        return GPUIPC_IMPORT_NO_MEMORY;
    }
    *import = (gpuipc_import_t){.peer = wanted->peer,
                                .id = wanted->exported->id,
                                .context = *wanted->context,
                                .block = block,
                                .users = 1};
    gpuipc_import_result_t result = map(imports, wanted, import);
    if (result == GPUIPC_IMPORT_MAPPED) {
        *added = import;
        return result;
    }
    if (block != NULL) {
        drop_block(imports, block);
    }
    free(import);
    return result;
}

gpuipc_import_result_t gpuipc_imports_get(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted,
                                          gpuipc_import_t **import)
{
    *import = use_existing(imports, wanted);
    gpuipc_count(imports->env->counters,
                 *import != NULL ? GPUIPC_COUNT_CACHE_HITS : GPUIPC_COUNT_CACHE_MISSES,
                 !wanted->is_ring);
    if (*import != NULL) {
        return GPUIPC_IMPORT_MAPPED;
    }
    pthread_mutex_lock(&imports->driver_lock);
    *import = use_existing(imports, wanted);
    gpuipc_import_result_t result =
        *import != NULL ? GPUIPC_IMPORT_MAPPED : add(imports, wanted, import);
    unlock_driver(imports);
    return result;
}

gpuipc_import_t *gpuipc_imports_find(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted)
{
    gpuipc_import_t *import = use_existing(imports, wanted);
    gpuipc_count(imports->env->counters, GPUIPC_COUNT_CACHE_HITS, import != NULL);
    return import;
}

bool gpuipc_imports_make_room(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted)
{
    pthread_mutex_lock(&imports->driver_lock);
    block_t *block = hold_block(imports, wanted);
    bool fits = block != NULL && make_room(imports, wanted);
    if (block != NULL) {
        drop_block(imports, block);
    }
    unlock_driver(imports);
    gpuipc_count(imports->env->counters, GPUIPC_COUNT_CACHE_MISSES, !fits);
    return fits;
}

void gpuipc_imports_put(gpuipc_imports_t *imports, gpuipc_import_t *import)
{
    pthread_mutex_lock(&imports->table_lock);
    bool last = --import->users == 0 && import->doomed;
    uint64_t token = import->peer->address.token;
    if (imports->env->settings.close_early && import->block != NULL && !import->reused &&
        gpuipc_free_predictor_note_use(&imports->predictor, token, import->id, gpuipc_now())) {
        imports->spent_token = token;
        imports->spent_id = import->id;
        atomic_store(&imports->spent_context, import->context.handle);
    }
    pthread_mutex_unlock(&imports->table_lock);
    if (last) {
        import->next_victim = NULL;
        pthread_mutex_lock(&imports->driver_lock);
        gpuipc_count(imports->env->counters, GPUIPC_COUNT_CACHE_RELEASES,
                     close_victims(imports, import));
        unlock_driver(imports);
    }
}

static bool is_in_context(const gpuipc_device_t *device, const void *address, const void *context)
{
    gpuipc_buffer_t buffer;
    return device->query(address, &buffer) == GPUIPC_OK && buffer.kind == GPUIPC_MEMORY_PLAIN &&
           buffer.context == context;
}

void gpuipc_imports_close_early(gpuipc_imports_t *imports, const void *address)
{
    const void *context = atomic_load_explicit(&imports->spent_context, memory_order_relaxed);
    if (context == NULL || !is_in_context(imports->env->device, address, context) ||
        pthread_mutex_trylock(&imports->driver_lock) != 0) {
        return;
    }
    gpuipc_import_t *victims = NULL;
    pthread_mutex_lock(&imports->table_lock);
    gpuipc_import_t *import = find(imports, imports->spent_token, imports->spent_id, NULL);
    if (import != NULL && !import->reused && import->context.handle == context) {
        condemn(imports, import, &victims);
    }
    atomic_store(&imports->spent_context, NULL);
    pthread_mutex_unlock(&imports->table_lock);
    gpuipc_count(imports->env->counters, GPUIPC_COUNT_CACHE_EARLY_CLOSES,
                 close_victims(imports, victims));
    unlock_driver(imports);
}

static bool is_owned_by(const gpuipc_import_t *import, const void *token)
{
    return import->peer->address.token == *(const uint64_t *) token;
}

void gpuipc_imports_release(gpuipc_imports_t *imports, uint64_t token, uint64_t id)
{
    uint64_t now = gpuipc_now();
    pthread_mutex_lock(&imports->table_lock);
    gpuipc_free_predictor_note_free(&imports->predictor, token, id, now);
    pthread_mutex_unlock(&imports->table_lock);
    /* The owner is waiting, and waking from a sleep on the lock would add to that. */
    while (pthread_mutex_trylock(&imports->driver_lock) != 0) {
        if (gpuipc_now() - now > GPUIPC_MILLISECOND) {
            pthread_mutex_lock(&imports->driver_lock);
            break;
        }
        sched_yield();
    }
    gpuipc_import_t *victims = NULL;
    gpuipc_import_t *import = NULL;
    pthread_mutex_lock(&imports->table_lock);
    if (id == GPUIPC_EVERY_ID) {
        condemn_selected(imports, is_owned_by, &token, &victims);
    } else {
        while ((import = find(imports, token, id, NULL)) != NULL) {
            condemn(imports, import, &victims);
        }
    }
    pthread_mutex_unlock(&imports->table_lock);
    gpuipc_count(imports->env->counters, GPUIPC_COUNT_CACHE_RELEASES,
                 close_victims(imports, victims));
    unlock_driver(imports);
}

static void close_selected(gpuipc_imports_t *imports, selector_t *selects, const void *argument)
{
    gpuipc_import_t *victims = NULL;
    pthread_mutex_lock(&imports->driver_lock);
    pthread_mutex_lock(&imports->table_lock);
    condemn_selected(imports, selects, argument, &victims);
    pthread_mutex_unlock(&imports->table_lock);
    (void) close_victims(imports, victims);
    unlock_driver(imports);
}

static bool is_idle(const gpuipc_import_t *import, const void *peer)
{
    return import->users == 0 && (peer == NULL || import->peer == peer);
}

static bool is_dead(const gpuipc_import_t *import, const void *device)
{
    return !gpuipc_context_is_alive(device, &import->context);
}

void gpuipc_imports_close_idle(gpuipc_imports_t *imports, const gpuipc_peer_t *peer)
{
    close_selected(imports, is_idle, peer);
}

void gpuipc_imports_forget_dead(gpuipc_imports_t *imports)
{
    close_selected(imports, is_dead, imports->env->device);
}
