/* The memory of a window, as its owner offers it to every peer. */
#ifndef GPUIPC_WINDOW_REGION_H
#define GPUIPC_WINDOW_REGION_H

#include "engine/engine.h"

/*
 * The range may have been rounded to pages, and so take in other allocations and gaps. `likely` is
 * an address in the part that matters, if it lies in the range at all.
 */
void gpuipc_region_offer(gpuipc_engine_t *engine, const void *address, size_t size,
                         const void *likely, gpuipc_offer_t *offer);

/* Whether that part of a peer's region lies in its allocation, and the handle is not stale. */
bool gpuipc_region_can_map(gpuipc_engine_t *engine, const gpuipc_remote_copy_t *copy);

#endif
