/*
 * A context of the program that we work in, as a value that can tell whether the context still
 * exists. Its handle cannot: a reset keeps the handle, and a destroyed one dangles. So we make one
 * allocation in it, the probe, and ask for that allocation's id.
 */
#ifndef GPUIPC_DEVICE_CONTEXT_H
#define GPUIPC_DEVICE_CONTEXT_H

#include "device/device.h"

typedef struct {
    void *handle;
    void *probe;
    /* Names this context among all that the process ever has; 0 for no context. */
    uint64_t id;
} gpuipc_context_t;

/* Whether the allocation is known to be gone. A driver that cannot say has not said so. */
static inline bool gpuipc_allocation_is_gone(const gpuipc_device_t *device, const void *address,
                                             uint64_t id)
{
    uint64_t now = 0;
    return device->identify(address, &now) == GPUIPC_OK && now != id;
}

static inline bool gpuipc_context_is_alive(const gpuipc_device_t *device,
                                           const gpuipc_context_t *context)
{
    return context->id != 0 && !gpuipc_allocation_is_gone(device, context->probe, context->id);
}

/* For taking down what we made there, which has gone already if the context has. */
static inline bool gpuipc_context_enter_if_alive(const gpuipc_device_t *device,
                                                 const gpuipc_context_t *context,
                                                 gpuipc_scope_t *scope)
{
    return gpuipc_context_is_alive(device, context) &&
           device->enter(context->handle, scope) == GPUIPC_OK;
}

#endif
