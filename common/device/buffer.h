/* What follows from the driver's answers about a buffer or a device. */
#ifndef GPUIPC_DEVICE_BUFFER_H
#define GPUIPC_DEVICE_BUFFER_H

#include "device/env.h"

#include <string.h>

static inline bool gpuipc_is_same_device(const gpuipc_device_info_t *a,
                                         const gpuipc_device_info_t *b)
{
    return memcmp(&a->uuid, &b->uuid, sizeof(a->uuid)) == 0;
}

/* Whether processes on these two must wait for each other's turn. */
static inline bool gpuipc_devices_alternate(const gpuipc_device_info_t *a,
                                            const gpuipc_device_info_t *b)
{
    return (a->takes_turns || b->takes_turns) && gpuipc_is_same_device(a, b);
}

/* Whether `size` bytes from `address` lie within the device allocation. */
static inline bool gpuipc_buffer_covers(const gpuipc_buffer_t *buffer, const void *address,
                                        uint64_t size)
{
    uint64_t offset = (uintptr_t) address - (uintptr_t) buffer->base;
    return buffer->kind != GPUIPC_MEMORY_HOST && offset < buffer->size &&
           size <= buffer->size - offset;
}

/* The same, save that a VMM buffer may run on through any number of pieces and reservations. */
static inline bool gpuipc_buffer_reaches(const gpuipc_env_t *env, const gpuipc_buffer_t *buffer,
                                         const char *address, uint64_t size)
{
    if (buffer->kind != GPUIPC_MEMORY_VIRTUAL) {
        return gpuipc_buffer_covers(buffer, address, size);
    }
    gpuipc_buffer_t end;
    gpuipc_query(env, address + size - 1, &end);
    return end.kind == GPUIPC_MEMORY_VIRTUAL ||
           (end.kind != GPUIPC_MEMORY_HOST && end.id == buffer->id);
}

#endif
