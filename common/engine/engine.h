/*
 * The engine: what all features share, and their lifetime. It knows nothing of MPI, and nothing of
 * any one feature. Its caller creates it, adds the features, opens it and at last destroys it, all
 * from one thread. Any thread may call the rest.
 */
#ifndef GPUIPC_ENGINE_ENGINE_H
#define GPUIPC_ENGINE_ENGINE_H

#include "gpu/sync_copy.h"
#include "remote/remote_copy.h"

/* Each is given the feature's state, and may be NULL. */
typedef struct {
    /* Its segment is about to be detached. */
    void (*drop_peer)(void *state, gpuipc_peer_t *peer);
    /* All that the feature made on the device has gone. No transfer uses it. */
    void (*context_ended)(void *state, int ordinal);
    void (*destroy)(void *state);
} gpuipc_feature_t;

/* Progress calls it only while `work` is not 0, so an idle feature costs a message one load. */
typedef struct {
    /* Never waits. Returns how many things happened. */
    int (*poll)(void *state);
    void *state;
    const _Atomic uint32_t *work;
} gpuipc_poller_t;

enum {
    GPUIPC_MOST_POLLERS = 16
};

typedef struct {
    const gpuipc_env_t *env;
    gpuipc_node_t node;
    gpuipc_cache_t cache;
    gpuipc_channel_t channel;
    gpuipc_gpus_t gpus;
    gpuipc_posts_t posts;
    gpuipc_sync_copies_t sync_copies;
    gpuipc_routes_t routes;
    gpuipc_remote_t remote;
    _Atomic bool warned;
    /* The latest first. */
    struct gpuipc_added_feature *features;
    uint32_t poller_count;
    gpuipc_poller_t pollers[GPUIPC_MOST_POLLERS];
} gpuipc_engine_t;

/* Starts no thread and calls no driver. Returns NULL and sets the error on failure. */
gpuipc_engine_t *gpuipc_engine_create(const gpuipc_env_t *env);

/*
 * Returns the feature's state: `size` zeroed bytes, which the engine frees. The feature then
 * registers its poller, tags, streams and room. Every process adds the same ones in the same order.
 */
void *gpuipc_engine_add_feature(gpuipc_engine_t *engine, gpuipc_feature_t feature, size_t size);
/* The latest is called first. */
void gpuipc_engine_add_poller(gpuipc_engine_t *engine, gpuipc_poller_t poller);

/* Makes the shared memory. Sets the error on failure. */
bool gpuipc_engine_open(gpuipc_engine_t *engine);
void gpuipc_engine_destroy(gpuipc_engine_t *engine);

/* As gpuipc_node_add. It also drops the peers that have ended. */
gpuipc_peer_t *gpuipc_engine_add_peer(gpuipc_engine_t *engine, const void *address, size_t size);
/* Lets go of the peer's memory, and has it let go of ours. It may be added again. */
void gpuipc_engine_drop_peer(gpuipc_engine_t *engine, gpuipc_peer_t *peer);

/* Gives the node's one warning, with the error as its cause, if `size` deserves it. */
void gpuipc_warn_of_host_staging(gpuipc_engine_t *engine, uint64_t size);

/*
 * Delivers records and advances transfers. Returns how many things happened. `one_thread` promises
 * that no other thread of the program calls the engine meanwhile.
 */
int gpuipc_engine_progress(gpuipc_engine_t *engine, bool one_thread);

#endif
