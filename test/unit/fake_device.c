#include "fake_device.h"

#include "check.h"
#include "util/report.h"

#include <string.h>

enum {
    MOST_OWNERS = 8,
    PROBE_OWNER = MOST_OWNERS - 1
};

fake_controls_t fake_controls;

static fake_mapping_t *mappings;
static size_t capacity;
static _Atomic size_t open_balance;
static _Thread_local int contexts_entered;

#define RELAXED memory_order_relaxed

void fake_start(size_t most_mappings)
{
    capacity = most_mappings;
    mappings = test_shared_memory(capacity * sizeof(*mappings));
}

gpuipc_buffer_t fake_allocate(fake_allocation_t *allocation, unsigned owner, uint64_t block_id,
                              uint64_t block_size)
{
    static _Atomic uint64_t last_id[MOST_OWNERS];
    CHECK(owner < MOST_OWNERS && atomic_load_explicit(&allocation->id, RELAXED) == 0);
    uint64_t id = atomic_fetch_add_explicit(&last_id[owner], 1, RELAXED) + 1;
    allocation->owner = owner;
    allocation->block_id = block_id;
    allocation->block_size = block_size;
    atomic_store_explicit(&allocation->id, id, RELAXED);
    return (gpuipc_buffer_t){
        .kind = GPUIPC_MEMORY_PLAIN, .id = id, .base = (char *) allocation, .size = 1};
}

gpuipc_context_t fake_context(fake_allocation_t *probe)
{
    uint64_t id = fake_allocate(probe, PROBE_OWNER, 0, 0).id;
    return (gpuipc_context_t){.handle = probe, .probe = probe, .id = id};
}

int fake_free_unseen(fake_allocation_t *allocation)
{
    CHECK(atomic_exchange_explicit(&allocation->id, 0, RELAXED) != 0);
    return 0;
}

int fake_reset_unseen(fake_allocation_t *allocations)
{
    for (; atomic_load_explicit(&allocations->id, RELAXED) != 0; allocations++) {
        fake_free(allocations);
    }
    return 0;
}

int fake_check_allocated(fake_allocation_t *allocation);

int fake_check_allocated(fake_allocation_t *allocation)
{
    CHECK(atomic_load_explicit(&allocation->id, RELAXED) != 0);
    return 0;
}

/* In assembly, so that the first instruction is one that a hook can replace in every build. */
#define ENTRY(name, code)                                                                          \
    __asm__(".pushsection .text\n.balign 16\n.globl " #name "\n.type " #name ",%function\n" #name  \
            ":\n" code "\n.balign 16\n.popsection")
#if defined(__x86_64__)
ENTRY(fake_free, "endbr64; .byte 0xe9; .long fake_free_unseen-.-4");
ENTRY(fake_free_nonblocking, "endbr64; .byte 0xe9; .long fake_free_unseen-.-4");
ENTRY(fake_reset, "endbr64; .byte 0xe9; .long fake_reset_unseen-.-4");
ENTRY(fake_free_deferred, "endbr64; .byte 0xe9; .long fake_check_allocated-.-4");
#elif defined(__aarch64__)
ENTRY(fake_free, "hint 34; b fake_free_unseen");
ENTRY(fake_free_nonblocking, "hint 34; b fake_free_unseen");
ENTRY(fake_reset, "hint 34; b fake_reset_unseen");
ENTRY(fake_free_deferred, "hint 34; b fake_check_allocated");
#else
int fake_free_deferred(fake_allocation_t *allocation)
{
    return fake_check_allocated(allocation);
}

int fake_free(fake_allocation_t *allocation)
{
    return fake_free_unseen(allocation);
}

int fake_free_nonblocking(fake_allocation_t *allocation)
{
    return fake_free_unseen(allocation);
}

int fake_reset(fake_allocation_t *allocations)
{
    return fake_reset_unseen(allocations);
}
#endif

size_t fake_mappings_of(unsigned owner, uint64_t id)
{
    size_t count = 0;
    for (size_t i = 0; i < capacity; i++) {
        count += atomic_load_explicit(&mappings[i].name, RELAXED) == fake_name(owner, id);
    }
    return count;
}

size_t fake_mappings(void)
{
    return capacity - fake_mappings_of(0, 0);
}

size_t fake_open_balance(void)
{
    return atomic_load_explicit(&open_balance, RELAXED);
}

static gpuipc_status_t query(const void *address, gpuipc_buffer_t *buffer)
{
    const fake_allocation_t *allocation = address;
    *buffer = (gpuipc_buffer_t){.kind = GPUIPC_MEMORY_PLAIN, .context = allocation->context};
    return GPUIPC_OK;
}

static gpuipc_status_t identify(const void *address, uint64_t *id)
{
    if (fake_controls.on_identify != NULL) {
        fake_controls.on_identify(address);
    }
    *id = atomic_load_explicit(&((const fake_allocation_t *) address)->id, RELAXED);
    return GPUIPC_OK;
}

static size_t free_entries(gpuipc_free_entry_t *entries)
{
    entries[0] =
        (gpuipc_free_entry_t){"fake_free", (void (*)(void)) fake_free, GPUIPC_FREE_BLOCKING};
    entries[1] =
        (gpuipc_free_entry_t){"fake_reset", (void (*)(void)) fake_reset, GPUIPC_FREE_CONTEXT};
    entries[2] = (gpuipc_free_entry_t){"fake_free_deferred", (void (*)(void)) fake_free_deferred,
                                       GPUIPC_FREE_DEFERRED};
    entries[3] = (gpuipc_free_entry_t){
        "fake_free_nonblocking", (void (*)(void)) fake_free_nonblocking, GPUIPC_FREE_NONBLOCKING};
    return 4;
}

static gpuipc_status_t enter(void *context, gpuipc_scope_t *scope)
{
    (void) context;
    (void) scope;
    CHECK_EQUAL(contexts_entered++, 0);
    return GPUIPC_OK;
}

static gpuipc_status_t leave(gpuipc_scope_t *scope)
{
    (void) scope;
    CHECK_EQUAL(contexts_entered--, 1);
    return GPUIPC_OK;
}

static gpuipc_status_t export_buffer(const gpuipc_buffer_t *buffer, gpuipc_export_t *exported)
{
    const fake_allocation_t *allocation = (const void *) buffer->base;
    CHECK_EQUAL(contexts_entered, 1);
    CHECK_EQUAL(atomic_load_explicit(&allocation->id, RELAXED), buffer->id);
    *exported = (gpuipc_export_t){.id = buffer->id,
                                  .base = (uintptr_t) buffer->base,
                                  .block_id = allocation->block_id,
                                  .block_size = allocation->block_size,
                                  .handle = {(unsigned char) allocation->owner}};
    memcpy(exported->handle + 1, &buffer->id, sizeof(buffer->id));
    return GPUIPC_OK;
}

static gpuipc_status_t open_mapping(const gpuipc_export_t *exported, void **base)
{
    static _Atomic size_t cursor;
    CHECK_EQUAL(contexts_entered, 1);
    if (fake_controls.open_status != GPUIPC_OK) {
        gpuipc_error_set("the fake driver refuses");
        return fake_controls.open_status;
    }
    atomic_fetch_add_explicit(&open_balance, 1, RELAXED);
    for (size_t tries = 0; tries < 2 * capacity; tries++) {
        fake_mapping_t *mapping =
            &mappings[atomic_fetch_add_explicit(&cursor, 1, RELAXED) % capacity];
        uint64_t closed = 0;
        if (atomic_compare_exchange_strong_explicit(&mapping->name, &closed,
                                                    fake_name(exported->handle[0], exported->id),
                                                    RELAXED, RELAXED)) {
            if (fake_controls.on_open != NULL) {
                fake_controls.on_open(mapping);
            }
            *base = mapping;
            return GPUIPC_OK;
        }
    }
    FAIL("more than %zu mappings are open", capacity);
}

static gpuipc_status_t close_mapping(void *base)
{
    fake_mapping_t *mapping = base;
    CHECK_EQUAL(contexts_entered, 1);
    CHECK_EQUAL(atomic_load_explicit(&mapping->readers, RELAXED), 0);
    if (fake_controls.on_close != NULL) {
        fake_controls.on_close(mapping);
    }
    if (fake_controls.close_status != GPUIPC_OK) {
        gpuipc_error_set("the fake driver refuses");
        return fake_controls.close_status;
    }
    CHECK(atomic_exchange_explicit(&mapping->name, 0, RELAXED) != 0);
    atomic_fetch_sub_explicit(&open_balance, 1, RELAXED);
    return GPUIPC_OK;
}

const gpuipc_device_t fake_device = {.query = query,
                                     .identify = identify,
                                     .free_entries = free_entries,
                                     .enter = enter,
                                     .leave = leave,
                                     .export_buffer = export_buffer,
                                     .open = open_mapping,
                                     .close = close_mapping};
