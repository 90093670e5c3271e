/*
 * A driver with just what the cache calls, which fails the test on any misuse. Allocations belong
 * to the test. The table of mappings is shared with later children, so an owner can see who maps
 * its memory. There is no lock, which would hide the cache's races from ThreadSanitizer.
 */
#ifndef GPUIPC_TEST_UNIT_FAKE_DEVICE_H
#define GPUIPC_TEST_UNIT_FAKE_DEVICE_H

#include "device/context.h"

#include <stdatomic.h>

/* Its own address is the device address, so using the object again reuses the address. */
typedef struct {
    /* 0 while free. Each owner counts from 1, so the ids of different owners collide. */
    _Atomic uint64_t id;
    unsigned owner;
    uint64_t block_id;
    uint64_t block_size;
    /* What a query reports. A test sets it if it matters. */
    void *context;
} fake_allocation_t;

/* What the base of a mapping points to. */
typedef struct {
    /* fake_name of the allocation; 0 once closed. */
    _Atomic uint64_t name;
    /* Raised by a test while it copies. Closing the mapping then is a failure. */
    _Atomic uint32_t readers;
} fake_mapping_t;

/* Set while no other thread is in the driver. */
typedef struct {
    gpuipc_status_t open_status;
    gpuipc_status_t close_status;
    void (*on_open)(fake_mapping_t *mapping);
    void (*on_close)(fake_mapping_t *mapping);
    void (*on_identify)(const fake_allocation_t *allocation);
} fake_controls_t;

extern const gpuipc_device_t fake_device;
extern fake_controls_t fake_controls;

void fake_start(size_t most_mappings);

gpuipc_buffer_t fake_allocate(fake_allocation_t *allocation, unsigned owner, uint64_t block_id,
                              uint64_t block_size);
gpuipc_context_t fake_context(fake_allocation_t *probe);

/* The entries that hooks divert. fake_reset frees an array that ends with a free element. */
int fake_free(fake_allocation_t *allocation);
int fake_reset(fake_allocation_t *allocations);
int fake_free_nonblocking(fake_allocation_t *allocation);
/* Frees nothing: the test does that later, unseen. */
int fake_free_deferred(fake_allocation_t *allocation);
/* A free that goes round the hooks. */
int fake_free_unseen(fake_allocation_t *allocation);

#if defined(__x86_64__) || defined(__aarch64__)
#    define FAKE_CAN_BE_HOOKED true
#else
#    define FAKE_CAN_BE_HOOKED false
#endif

static inline uint64_t fake_name(unsigned owner, uint64_t id)
{
    return (uint64_t) owner << 48 | id;
}

/* In all processes. */
size_t fake_mappings_of(unsigned owner, uint64_t id);
size_t fake_mappings(void);
/* This process's opens less its closes. It is exact even while other threads open and close. */
size_t fake_open_balance(void);

#endif
