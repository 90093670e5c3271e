#include "cache/imports.h"

#include "util/thread.h"

/* The static functions are called with the table's lock held, unless they say otherwise. */

bool gpuipc_imports_init(gpuipc_imports_t *imports, const gpuipc_env_t *env)
{
    imports->env = env;
    return gpuipc_import_table_init(&imports->table, env);
}

void gpuipc_imports_destroy(gpuipc_imports_t *imports)
{
    gpuipc_imports_close_idle(imports, NULL);
    gpuipc_import_table_destroy(&imports->table);
}

static uint64_t owner_of(const gpuipc_wanted_t *wanted)
{
    return wanted->peer->address.token;
}

static bool within_bounds(const gpuipc_imports_t *imports, gpuipc_tally_t tally)
{
    const gpuipc_settings_t *settings = &imports->env->settings;
    const gpuipc_import_totals_t *totals = &imports->table.totals;
    return totals->entries[tally] <= settings->cache_max_entries &&
           totals->bytes[tally] <= settings->cache_max_bytes;
}

/* Returns when the allocation last found no room, or 0, and notes that it does so now. */
static uint64_t note_miss(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted)
{
    uint64_t hash = gpuipc_hash_of(owner_of(wanted), wanted->exported->id);
    size_t at = hash % GPUIPC_MISSES_KEPT;
    uint64_t before = imports->misses[at].hash == hash ? imports->misses[at].time : 0;
    imports->misses[at].hash = hash;
    imports->misses[at].time = ++imports->table.clock;
    return before;
}

/* Takes idle mappings out of the planned tally until that is within bounds, or none is left. */
static gpuipc_import_t *choose_victims(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted)
{
    gpuipc_import_t *chosen = NULL;
    uint64_t asked = note_miss(imports, wanted);
    for (gpuipc_list_item_t *item = imports->table.usable.first; item != NULL; item = item->next) {
        gpuipc_import_t *import = gpuipc_import_in_list(item);
        if (import->since >= asked || within_bounds(imports, GPUIPC_TALLY_PLANNED)) {
            break;
        }
        if (import->driver_block != NULL && import->users == 0) {
            gpuipc_import_totals_remove(&imports->table.totals, GPUIPC_TALLY_PLANNED,
                                        import->driver_block);
            import->next_victim = chosen;
            chosen = import;
        }
    }
    return chosen;
}

/*
 * Brings the planned tally within bounds, and evicts nothing unless that succeeds. The tally counts
 * the newcomer, so no other thread can take the room while the victims close.
 */
static bool make_room(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted)
{
    if (within_bounds(imports, GPUIPC_TALLY_PLANNED)) {
        return true;
    }
    if (wanted->evicts_nothing) {
        return false;
    }
    gpuipc_import_table_t *table = &imports->table;
    gpuipc_import_t *chosen = choose_victims(imports, wanted);
    bool fits = within_bounds(imports, GPUIPC_TALLY_PLANNED);
    gpuipc_import_t *victims = NULL;
    while (chosen != NULL) {
        gpuipc_import_t *import = chosen;
        chosen = import->next_victim;
        gpuipc_import_totals_add(&table->totals, GPUIPC_TALLY_PLANNED, import->driver_block);
        if (fits) {
            gpuipc_import_table_condemn(table, import, &victims);
        }
    }
    gpuipc_import_table_close(table, victims, GPUIPC_COUNT_CACHE_EVICTIONS);
    return fits;
}

/* Waits until other threads' closes have given the room that was planned. */
static bool wait_for_room(gpuipc_imports_t *imports, gpuipc_driver_block_t *driver_block)
{
    gpuipc_import_table_t *table = &imports->table;
    for (;;) {
        gpuipc_import_totals_add(&table->totals, GPUIPC_TALLY_ACTUAL, driver_block);
        bool fits = within_bounds(imports, GPUIPC_TALLY_ACTUAL);
        gpuipc_import_totals_remove(&table->totals, GPUIPC_TALLY_ACTUAL, driver_block);
        if (fits || table->closing == 0) {
            return fits;
        }
        gpuipc_import_table_wait(table);
    }
}

static gpuipc_import_result_t map(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted,
                                  gpuipc_import_t **mapped)
{
    gpuipc_import_table_t *table = &imports->table;
    gpuipc_import_t *import = gpuipc_import_table_add(table, owner_of(wanted), wanted->exported,
                                                      wanted->context, wanted->is_ring);
    if (import == NULL) {
        gpuipc_error_set("out of memory");
        return GPUIPC_IMPORT_NO_MEMORY;
    }
    if (!wanted->is_ring &&
        !(make_room(imports, wanted) && wait_for_room(imports, import->driver_block))) {
        gpuipc_import_table_discard(table, import);
        return GPUIPC_IMPORT_NO_ROOM;
    }
    switch (gpuipc_import_table_open(table, import, wanted->exported)) {
    case GPUIPC_OK:
        *mapped = import;
        return GPUIPC_IMPORT_MAPPED;
    case GPUIPC_NO_PEER_ACCESS:
        return GPUIPC_IMPORT_NO_PEER_ACCESS;
    case GPUIPC_NO_MEMORY:
        return GPUIPC_IMPORT_NO_MEMORY;
    default:
        return GPUIPC_IMPORT_REFUSED;
    }
}

static gpuipc_import_t *use_existing(gpuipc_import_table_t *table, const gpuipc_wanted_t *wanted)
{
    gpuipc_import_t *import = NULL;
    while ((import = gpuipc_import_table_find(table, owner_of(wanted), wanted->exported->id,
                                              import)) != NULL) {
        if (import->context.id == wanted->context->id && !gpuipc_import_is_changing(import)) {
            gpuipc_import_table_use(table, import);
            break;
        }
    }
    return import;
}

/*
 * A mapping that has to change before the allocation can be opened, or NULL. That is one of the
 * same allocation that is opening or closing, or a namesake: a new allocation may get the very
 * handle of one that was freed, and a driver that still has that handle open would answer with the
 * old memory.
 */
static gpuipc_import_t *find_obstacle(const gpuipc_import_table_t *table,
                                      const gpuipc_wanted_t *wanted)
{
    gpuipc_import_t *import = NULL;
    while ((import = gpuipc_import_table_find(table, owner_of(wanted), wanted->exported->id,
                                              import)) != NULL) {
        if (gpuipc_import_is_changing(import)) {
            return import;
        }
    }
    return gpuipc_import_table_find_namesake(table, owner_of(wanted), wanted->exported);
}

static void close_one(gpuipc_import_table_t *table, gpuipc_import_t *import,
                      gpuipc_counter_t counter)
{
    gpuipc_import_t *victims = NULL;
    gpuipc_import_table_condemn(table, import, &victims);
    gpuipc_import_table_close(table, victims, counter);
}

/* Each wait and each close gives up the lock, so the table is then looked at afresh. */
static gpuipc_import_result_t serve_miss(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted,
                                         gpuipc_import_t **import)
{
    gpuipc_import_table_t *table = &imports->table;
    while (*import == NULL) {
        gpuipc_import_t *obstacle = find_obstacle(table, wanted);
        if (obstacle == NULL) {
            return map(imports, wanted, import);
        }
        if (gpuipc_import_is_changing(obstacle)) {
            gpuipc_import_table_wait(table);
        } else if (obstacle->state == GPUIPC_MAPPING_OPEN && obstacle->users == 0) {
            close_one(table, obstacle, GPUIPC_COUNT_CACHE_RELEASES);
        } else {
            gpuipc_error_set("a freed buffer with the same handle is still mapped");
            return GPUIPC_IMPORT_NO_MEMORY;
        }
        *import = use_existing(table, wanted);
    }
    return GPUIPC_IMPORT_MAPPED;
}

gpuipc_import_result_t gpuipc_imports_get(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted,
                                          gpuipc_import_t **import)
{
    gpuipc_lock(&imports->table.lock);
    *import = use_existing(&imports->table, wanted);
    bool hit = *import != NULL;
    gpuipc_count(imports->env->counters, hit ? GPUIPC_COUNT_CACHE_HITS : GPUIPC_COUNT_CACHE_MISSES,
                 !wanted->is_ring);
    gpuipc_import_result_t result =
        hit ? GPUIPC_IMPORT_MAPPED : serve_miss(imports, wanted, import);
    gpuipc_unlock(&imports->table.lock);
    return result;
}

gpuipc_import_t *gpuipc_imports_find(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted)
{
    gpuipc_lock(&imports->table.lock);
    gpuipc_import_t *import = use_existing(&imports->table, wanted);
    gpuipc_unlock(&imports->table.lock);
    gpuipc_count(imports->env->counters, GPUIPC_COUNT_CACHE_HITS, import != NULL);
    return import;
}

bool gpuipc_imports_make_room(gpuipc_imports_t *imports, const gpuipc_wanted_t *wanted)
{
    gpuipc_import_totals_t *totals = &imports->table.totals;
    bool fits = false;
    gpuipc_lock(&imports->table.lock);
    gpuipc_driver_block_t *driver_block =
        gpuipc_driver_block_get(totals, owner_of(wanted), wanted->exported);
    if (driver_block != NULL) {
        gpuipc_import_totals_add(totals, GPUIPC_TALLY_PLANNED, driver_block);
        fits = make_room(imports, wanted);
        gpuipc_import_totals_remove(totals, GPUIPC_TALLY_PLANNED, driver_block);
        gpuipc_driver_block_put(totals, driver_block);
    }
    gpuipc_unlock(&imports->table.lock);
    gpuipc_count(imports->env->counters, GPUIPC_COUNT_CACHE_MISSES, !fits);
    return fits;
}

void gpuipc_imports_put(gpuipc_imports_t *imports, gpuipc_import_t *import)
{
    gpuipc_lock(&imports->table.lock);
    if (imports->env->settings.close_early && import->driver_block != NULL && !import->reused &&
        gpuipc_free_predictor_note_use(&imports->predictor, import->token, import->id,
                                       gpuipc_now())) {
        imports->spent_token = import->token;
        imports->spent_id = import->id;
        atomic_store(&imports->spent_context, import->context.handle);
    }
    if (--import->users == 0 && import->state == GPUIPC_MAPPING_DOOMED) {
        close_one(&imports->table, import, GPUIPC_COUNT_CACHE_RELEASES);
    }
    gpuipc_unlock(&imports->table.lock);
}

bool gpuipc_imports_are_closing(gpuipc_imports_t *imports)
{
    gpuipc_lock(&imports->table.lock);
    bool closing = imports->table.closing > 0 || imports->table.pauses > 0;
    gpuipc_unlock(&imports->table.lock);
    return closing;
}

/* Called without the lock. */
static bool is_in_context(const gpuipc_device_t *device, const void *address, const void *context)
{
    gpuipc_buffer_t buffer;
    return device->query(address, &buffer) == GPUIPC_OK && buffer.kind == GPUIPC_MEMORY_PLAIN &&
           buffer.context == context;
}

void gpuipc_imports_close_early(gpuipc_imports_t *imports, const void *address)
{
    const void *context = atomic_load_explicit(&imports->spent_context, memory_order_relaxed);
    if (context == NULL || !is_in_context(imports->env->device, address, context)) {
        return;
    }
    gpuipc_import_table_t *table = &imports->table;
    gpuipc_lock(&table->lock);
    atomic_store(&imports->spent_context, NULL);
    gpuipc_import_t *import =
        gpuipc_import_table_find(table, imports->spent_token, imports->spent_id, NULL);
    if (import != NULL && import->state == GPUIPC_MAPPING_OPEN && !import->reused &&
        import->context.handle == context && table->pauses == 0) {
        close_one(table, import, GPUIPC_COUNT_CACHE_EARLY_CLOSES);
    }
    gpuipc_unlock(&table->lock);
}

/* Some of the mappings. No process has the token 0, so that stands for all owners. */
typedef struct {
    uint64_t token;
    uint64_t id;
    bool only_idle;
} selection_t;

static bool is_selected(const gpuipc_import_t *import, const selection_t *selection)
{
    return (selection->token == 0 || import->token == selection->token) &&
           (selection->id == GPUIPC_EVERY_ID || import->id == selection->id) &&
           (!selection->only_idle || import->users == 0);
}

/* Waits for the selected opens and closes that are decided on now, and for no later ones. */
static void wait_for_selected(gpuipc_import_table_t *table, const selection_t *selection)
{
    uint64_t now = table->clock;
    const gpuipc_list_item_t *item = table->changing.first;
    while (item != NULL && gpuipc_import_in_list(item)->since <= now) {
        if (is_selected(gpuipc_import_in_list(item), selection)) {
            gpuipc_import_table_wait(table);
            item = table->changing.first;
        } else {
            item = item->next;
        }
    }
}

static gpuipc_import_t *condemn_selected(gpuipc_import_table_t *table, const selection_t *selection)
{
    gpuipc_import_t *victims = NULL;
    if (selection->id != GPUIPC_EVERY_ID) {
        gpuipc_import_t *import = NULL;
        while ((import = gpuipc_import_table_find(table, selection->token, selection->id,
                                                  import)) != NULL) {
            if (import->state == GPUIPC_MAPPING_OPEN) {
                gpuipc_import_table_condemn(table, import, &victims);
            }
        }
        return victims;
    }
    gpuipc_list_item_t *next = NULL;
    for (gpuipc_list_item_t *item = table->usable.first; item != NULL; item = next) {
        next = item->next;
        if (is_selected(gpuipc_import_in_list(item), selection)) {
            gpuipc_import_table_condemn(table, gpuipc_import_in_list(item), &victims);
        }
    }
    return victims;
}

/* Afterwards each selected mapping is gone, stuck or doomed, whichever thread had it in hand. */
static void close_selected(gpuipc_import_table_t *table, const selection_t *selection,
                           gpuipc_counter_t counter)
{
    wait_for_selected(table, selection);
    gpuipc_import_table_close(table, condemn_selected(table, selection), counter);
    wait_for_selected(table, selection);
}

void gpuipc_imports_release(gpuipc_imports_t *imports, uint64_t token, uint64_t id)
{
    const selection_t freed = {.token = token, .id = id};
    uint64_t now = gpuipc_now();
    gpuipc_lock(&imports->table.lock);
    gpuipc_free_predictor_note_free(&imports->predictor, token, id, now);
    close_selected(&imports->table, &freed, GPUIPC_COUNT_CACHE_RELEASES);
    gpuipc_unlock(&imports->table.lock);
}

void gpuipc_imports_close_idle(gpuipc_imports_t *imports, const gpuipc_peer_t *peer)
{
    const selection_t idle = {
        .token = peer != NULL ? peer->address.token : 0, .id = GPUIPC_EVERY_ID, .only_idle = true};
    gpuipc_lock(&imports->table.lock);
    close_selected(&imports->table, &idle, GPUIPC_UNCOUNTED);
    gpuipc_unlock(&imports->table.lock);
}

void gpuipc_imports_forget_dead(gpuipc_imports_t *imports)
{
    gpuipc_import_table_t *table = &imports->table;
    /* Most mappings share a context, so the driver is asked only when that differs from the last.
     */
    uint64_t context_id = 0;
    bool alive = false;
    gpuipc_lock(&table->lock);
    gpuipc_list_item_t *next = NULL;
    for (gpuipc_list_item_t *item = table->usable.first; item != NULL; item = next) {
        gpuipc_import_t *import = gpuipc_import_in_list(item);
        next = item->next;
        if (import->context.id != context_id) {
            context_id = import->context.id;
            alive = gpuipc_context_is_alive(imports->env->device, &import->context);
        }
        if (!alive) {
            gpuipc_import_table_forget(table, import);
        }
    }
    gpuipc_unlock(&table->lock);
}

void gpuipc_imports_pause(gpuipc_imports_t *imports)
{
    gpuipc_lock(&imports->table.lock);
    gpuipc_import_table_pause(&imports->table);
    gpuipc_unlock(&imports->table.lock);
}

void gpuipc_imports_resume(gpuipc_imports_t *imports)
{
    gpuipc_lock(&imports->table.lock);
    gpuipc_import_table_resume(&imports->table);
    gpuipc_unlock(&imports->table.lock);
}
