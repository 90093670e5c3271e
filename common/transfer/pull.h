/*
 * Staging, on the receiver's side: asks the sender to fill one of our rings, and drains it. All
 * under the engine's lock. The rings are the receiver's, so their size does not depend on the
 * number of peers, and no slot is taken before a match.
 */
#ifndef GPUIPC_TRANSFER_PULL_H
#define GPUIPC_TRANSFER_PULL_H

#include "transfer/get.h"

enum {
    GPUIPC_HOST_RING = -1,
    /* Asks for the source's handle and for no data. */
    GPUIPC_NO_RING = -2
};

/* The body of a GPUIPC_TAG_PULL record. The sender may use the host ring in place of the one named.
 */
typedef struct {
    uint64_t cookie;
    uint64_t address;
    uint64_t size;
    /* One of the above, or the index of the device ring that the rest describes. */
    int32_t ring;
    bool unposted;
    gpuipc_device_info_t device;
    uint64_t slot_size;
    gpuipc_export_t export;
} gpuipc_pull_t;

/* Sees that the get's gpu has a ring that its peer may map. Sets the error on failure. */
bool gpuipc_pull_prepare_ring(gpuipc_engine_t *engine, gpuipc_get_t *get);

void gpuipc_pull_start(gpuipc_engine_t *engine, gpuipc_get_t *get);

/* Asks the sender for what the get's path needs; on the direct path, that is the handle. */
void gpuipc_pull_request(gpuipc_engine_t *engine, gpuipc_get_t *get);

/* Returns how many chunks it has begun to drain. */
int gpuipc_pulls_advance(gpuipc_engine_t *engine);

#endif
