/*
 * Owners allocate, send and free in any order, and after each step the importer's mappings are
 * held against a model. The model is a flat list of what the driver has open. It chooses no
 * victims: it says which choices are allowed.
 *
 * Usage: cache_model [FIRST_SEED [SEEDS]]
 */
#include "job.h"
#include "../support/random.h"

#include <inttypes.h>

enum {
    OWNERS = 3,
    ADDRESSES = 8,
    CONTEXTS = 2,
    MOST_TRANSFERS = 4,
    MOST_MAPPINGS = 256,
    STEPS = 1500,
    /* Sizes are in blocks' worth; small allocations share the first few blocks of an owner. */
    SHARED_BLOCKS = 2,
    LARGEST = 6,
    /* Address 0 of each owner holds its ring. */
    RING = 0
};

#define UNIT (2 * GPUIPC_MIB)
#define AMPLE (1000 * UNIT)

typedef struct {
    uint64_t entries;
    uint64_t bytes;
} bounds_t;

static const bounds_t all_bounds[] = {
    {0, AMPLE},      {100, 0},           {1, AMPLE},     {5, AMPLE},   {100, UNIT},
    {100, 9 * UNIT}, {6, 11 * UNIT + 1}, {7, 12 * UNIT}, {100, AMPLE},
};

/* One address of an owner. */
typedef struct {
    fake_allocation_t memory;
    gpuipc_buffer_t buffer;
    /* The id last exported from here, until the importer is told of its free. */
    uint64_t exported_id;
    uint64_t found_full_at;
} place_t;

/* An owner needs no segment of its own to export and to ask for a release. */
typedef struct {
    gpuipc_node_t node;
    gpuipc_exports_t exports;
    gpuipc_peer_t as_peer;
    place_t places[ADDRESSES];
} owner_t;

typedef struct {
    /* NULL for an unused entry. */
    fake_mapping_t *mapping;
    unsigned owner;
    unsigned context;
    uint64_t id;
    uint64_t block_id;
    uint64_t block_size;
    bool is_ring;
    uint64_t last_use;
    unsigned users;
    bool freed;
    /* By the driver, during this step. */
    bool closed;
} entry_t;

typedef struct {
    gpuipc_import_t *import;
    entry_t *entry;
} transfer_t;

static struct {
    uint64_t random;
    uint64_t now;
    bounds_t bounds;
    owner_t owners[OWNERS];
    fake_allocation_t probes[CONTEXTS];
    gpuipc_context_t contexts[CONTEXTS];
    entry_t entries[MOST_MAPPINGS];
    /* One past the last entry that was ever used. */
    entry_t *end;
    entry_t newcomer;
    transfer_t transfers[MOST_TRANSFERS];
    uint64_t last_found_full_at;
    uint64_t hits, opens, evictions;
} world;

/* Over all runs. */
static struct {
    uint64_t evicting, forgotten, refused, freed_in_use, noticed_late;
} seen;

/* The next entry in use; `after` is NULL for the first. */
static entry_t *next(entry_t *after)
{
    entry_t *entry = after != NULL ? after + 1 : world.entries;
    while (entry < world.end && entry->mapping == NULL) {
        entry++;
    }
    return entry < world.end ? entry : NULL;
}

static size_t pick(size_t limit)
{
    return random_below(&world.random, limit);
}

/* What a set of mappings takes up. */
static bounds_t measure(const entry_t *const *set, size_t count)
{
    bounds_t used = {.entries = count};
    for (size_t i = 0; i < count; i++) {
        bool counted = false;
        for (size_t j = 0; j < i; j++) {
            counted |= set[j]->owner == set[i]->owner && set[j]->block_id == set[i]->block_id;
        }
        used.bytes += counted ? 0 : set[i]->block_size;
    }
    return used;
}

typedef bool filter_t(const entry_t *entry, uint64_t time);

static bounds_t usage(filter_t *left_out, uint64_t time, bool with_newcomer)
{
    const entry_t *set[MOST_MAPPINGS + 1] = {&world.newcomer};
    size_t count = with_newcomer;
    for (entry_t *entry = next(NULL); entry != NULL; entry = next(entry)) {
        if (!entry->is_ring && !left_out(entry, time)) {
            set[count++] = entry;
        }
    }
    return measure(set, count);
}

static bool newcomer_fits_without(filter_t *left_out, uint64_t time)
{
    bounds_t used = usage(left_out, time, true);
    return world.newcomer.is_ring ||
           (used.entries <= world.bounds.entries && used.bytes <= world.bounds.bytes);
}

static bool closed_before(const entry_t *entry, uint64_t time)
{
    return entry->closed && entry->last_use < time;
}

static bool idle_since(const entry_t *entry, uint64_t time)
{
    return !entry->is_ring && entry->users == 0 && entry->last_use < time;
}

/* The bounds hold at the very moment of an open, not just afterwards. */
static void on_open(fake_mapping_t *mapping)
{
    CHECK(world.newcomer.mapping == NULL);
    CHECK(newcomer_fits_without(closed_before, UINT64_MAX));
    world.newcomer.mapping = mapping;
}

static void on_close(fake_mapping_t *mapping)
{
    for (entry_t *entry = next(NULL); entry != NULL; entry = next(entry)) {
        if (entry->mapping == mapping && !entry->closed) {
            CHECK_EQUAL(entry->users, 0);
            entry->closed = true;
            return;
        }
    }
    FAIL("a mapping that is not open is closed");
}

static entry_t *add_entry(void)
{
    entry_t *entry = world.entries;
    while (entry < world.end && entry->mapping != NULL) {
        entry++;
    }
    CHECK(entry < world.entries + MOST_MAPPINGS);
    world.end += entry == world.end;
    *entry = world.newcomer;
    world.opens += !entry->is_ring;
    return entry;
}

/* Just what was freed and is idle has gone, and the counters tell the truth. */
static void check_step(void)
{
    size_t open = 0;
    for (entry_t *entry = next(NULL); entry != NULL; entry = next(entry)) {
        CHECK(entry->closed == (entry->freed && entry->users == 0));
        entry->mapping = entry->closed ? NULL : entry->mapping;
        open += !entry->closed;
    }
    CHECK_EQUAL(fake_mappings(), open);
    bounds_t used = usage(closed_before, 0, false);
    CHECK_EQUAL(COUNTER(CACHE_ENTRIES), used.entries);
    CHECK_EQUAL(COUNTER(CACHE_BYTES), used.bytes);
    CHECK_BETWEEN(COUNTER(CACHE_PEAK_ENTRIES), used.entries, world.bounds.entries);
    CHECK_BETWEEN(COUNTER(CACHE_PEAK_BYTES), used.bytes, world.bounds.bytes);
    CHECK_EQUAL(COUNTER(CACHE_HITS), world.hits);
    CHECK_EQUAL(COUNTER(CACHE_OPENS), world.opens);
    CHECK_EQUAL(COUNTER(CACHE_EVICTIONS), world.evictions);
}

/* The owner's side of a free, however it was learned of. */
static void tell_importer(owner_t *owner, gpuipc_exported_t *records)
{
    const gpuipc_releaser_t asker = {.node = &owner->node,
                                     .in_segments = job.cache.releaser.in_segments,
                                     .in_peers = job.cache.releaser.in_peers};
    gpuipc_release_ask(&asker, records);
    CHECK(gpuipc_release_wait(&asker, records, gpuipc_now() + 20000 * GPUIPC_MILLISECOND));
    gpuipc_exported_free(records);
}

static void expect_released(const owner_t *owner, place_t *place)
{
    for (entry_t *entry = next(NULL); entry != NULL; entry = next(entry)) {
        if (&world.owners[entry->owner] == owner && entry->id == place->exported_id) {
            entry->freed = true;
            seen.freed_in_use += entry->users > 0;
        }
    }
    place->exported_id = 0;
}

static bool was_freed_unseen(const place_t *place)
{
    return place->exported_id != 0 && place->exported_id != place->memory.id;
}

static void allocate(owner_t *owner, place_t *place)
{
    unsigned index = (unsigned) (owner - world.owners);
    place->buffer = pick(2) == 0 ? fake_allocate(&place->memory, index, pick(SHARED_BLOCKS), UNIT)
                                 : fake_allocate(&place->memory, index, SHARED_BLOCKS + world.now,
                                                 (1 + pick(LARGEST)) * UNIT);
    place->found_full_at = 0;
}

static void free_hooked(owner_t *owner, place_t *place)
{
    expect_released(owner, place);
    tell_importer(owner, gpuipc_exports_take(&owner->exports, (uintptr_t) &place->memory));
    fake_free_unseen(&place->memory);
}

static void sweep(owner_t *owner)
{
    for (place_t *place = owner->places; place < owner->places + ADDRESSES; place++) {
        if (was_freed_unseen(place)) {
            expect_released(owner, place);
        }
    }
    tell_importer(owner, gpuipc_exports_take_gone(&owner->exports));
}

static gpuipc_export_t offer(owner_t *owner, place_t *place, bool is_ring)
{
    gpuipc_export_t exported;
    gpuipc_exported_t *stale = NULL;
    if (was_freed_unseen(place)) {
        expect_released(owner, place);
        seen.noticed_late++;
    }
    CHECK(gpuipc_exports_offer(&owner->exports, &place->buffer, is_ring, job.peers[0], &exported,
                               &stale));
    CHECK_EQUAL(exported.id, place->buffer.id);
    place->exported_id = exported.id;
    tell_importer(owner, stale);
    check_step();
    return exported;
}

/* Victims are idle since `asked`, the oldest go first, and no fewer of them would do. */
static void check_victims(uint64_t asked)
{
    uint64_t newest = 0;
    for (entry_t *victim = next(NULL); victim != NULL; victim = next(victim)) {
        if (!victim->closed) {
            continue;
        }
        CHECK(idle_since(victim, asked));
        newest = gpuipc_max(newest, victim->last_use);
        for (entry_t *spared = next(NULL); spared != NULL; spared = next(spared)) {
            CHECK(spared->closed || !idle_since(spared, victim->last_use));
        }
    }
    CHECK(newcomer_fits_without(closed_before, UINT64_MAX));
    CHECK(!newcomer_fits_without(closed_before, newest));
    for (entry_t *victim = next(NULL); victim != NULL; victim = next(victim)) {
        if (victim->closed) {
            victim->mapping = NULL;
            world.evictions++;
        }
    }
    seen.evicting++;
}

/* The newcomer did not fit as things stood. */
static void check_full(place_t *place, gpuipc_import_result_t result)
{
    if (result != GPUIPC_IMPORT_NO_ROOM) {
        check_victims(place->found_full_at);
    } else if (newcomer_fits_without(idle_since, place->found_full_at)) {
        /* The memory of misses is finite, so another allocation's may displace this one's. */
        CHECK(world.last_found_full_at != place->found_full_at);
        seen.forgotten++;
    } else {
        seen.refused++;
    }
    place->found_full_at = world.now;
    world.last_found_full_at = world.now;
}

static entry_t *find_newcomer(void)
{
    for (entry_t *entry = next(NULL); entry != NULL; entry = next(entry)) {
        if (entry->owner == world.newcomer.owner && entry->id == world.newcomer.id &&
            entry->context == world.newcomer.context) {
            return entry;
        }
    }
    return NULL;
}

/* Returns the new entry, or NULL if the cache rightly made none. */
static entry_t *check_miss(place_t *place, gpuipc_import_result_t result)
{
    static const gpuipc_import_result_t after_open[] = {[GPUIPC_OK] = GPUIPC_IMPORT_MAPPED,
                                                        [GPUIPC_NO_MEMORY] =
                                                            GPUIPC_IMPORT_NO_MEMORY,
                                                        [GPUIPC_FAILED] = GPUIPC_IMPORT_REFUSED};
    bool full = !newcomer_fits_without(closed_before, 0);
    if (full) {
        check_full(place, result);
    }
    if (!full || result != GPUIPC_IMPORT_NO_ROOM) {
        CHECK_EQUAL(result, after_open[fake_controls.open_status]);
    }
    CHECK((world.newcomer.mapping != NULL) == (result == GPUIPC_IMPORT_MAPPED));
    return result == GPUIPC_IMPORT_MAPPED ? add_entry() : NULL;
}

static void finish_transfer(transfer_t *transfer)
{
    if (transfer->entry != NULL) {
        transfer->entry->users--;
        gpuipc_imports_put(&job.cache.imports, transfer->import);
        transfer->entry = NULL;
        check_step();
    }
}

static void start_transfer(transfer_t *transfer, owner_t *owner, place_t *place)
{
    static const gpuipc_status_t opens[20] = {GPUIPC_NO_MEMORY, GPUIPC_FAILED};
    bool is_ring = place == &owner->places[RING];
    gpuipc_export_t exported = offer(owner, place, is_ring);
    world.newcomer = (entry_t){.owner = place->memory.owner,
                               .context = pick(8) == 0,
                               .id = place->buffer.id,
                               .block_id = place->memory.block_id,
                               .block_size = place->memory.block_size,
                               .is_ring = is_ring};
    gpuipc_wanted_t wanted = {.peer = &owner->as_peer,
                              .exported = &exported,
                              .context = &world.contexts[world.newcomer.context],
                              .is_ring = is_ring};
    fake_controls.open_status = opens[pick(COUNT_OF(opens))];
    entry_t *entry = find_newcomer();
    gpuipc_import_result_t result = gpuipc_cache_import(&job.cache, &wanted, &transfer->import);
    if (entry != NULL) {
        CHECK_EQUAL(result, GPUIPC_IMPORT_MAPPED);
        world.hits += !is_ring;
    } else if ((entry = check_miss(place, result)) == NULL) {
        return;
    }
    CHECK((void *) transfer->import->base == entry->mapping);
    CHECK_EQUAL(entry->mapping->name, fake_name(place->memory.owner, place->buffer.id));
    entry->users++;
    entry->last_use = world.now;
    transfer->entry = entry;
}

/* The driver takes a context's mappings with it, so closing one of them fails the test. */
static void reset_context(unsigned context)
{
    for (int i = 0; i < MOST_TRANSFERS; i++) {
        finish_transfer(&world.transfers[i]);
    }
    for (entry_t *entry = next(NULL); entry != NULL; entry = next(entry)) {
        if (entry->context == context) {
            entry->mapping->name = 0;
            entry->mapping = NULL;
        }
    }
    fake_free_unseen(&world.probes[context]);
    world.contexts[context] = fake_context(&world.probes[context]);
    gpuipc_imports_forget_dead(&job.cache.imports);
}

static void disconnect(owner_t *owner)
{
    for (entry_t *entry = next(NULL); entry != NULL; entry = next(entry)) {
        entry->freed |= &world.owners[entry->owner] == owner && entry->users == 0;
    }
    gpuipc_imports_close_idle(&job.cache.imports, &owner->as_peer);
}

static void take_step(void)
{
    owner_t *owner = &world.owners[pick(OWNERS)];
    place_t *place = &owner->places[pick(ADDRESSES)];
    transfer_t *transfer = &world.transfers[pick(MOST_TRANSFERS)];
    size_t choice = pick(200);
    if (place->memory.id == 0) {
        allocate(owner, place);
    } else if (choice < 120) {
        finish_transfer(transfer);
        start_transfer(transfer, owner, place);
    } else if (choice < 175) {
        finish_transfer(transfer);
    } else if (choice < 187) {
        free_hooked(owner, place);
    } else if (choice < 195) {
        fake_free_unseen(&place->memory);
    } else if (choice < 198) {
        sweep(owner);
    } else if (choice < 199) {
        disconnect(owner);
    } else {
        reset_context((unsigned) pick(CONTEXTS));
    }
    check_step();
}

static void start_world(uint64_t seed)
{
    memset(&world, 0, sizeof(world));
    world.random = seed;
    world.bounds = all_bounds[seed % COUNT_OF(all_bounds)];
    world.end = world.entries;
    for (unsigned i = 0; i < CONTEXTS; i++) {
        world.contexts[i] = fake_context(&world.probes[i]);
    }
    for (unsigned i = 0; i < OWNERS; i++) {
        world.owners[i].node.segment = job.node.segment;
        world.owners[i].node.address.token = i + 1;
        world.owners[i].as_peer.address.token = i + 1;
        CHECK(gpuipc_exports_init(&world.owners[i].exports, &job.env));
    }
    gpuipc_cache_destroy(&job.cache);
    memset(&job.cache, 0, sizeof(job.cache));
    memset(&job.counters, 0, sizeof(job.counters));
    job.env.settings.cache_max_entries = world.bounds.entries;
    job.env.settings.cache_max_bytes = world.bounds.bytes;
    /* The new cache takes the room of the old. */
    job.node.reserved_in_peers = 0;
    job.node.reserved_in_segments = 0;
    CHECK(gpuipc_cache_init(&job.cache, &job.env, &job.node));
}

static void free_everything(void)
{
    for (owner_t *owner = world.owners; owner < world.owners + OWNERS; owner++) {
        for (place_t *place = owner->places; place < owner->places + ADDRESSES; place++) {
            place->memory.id = 0;
        }
        sweep(owner);
        check_step();
        gpuipc_exports_destroy(&owner->exports);
    }
    for (int i = 0; i < MOST_TRANSFERS; i++) {
        finish_transfer(&world.transfers[i]);
    }
    CHECK_EQUAL(fake_mappings(), 0);
}

int main(int argc, char **argv)
{
    uint64_t first_seed = 0;
    uint64_t seeds = 3 * COUNT_OF(all_bounds);
    test_start();
    CHECK(argc < 2 || gpuipc_parse_count(argv[1], &first_seed));
    CHECK(argc < 3 || gpuipc_parse_count(argv[2], &seeds));
    fake_start(MOST_MAPPINGS);
    fake_controls = (fake_controls_t){.on_open = on_open, .on_close = on_close};
    gpuipc_settings_t settings = job_settings();
    settings.free_hooks = false;
    job_start(1, settings);
    job.env.report.verbosity = GPUIPC_LOG_ALWAYS;

    for (uint64_t seed = first_seed; seed < first_seed + seeds; seed++) {
        start_world(seed);
        for (world.now = 1; world.now <= STEPS; world.now++) {
            test_step("seed %" PRIu64 ", step %" PRIu64, seed, world.now);
            take_step();
        }
        free_everything();
    }

    if (seeds >= COUNT_OF(all_bounds)) {
        test_step("the runs met each hard case");
        CHECK(seen.evicting > 0 && seen.refused > 0);
        CHECK(seen.freed_in_use > 0 && seen.noticed_late > 0);
        CHECK_AT_MOST(seen.forgotten, seen.evicting / 50);
    }
    return job_finish();
}
