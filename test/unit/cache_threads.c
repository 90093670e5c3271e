/*
 * Threads export, import, evict, free and reset at once, beside the release thread and the watcher.
 * The process is its own peer, so that ThreadSanitizer sees both sides.
 */
#include "job.h"
#include "../support/random.h"

enum {
    THREADS = 4,
    BUFFERS_EACH = 3,
    MOST_ENTRIES = 6,
    DRIVER_BLOCKS = 5,
    MOST_BYTES = 8 * GPUIPC_MIB,
    LEAST_STEPS = 2000
};

typedef struct {
    /* The second stays free, and ends what a reset frees. */
    fake_allocation_t allocation[2];
    gpuipc_buffer_t buffer;
} slot_t;

static slot_t slots[THREADS][BUFFERS_EACH];
static slot_t common;

static void check_bound(fake_mapping_t *mapping)
{
    (void) mapping;
    CHECK_AT_MOST(fake_open_balance(), MOST_ENTRIES);
}

static void allocate(slot_t *slot, uint64_t block_id)
{
    slot->buffer = fake_allocate(slot->allocation, 0, block_id, 2 * GPUIPC_MIB);
}

static void send(const slot_t *slot)
{
    gpuipc_export_t exported;
    gpuipc_import_t *import = NULL;
    CHECK(gpuipc_cache_export(&job.cache, &slot->buffer, false, job.peers[0], &exported));
    gpuipc_wanted_t wanted = job_wanted(0, &exported);
    gpuipc_import_result_t result = gpuipc_cache_import(&job.cache, &wanted, &import);
    if (result == GPUIPC_IMPORT_NO_ROOM) {
        return;
    }
    CHECK_EQUAL(result, GPUIPC_IMPORT_MAPPED);
    fake_mapping_t *mapping = (void *) import->base;
    atomic_fetch_add_explicit(&mapping->readers, 1, memory_order_relaxed);
    CHECK_EQUAL(fake_mappings_of(0, slot->buffer.id), 1);
    CHECK_EQUAL(mapping->name, fake_name(0, slot->buffer.id));
    atomic_fetch_sub_explicit(&mapping->readers, 1, memory_order_relaxed);
    gpuipc_imports_put(&job.cache.imports, import);
}

/* Only the watcher can find this free, since the address is not used again. */
static void leave_to_watcher(void)
{
    static slot_t slot;
    allocate(&slot, 0);
    send(&slot);
    fake_free_unseen(slot.allocation);
    while (fake_mappings_of(0, slot.buffer.id) > 0) {
        gpuipc_pause();
    }
}

static void *work(void *argument)
{
    uint64_t state = (uintptr_t) argument;
    slot_t *mine = slots[state];
    for (int i = 0; i < BUFFERS_EACH; i++) {
        allocate(&mine[i], (uint64_t) i);
    }
    for (int step = 0; step < LEAST_STEPS || COUNTER(FREES_WATCHED) == 0; step++) {
        slot_t *slot = &mine[random_below(&state, BUFFERS_EACH)];
        size_t choice = random_below(&state, 16);
        if (choice < 2) {
            fake_free(slot->allocation);
            CHECK_EQUAL(fake_mappings_of(0, slot->buffer.id), 0);
            allocate(slot, random_below(&state, DRIVER_BLOCKS));
        } else {
            send(choice < 6 ? &common : slot);
        }
    }
    for (int i = 0; i < BUFFERS_EACH; i++) {
        for (int turn = 0; turn < 50; turn++) {
            send(&mine[i]);
            fake_reset(mine[i].allocation);
            CHECK_EQUAL(fake_mappings_of(0, mine[i].buffer.id), 0);
            allocate(&mine[i], (uint64_t) i);
        }
    }
    return NULL;
}

int main(void)
{
    test_start();
    fake_start(32);
    fake_controls.on_open = check_bound;
    gpuipc_settings_t settings = job_settings();
    settings.cache_max_entries = MOST_ENTRIES;
    settings.cache_max_bytes = MOST_BYTES;
    job_start(1, settings);
    allocate(&common, 0);

    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++) {
        CHECK(pthread_create(&threads[i], NULL, work, (void *) i) == 0);
    }
    leave_to_watcher();
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    fake_free(common.allocation);

    CHECK_EQUAL(fake_mappings(), 0);
    CHECK_EQUAL(COUNTER(CACHE_BYTES) + COUNTER(CACHE_ENTRIES) + COUNTER(FREE_TIMEOUTS), 0);
    CHECK_EQUAL(COUNTER(CACHE_OPENS), COUNTER(CACHE_EVICTIONS) + COUNTER(CACHE_RELEASES));
    CHECK_BETWEEN(COUNTER(CACHE_PEAK_ENTRIES), 1, MOST_ENTRIES);
    CHECK_BETWEEN(COUNTER(CACHE_PEAK_BYTES), 1, MOST_BYTES);
    CHECK(COUNTER(CACHE_HITS) > 0 && COUNTER(CACHE_EVICTIONS) > 0);
    return job_finish();
}
