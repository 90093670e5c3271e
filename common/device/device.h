/*
 * The GPU driver, as one table of operations that is the same for every vendor. The table is
 * constant and lives as long as the process. Any thread may call it.
 *
 * An operation that fails sets the thread's error (util/report.h). Those under "inside a context"
 * are called between `enter` and `leave`; the others need no context and start nothing.
 */
#ifndef GPUIPC_DEVICE_DEVICE_H
#define GPUIPC_DEVICE_DEVICE_H

#include "device/place.h"
#include "kernels/kernels.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    GPUIPC_OK,
    GPUIPC_PENDING,
    GPUIPC_NO_MEMORY,
    /* From `open`: nothing of that device can ever be mapped on this one. */
    GPUIPC_NO_PEER_ACCESS,
    GPUIPC_FAILED,
} gpuipc_status_t;

typedef enum {
    /* The processor can read it: malloc, the stack, pinned memory. */
    GPUIPC_MEMORY_HOST,
    /* A plain allocation, known to be safe to export. */
    GPUIPC_MEMORY_PLAIN,
    GPUIPC_MEMORY_POOL,
    GPUIPC_MEMORY_MANAGED,
    GPUIPC_MEMORY_VIRTUAL,
    /* Any other device memory, such as a static variable or somebody's import. */
    GPUIPC_MEMORY_OTHER,
} gpuipc_memory_t;

/* What the driver says of an address, now. Only `kind` is set for host memory. */
typedef struct {
    gpuipc_memory_t kind;
    int ordinal;
    /* Never reused within the process. */
    uint64_t id;
    char *base;
    size_t size;
    /* NULL where the memory belongs to no context. */
    void *context;
    /* The program's blocking copies and memsets on it are over when they return. */
    bool synchronous;
} gpuipc_buffer_t;

typedef struct {
    unsigned char bytes[16];
} gpuipc_uuid_t;

typedef struct {
    gpuipc_uuid_t uuid;
    /* A back end may leave it unknown. */
    gpuipc_pci_t pci;
    /* Processes on this device run one at a time, and pay for each switch. */
    bool takes_turns;
} gpuipc_device_info_t;

typedef struct {
    int major;
    int minor;
    /* How many this process sees. */
    int devices;
} gpuipc_driver_info_t;

/* All that a peer needs to map an allocation. It travels between processes. */
typedef struct {
    uint64_t id;
    uint64_t base;
    /* The driver maps and holds memory by block, and small allocations share one. */
    uint64_t block_id;
    uint64_t block_size;
    /* Of its device, for a back end whose `open` does not say that there is no peer access. */
    gpuipc_pci_t pci;
    unsigned char handle[64];
} gpuipc_export_t;

/* The module with all the kernels, loaded in one context. */
typedef struct {
    void *module;
    void *functions[GPUIPC_KERNEL_COUNT];
} gpuipc_kernels_t;

/* The calling thread's state, from `enter` to `leave`. */
typedef struct {
    int capture_mode;
    /* The device to go back to, where there is no stack of contexts. */
    int ordinal;
    bool relaxed;
    bool switched;
} gpuipc_scope_t;

typedef enum {
    /* Waits for running kernels, and frees the allocation that is its first argument. */
    GPUIPC_FREE_BLOCKING,
    /* Waits for no kernel, but may hand that allocation out again at once. */
    GPUIPC_FREE_NONBLOCKING,
    /* That allocation goes at some later time. A hook on it helps, but is not needed. */
    GPUIPC_FREE_DEFERRED,
    /* May end a context, with all in it. */
    GPUIPC_FREE_CONTEXT,
} gpuipc_free_kind_t;

/* A driver function that frees memory. It takes at most two integers or pointers, returns int. */
typedef struct {
    const char *name;
    void (*function)(void);
    gpuipc_free_kind_t kind;
} gpuipc_free_entry_t;

enum {
    GPUIPC_MAX_DEVICES = 64,
    GPUIPC_MAX_FREE_ENTRIES = 8,
    GPUIPC_DEVICE_NAME_SIZE = 128,
    /* `copy_in` may overwrite as many bytes as it copies, at half this distance from its source. */
    GPUIPC_COPY_IN_ROOM = 65536,
};

typedef struct {
    gpuipc_status_t (*query)(const void *address, gpuipc_buffer_t *buffer);
    /* Cheaper than a query. While it is false, all memory is the host's. */
    bool (*has_started)(void);
    /* The id of the device or pinned allocation at `address`; 0 if there is none. */
    gpuipc_status_t (*identify)(const void *address, uint64_t *id);
    gpuipc_status_t (*describe)(int ordinal, gpuipc_device_info_t *info);
    gpuipc_status_t (*can_access_peer)(int *access, int from, int to);
    /* NULL in a back end that cannot tell. */
    gpuipc_fabric_t (*fabric)(const gpuipc_uuid_t *local, const gpuipc_uuid_t *remote);
    /* Fills up to GPUIPC_MAX_FREE_ENTRIES, the one that frees an allocation first. */
    size_t (*free_entries)(gpuipc_free_entry_t *entries);

    /* For a tool, which has no program to follow. These do start the driver, and a context. */
    gpuipc_status_t (*start)(gpuipc_driver_info_t *info);
    /* Empty if the driver does not say. */
    void (*model)(int ordinal, char name[GPUIPC_DEVICE_NAME_SIZE]);
    gpuipc_status_t (*primary_context)(int ordinal, void **context);

    /* The context in which the program most likely works on `buffer`. */
    gpuipc_status_t (*find_context)(const gpuipc_buffer_t *buffer, void **context);
    /* Sets only the ordinal and the context: the thread's own. NULL where every thread has one. */
    bool (*current_context)(gpuipc_buffer_t *place);
    /* Fails if the thread has none. */
    gpuipc_status_t (*current_device)(int *ordinal);
    /* Also keeps the thread's calls from disturbing a graph capture. */
    gpuipc_status_t (*enter)(void *context, gpuipc_scope_t *scope);
    gpuipc_status_t (*leave)(gpuipc_scope_t *scope);

    /* Inside a context. */

    /* Waits for the program's blocking copies on `buffer`, and makes later ones synchronous. Fails
     * where it cannot do both; never called for pools and VMM. */
    gpuipc_status_t (*make_synchronous)(const gpuipc_buffer_t *buffer);
    bool (*default_stream_is_idle)(void);

    gpuipc_status_t (*allocate)(size_t size, void **address);
    void (*deallocate)(void *address);
    gpuipc_status_t (*allocate_pinned)(size_t size, void **address);
    void (*deallocate_pinned)(void *address);
    gpuipc_status_t (*pin)(void *address, size_t size);
    void (*unpin)(void *address);

    gpuipc_status_t (*export_buffer)(const gpuipc_buffer_t *buffer, gpuipc_export_t *exported);
    /* Whether an export that nobody opens may keep its memory after the free. NULL for no. */
    bool (*exports_may_leak)(void);
    /* `*base` is the start of the allocation. */
    gpuipc_status_t (*open)(const gpuipc_export_t *exported, void **base);
    /* Waits for the running kernels of this process. */
    gpuipc_status_t (*close)(void *base);

    /* The stream does not wait for the program's streams. */
    gpuipc_status_t (*stream_create)(void **stream);
    void (*stream_destroy)(void *stream);
    gpuipc_status_t (*stream_query)(void *stream);
    gpuipc_status_t (*stream_wait)(void *stream);

    gpuipc_status_t (*event_create)(void **event);
    void (*event_destroy)(void *event);
    /* A NULL stream is the default stream. */
    gpuipc_status_t (*event_record)(void *event, void *stream);
    gpuipc_status_t (*event_query)(void *event);

    /* Between any two kinds of memory. */
    gpuipc_status_t (*copy)(void *to, const void *from, size_t size, void *stream);
    /* From pinned memory to a device that takes turns, without asking for a turn if it can. */
    gpuipc_status_t (*copy_in)(void *to, void *from, size_t size, void *stream);
    /* Equal rows, between pinned memory and one allocation. NULL in a back end that has no gain. */
    gpuipc_status_t (*copy_rows)(void *to, size_t to_stride, const void *from, size_t from_stride,
                                 size_t width, size_t count, void *stream);

    /* A running kernel sees what the host and other devices write, and they see what it publishes.
     */
    bool kernels_may_linger;
    /* Waits for the running kernels of this process. A failure leaves `kernels` as it was. */
    gpuipc_status_t (*kernels_load)(gpuipc_kernels_t *kernels);
    void (*kernels_unload)(const gpuipc_kernels_t *kernels);
    /* `argument` has the type that the list gives the kernel, and is copied before this returns. */
    gpuipc_status_t (*launch)(const gpuipc_kernels_t *kernels, gpuipc_kernel_t kernel,
                              gpuipc_grid_t grid, void *argument, void *stream);
} gpuipc_device_t;

/* Each loads its driver without starting it. It returns NULL and sets the error if there is none.
 */
const gpuipc_device_t *gpuipc_cuda_load(void);
const gpuipc_device_t *gpuipc_hip_load(void);
/* Whether the process has HIP's library already. */
bool gpuipc_hip_is_loaded(void);

#endif
