/* What the transfers know of one peer. The engine owns the links, and its lock guards them. */
#ifndef GPUIPC_TRANSFER_LINK_H
#define GPUIPC_TRANSFER_LINK_H

#include "cache/cache.h"
#include "transfer/gpu.h"

/* Whether a host ring is pinned. A pin ends with its context. */
typedef struct {
    gpuipc_context_t context;
    /* NULL if the driver refused; copies then take longer. */
    void *address;
} gpuipc_pin_t;

/* One of our devices and one of the peer's. */
typedef struct gpuipc_pair {
    const gpuipc_gpu_t *gpu;
    gpuipc_uuid_t remote;
    /* 0 until the first mapping. */
    uint64_t aperture;
    bool has_worked;
    uint64_t refused_until;
    /* Looked up for the first large message that we receive. */
    bool has_kind;
    gpuipc_link_kind_t kind;
    struct gpuipc_pair *next;
} gpuipc_pair_t;

typedef struct gpuipc_link {
    gpuipc_peer_t *peer;
    /* Our gets from this peer: under way, of those the ones that it fills, and not yet begun. */
    uint32_t active;
    uint32_t pulls;
    gpuipc_fifo_t waiting;
    /* The latest get began while another was under way. */
    bool crowded;
    /* One request for a handle is out at a time, so that the next knows what room is left. */
    bool asking;
    gpuipc_fifo_t to_ask;
    gpuipc_pin_t pin;
    gpuipc_pair_t *pairs;
} gpuipc_link_t;

void gpuipc_link_free(gpuipc_link_t *link);

gpuipc_pair_t *gpuipc_link_pair(const gpuipc_env_t *env, gpuipc_link_t *link,
                                const gpuipc_gpu_t *gpu, const gpuipc_uuid_t *remote);

/* Whether the driver has lately refused to map between the two, and has never agreed to. */
bool gpuipc_pair_is_refused(const gpuipc_pair_t *pair);

/* As gpuipc_imports_find. */
gpuipc_import_t *gpuipc_link_find(gpuipc_cache_t *cache, const gpuipc_link_t *link,
                                  gpuipc_pair_t *pair, const gpuipc_export_t *exported);

/* As gpuipc_imports_make_room. */
bool gpuipc_link_make_room(gpuipc_cache_t *cache, const gpuipc_link_t *link, gpuipc_pair_t *pair,
                           const gpuipc_export_t *exported);

/* Maps the peer's allocation in the home of the pair's gpu, and learns from the outcome. */
gpuipc_import_result_t gpuipc_link_import(gpuipc_cache_t *cache, const gpuipc_link_t *link,
                                          gpuipc_pair_t *pair, const gpuipc_export_t *exported,
                                          bool is_ring, gpuipc_import_t **import);

/* Pins the host ring of `segment` unless that was tried in a context that still exists. */
void gpuipc_pin_host_ring(const gpuipc_env_t *env, gpuipc_pin_t *pin, gpuipc_segment_t *segment,
                          const gpuipc_gpu_t *gpu);
void gpuipc_unpin(const gpuipc_env_t *env, gpuipc_pin_t *pin);

#endif
