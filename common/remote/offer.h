/*
 * What the owner of a buffer tells a peer about it: the source of a large message, the memory of a
 * window, or a ring. An offer travels between processes, and holds nothing.
 */
#ifndef GPUIPC_REMOTE_OFFER_H
#define GPUIPC_REMOTE_OFFER_H

#include "cache/cache.h"
#include "gpu/gpu.h"
#include "remote/path.h"

typedef struct {
    gpuipc_source_t source;
    /* For a buffer on a device. */
    gpuipc_device_info_t device;
    /* It is exported only if a peer asks, since an export that nobody opens may hold memory. */
    bool on_request;
    /* It was made for a window, and may outlive its allocation (cache/exposed.h). */
    bool for_window;
    /* For an exported one. One on request has no handle. */
    uint64_t allocation_size;
    gpuipc_export_t export;
} gpuipc_offer_t;

/*
 * Offers `size` bytes from `address`, which lies in `buffer`, to `peer`; or for a window, if that
 * is NULL. `asked` means that the peer has seen an offer on request, and now wants the handle.
 */
void gpuipc_offer_make(gpuipc_cache_t *cache, gpuipc_gpus_t *gpus, gpuipc_peer_t *peer,
                       const gpuipc_buffer_t *buffer, const void *address, uint64_t size,
                       bool asked, gpuipc_offer_t *offer);

/*
 * Offers the memory of a window. The range may have been rounded to pages, and so take in other
 * allocations and gaps. `likely` is an address in the part that matters, if it lies in the range.
 */
void gpuipc_offer_window(gpuipc_cache_t *cache, gpuipc_gpus_t *gpus, const char *address,
                         size_t size, const void *likely, gpuipc_offer_t *offer);

#endif
