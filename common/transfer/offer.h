/* What a sender tells a receiver about the source of a large message. It travels between them. */
#ifndef GPUIPC_TRANSFER_OFFER_H
#define GPUIPC_TRANSFER_OFFER_H

#include "transfer/engine.h"
#include "transfer/path.h"

typedef struct {
    gpuipc_source_t source;
    /* For a source on a device. */
    gpuipc_device_info_t device;
    /* The source is exported only if the receiver asks; `export` has no handle. */
    bool on_request;
    /* For an exported one. */
    gpuipc_export_t export;
} gpuipc_offer_t;

/* An offer holds nothing. */
void gpuipc_offer(gpuipc_engine_t *engine, gpuipc_peer_t *peer, const void *address, size_t size,
                  gpuipc_offer_t *offer);

/* Exports the plain allocation `buffer` for `peer`, and says in `offer` how that went. */
void gpuipc_offer_export(gpuipc_engine_t *engine, gpuipc_peer_t *peer,
                         const gpuipc_buffer_t *buffer, gpuipc_offer_t *offer);

/* Promises to export it when a peer asks, where an export that nobody opens may hold memory. */
void gpuipc_offer_on_request(const gpuipc_buffer_t *buffer, gpuipc_offer_t *offer);

static inline bool gpuipc_exports_may_leak(const gpuipc_env_t *env)
{
    return env->device->exports_may_leak != NULL && env->device->exports_may_leak();
}

/* Whether `size` bytes from `address` lie within the device allocation that holds `address`. */
static inline bool gpuipc_buffer_covers(const gpuipc_buffer_t *buffer, const void *address,
                                        uint64_t size)
{
    return size <= buffer->size - (size_t) ((const char *) address - buffer->base);
}

/* The same, save that a VMM buffer may run on through any number of pieces and reservations. */
bool gpuipc_buffer_reaches(const gpuipc_env_t *env, const gpuipc_buffer_t *buffer,
                           const char *address, uint64_t size);

#endif
