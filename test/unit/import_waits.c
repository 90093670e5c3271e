/*
 * One thread is held inside the driver, in an open or a close. Calls that do not depend on that
 * mapping end meanwhile, and those that do end only afterwards. The process is its own peer.
 */
#include "job.h"

enum {
    MOST_ENTRIES = 3,
    BUFFERS = 5
};

typedef struct {
    fake_allocation_t memory;
    gpuipc_export_t exported;
} buffer_t;

typedef struct {
    pthread_t thread;
    void (*function)(buffer_t *buffer);
    buffer_t *buffer;
    _Atomic bool ended;
} call_t;

static buffer_t buffers[BUFFERS];
static buffer_t *const first = &buffers[0];
static buffer_t *const second = &buffers[1];
static buffer_t *const third = &buffers[2];
static buffer_t *const fourth = &buffers[3];
static buffer_t *const fifth = &buffers[4];

/* The driver holds calls for the mapping of this name. */
static _Atomic uint64_t held_name;
static _Atomic bool holding;

static void hold(fake_mapping_t *mapping)
{
    CHECK_AT_MOST(fake_open_balance(), MOST_ENTRIES);
    while (mapping->name == held_name) {
        holding = true;
        gpuipc_pause();
    }
}

static gpuipc_import_result_t try_use(const buffer_t *buffer)
{
    gpuipc_wanted_t wanted = job_wanted(0, &buffer->exported);
    gpuipc_import_t *import = NULL;
    gpuipc_import_result_t result = gpuipc_cache_import(&job.cache, &wanted, &import);
    if (result == GPUIPC_IMPORT_MAPPED) {
        CHECK_EQUAL(((fake_mapping_t *) import->base)->name, fake_name(0, buffer->exported.id));
        gpuipc_imports_put(&job.cache.imports, import);
    }
    return result;
}

static void use(buffer_t *buffer)
{
    CHECK_EQUAL(try_use(buffer), GPUIPC_IMPORT_MAPPED);
}

static void release(buffer_t *buffer)
{
    gpuipc_imports_release(&job.cache.imports, job.node.address.token, buffer->exported.id);
}

static void close_idle(buffer_t *unused)
{
    (void) unused;
    gpuipc_imports_close_idle(&job.cache.imports, NULL);
}

static void end_a_context(buffer_t *unused)
{
    static fake_allocation_t nothing;
    (void) unused;
    fake_reset(&nothing);
}

static size_t mappings_of(const buffer_t *buffer)
{
    return fake_mappings_of(0, buffer->exported.id);
}

static void *run(void *argument)
{
    call_t *call = argument;
    call->function(call->buffer);
    call->ended = true;
    return NULL;
}

static void start(call_t *call, void (*function)(buffer_t *buffer), buffer_t *buffer)
{
    *call = (call_t){.function = function, .buffer = buffer};
    CHECK(pthread_create(&call->thread, NULL, run, call) == 0);
}

static call_t held_call;
static call_t waiting_calls[3];
static size_t waiting_count;

/* Returns once the call is inside the driver, on behalf of the mapping of `held`. */
static void start_held(void (*function)(buffer_t *buffer), buffer_t *buffer, const buffer_t *held)
{
    held_name = fake_name(0, held->exported.id);
    holding = false;
    start(&held_call, function, buffer);
    while (!holding) {
        gpuipc_pause();
    }
}

/* The pauses give a call that fails to wait the time to show it. */
static void start_waiting(void (*function)(buffer_t *buffer), buffer_t *buffer)
{
    start(&waiting_calls[waiting_count++], function, buffer);
    for (int i = 0; i < 200; i++) {
        gpuipc_pause();
    }
}

static void check_still_waiting(void)
{
    for (size_t i = 0; i < waiting_count; i++) {
        CHECK(!waiting_calls[i].ended);
    }
}

static void join_waiting(void)
{
    while (waiting_count > 0) {
        pthread_join(waiting_calls[--waiting_count].thread, NULL);
    }
}

static void let_go(void)
{
    check_still_waiting();
    held_name = 0;
    pthread_join(held_call.thread, NULL);
    join_waiting();
}

/* Starts with new allocations, of which the first `mapped` are in the cache. */
static void begin(const char *step, size_t mapped)
{
    test_step("%s", step);
    close_idle(NULL);
    CHECK_EQUAL(fake_mappings() + COUNTER(CACHE_ENTRIES) + COUNTER(CACHE_BYTES), 0);
    for (size_t i = 0; i < BUFFERS; i++) {
        if (buffers[i].memory.id != 0) {
            fake_free(&buffers[i].memory);
        }
        gpuipc_buffer_t buffer = fake_allocate(&buffers[i].memory, 0, i, GPUIPC_MIB);
        CHECK(gpuipc_cache_export(&job.cache, &buffer, false, job.peers[0], &buffers[i].exported));
        if (i < mapped) {
            use(&buffers[i]);
        }
    }
}

static void check_during_open(void)
{
    begin("a hit, a miss and a close of others during an open", 1);
    start_held(use, second, second);
    use(first);
    use(third);
    release(first);
    CHECK_EQUAL(mappings_of(first), 0);
    let_go();

    begin("two threads share one open", 0);
    start_held(use, first, first);
    start_waiting(use, first);
    let_go();
    CHECK_EQUAL(mappings_of(first), 1);

    begin("a free is not lost on a mapping that is opening", 0);
    start_held(use, first, first);
    start_waiting(release, first);
    let_go();
    CHECK_EQUAL(mappings_of(first), 0);
}

static void check_during_close(void)
{
    begin("a hit, a miss and a close of others during a close", 2);
    start_held(release, first, first);
    use(second);
    use(third);
    release(second);
    CHECK_EQUAL(mappings_of(second), 0);
    let_go();

    begin("the allocation that is closing is opened again afterwards", 1);
    start_held(close_idle, NULL, first);
    start_waiting(use, first);
    CHECK_EQUAL(fake_mappings(), 1);
    let_go();
    CHECK_EQUAL(mappings_of(first), 1);

    begin("the owner is not answered before another thread's close has ended", 1);
    start_held(close_idle, NULL, first);
    start_waiting(release, first);
    start_waiting(close_idle, NULL);
    let_go();

    begin("a namesake is opened after the close", 1);
    memcpy(second->exported.handle, first->exported.handle, sizeof(first->exported.handle));
    start_held(release, first, first);
    start_waiting(use, second);
    let_go();
}

static void check_room(void)
{
    begin("a miss waits for the room that a close will give, and the next finds none", 3);
    start_held(release, first, first);
    uint64_t misses = COUNTER(CACHE_MISSES);
    start_waiting(use, fourth);
    while (COUNTER(CACHE_MISSES) == misses) {
        gpuipc_pause();
    }
    CHECK_EQUAL(try_use(fifth), GPUIPC_IMPORT_NO_ROOM);
    let_go();

    begin("the room of an eviction is the evictor's, and another evicts meanwhile", 3);
    CHECK_EQUAL(try_use(fourth), GPUIPC_IMPORT_NO_ROOM);
    start_held(use, fourth, first);
    CHECK_EQUAL(try_use(fifth), GPUIPC_IMPORT_NO_ROOM);
    use(fifth);
    CHECK_EQUAL(mappings_of(second), 0);
    let_go();
    CHECK_EQUAL(mappings_of(third) + mappings_of(fourth) + mappings_of(fifth), 3);
}

static void check_context_end(void)
{
    begin("the end of a context waits for a close", 1);
    start_held(release, first, first);
    start_waiting(end_a_context, NULL);
    let_go();

    begin("the end of a context waits for an open", 0);
    start_held(use, first, first);
    start_waiting(end_a_context, NULL);
    let_go();

    begin("a pause holds up opens and closes, but no hit", 2);
    gpuipc_imports_pause(&job.cache.imports);
    start_waiting(release, first);
    start_waiting(use, third);
    use(second);
    check_still_waiting();
    CHECK(mappings_of(first) == 1 && mappings_of(third) == 0);
    gpuipc_imports_resume(&job.cache.imports);
    join_waiting();
}

int main(void)
{
    test_start();
    fake_start(16);
    fake_controls = (fake_controls_t){.on_open = hold, .on_close = hold};
    gpuipc_settings_t settings = job_settings();
    settings.cache_max_entries = MOST_ENTRIES;
    job_start(1, settings);
    check_during_open();
    check_during_close();
    check_room();
    check_context_end();
    CHECK_EQUAL(COUNTER(CACHE_PEAK_ENTRIES), MOST_ENTRIES);
    CHECK_EQUAL(COUNTER(CACHE_PEAK_BYTES), MOST_ENTRIES * GPUIPC_MIB);
    return job_finish();
}
