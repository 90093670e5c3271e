/* What the owner of a window's memory tells every peer about it. It travels between them. */
#ifndef GPUIPC_TRANSFER_REGION_H
#define GPUIPC_TRANSFER_REGION_H

#include "transfer/offer.h"

typedef struct {
    gpuipc_offer_t offer;
    /* Never 0. Of an exported region, the size of the one allocation that peers may map. */
    uint64_t size;
} gpuipc_region_t;

/*
 * The range may have been rounded to pages, and so take in other allocations and gaps. `likely` is
 * an address in the part that matters, if it lies in the range at all. A region holds nothing.
 */
void gpuipc_region_describe(gpuipc_engine_t *engine, const void *address, size_t size,
                            const void *likely, gpuipc_region_t *region);

/* For a peer that is about to map this part of a region which is exported on request. */
void gpuipc_region_answer(gpuipc_engine_t *engine, gpuipc_peer_t *peer, const void *address,
                          size_t size, gpuipc_region_t *region);

/* Whether that part of a peer's region lies in its allocation, and the handle is not stale. */
bool gpuipc_region_can_map(gpuipc_engine_t *engine, gpuipc_peer_t *owner,
                           const gpuipc_region_t *region, uint64_t address, uint64_t size);

#endif
