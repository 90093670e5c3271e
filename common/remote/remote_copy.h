/*
 * One copy between memory of ours and a peer's exported allocation, which is mapped for it. Direct
 * messages, puts, gets and the filling of device rings are all made of this. The engine owns the
 * shared state, the caller owns each copy, and any thread may start one.
 *
 * For an offer on request that is not mapped yet, we first send ASK, and the owner exports the
 * allocation and sends ANSWER. One question to a peer is out at a time, so that the next knows
 * what is mapped and what room is left.
 */
#ifndef GPUIPC_REMOTE_REMOTE_COPY_H
#define GPUIPC_REMOTE_REMOTE_COPY_H

#include "channel/channel.h"
#include "remote/offer.h"
#include "remote/route.h"

typedef struct {
    gpuipc_cache_t *cache;
    gpuipc_channel_t *channel;
    gpuipc_gpus_t *gpus;
    gpuipc_routes_t *routes;
    uint16_t ask_tag;
    uint16_t answer_tag;
    /* Guards the questions, which lie in each peer, and the copies that may go on. */
    gpuipc_lock_t lock;
    size_t in_peers;
    gpuipc_fifo_t answered;
    _Atomic bool has_answered;
} gpuipc_remote_t;

typedef struct gpuipc_remote_copy {
    gpuipc_peer_t *peer;
    char *local;
    uint64_t remote;
    uint64_t size;
    bool writes;
    gpuipc_offer_t offer;
    /* What `local` lies in, and where the copy is made. */
    gpuipc_buffer_t buffer;
    gpuipc_workspace_t *workspace;
    /* May be NULL. What is read goes there, and not to `local`. A kernel must reach the source. */
    gpuipc_scatter_t *scatter;
    /* The allocation is a staging ring, which stands outside the cache's bounds. */
    bool is_ring;
    /* Its mapping takes only room that is free. */
    bool evicts_nothing;
    void (*ended)(struct gpuipc_remote_copy *copy);
    /* After GPUIPC_REMOTE_ASKING. The offer may have changed, and the caller chooses anew. */
    void (*answered)(struct gpuipc_remote_copy *copy);

    gpuipc_op_t op;
    gpuipc_imports_t *imports;
    gpuipc_import_t *import;
} gpuipc_remote_copy_t;

typedef enum {
    /* After these two the copy is not the caller's to touch until it is called back. */
    GPUIPC_REMOTE_STARTED,
    GPUIPC_REMOTE_ASKING,
    GPUIPC_REMOTE_NO_ROOM,
    /* These two set the error. */
    GPUIPC_REMOTE_OPEN_FAILED,
    GPUIPC_REMOTE_COPY_FAILED,
} gpuipc_remote_outcome_t;

/* The first four fields are set by the caller. */
void gpuipc_remote_init(gpuipc_remote_t *remote);
/* From progress, once `has_answered` is set. */
void gpuipc_remote_resume(gpuipc_remote_t *remote);

/* Only maps. After GPUIPC_REMOTE_STARTED the caller holds the import, and puts it. */
gpuipc_remote_outcome_t gpuipc_remote_map(gpuipc_remote_t *remote, gpuipc_remote_copy_t *copy);

gpuipc_remote_outcome_t gpuipc_remote_copy_start(gpuipc_remote_t *remote,
                                                 gpuipc_remote_copy_t *copy, uint32_t stream);

/* The same where this process can reach the other side already, at `there`. */
bool gpuipc_remote_copy_submit(gpuipc_remote_copy_t *copy, uint32_t stream, char *there,
                               bool for_kernel);

/* Counts and logs why the caller takes another path. */
void gpuipc_remote_count_fallback(const gpuipc_env_t *env, gpuipc_remote_outcome_t outcome);

#endif
