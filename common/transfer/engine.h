/*
 * The engine: all of the transport that knows nothing of MPI. It carries records to the peers'
 * inboxes, large messages by gets (get.h), and puts and gets in windows (access.h). Its caller owns
 * it. Any thread may call anything but create and destroy.
 *
 * `lock` guards the transfers. It is taken before any lock of the cache, and is never held while a
 * function of the caller's runs, save those of the report.
 */
#ifndef GPUIPC_TRANSFER_ENGINE_H
#define GPUIPC_TRANSFER_ENGINE_H

#include "transfer/fence.h"
#include "transfer/link.h"
#include "transfer/locality.h"

/* Tags below this are the caller's. */
enum {
    GPUIPC_TAG_PULL = 256,
    GPUIPC_TAG_HANDLE,
    GPUIPC_TAG_PUT,
    GPUIPC_TAG_PUT_DONE,
    GPUIPC_TAG_EXPOSE,
    GPUIPC_TAG_EXPOSED,
    GPUIPC_TAG_ATOMIC,
    GPUIPC_TAG_ATOMIC_DONE
};

/* `peer` is NULL if it has not been added yet. The body is valid during the call. */
typedef void gpuipc_deliver_t(gpuipc_peer_t *peer, uint8_t tag, void *body, size_t size);

typedef struct {
    const gpuipc_env_t *env;
    gpuipc_deliver_t *deliver;
    gpuipc_node_t node;
    gpuipc_cache_t cache;
    gpuipc_queue_t *inbox;
    _Atomic bool reading;
    /* Where those answers are written. Its pages are touched by nothing else. */
    gpuipc_record_t *nowhere;
    _Atomic bool warned;
    /* How many atomic operations we have offered to their targets. */
    _Atomic uint64_t tickets;
    gpuipc_posts_t posts;
    /* `posts` if the caller notes each receive buffer there before it is written to, or NULL. */
    _Atomic(gpuipc_posts_t *) receive_posts;

    /* For blocking.c, with one thread only: how much of which bounce buffer is in flight. */
    bool may_defer;
    gpuipc_gpu_t *deferred_on;
    size_t deferred_bytes;

    /* The mark of the gpu that we used last, and a bit for each mark that a peer has sent. */
    _Atomic uint16_t mark;
    _Atomic uint64_t peer_marks[GPUIPC_MARKS / 64];
    _Atomic(gpuipc_gpu_t *) gpus_by_ordinal[GPUIPC_MAX_DEVICES];

    /* Gets, pushes, accesses and letters that need progress. */
    _Atomic uint32_t work;
    pthread_mutex_t lock;
    gpuipc_gpu_t *gpus;
    int32_t device_rings;
    bool host_ring_placed;
    gpuipc_inlet_t host_inlet;
    gpuipc_pin_t host_pin;
    /* The caller may set its source before the first transfer. */
    gpuipc_topology_t topology;
    /* Gets: behind a fence, with a request that found the inbox full, and to be reported. */
    gpuipc_fifo_t fenced;
    gpuipc_fifo_t unsent;
    gpuipc_fifo_t finished;
    gpuipc_fifo_t pushes;
    /* Records about windows that found an inbox full. */
    gpuipc_fifo_t letters;
} gpuipc_engine_t;

/* Starts no thread and calls no driver. Returns NULL and sets the error on failure. */
gpuipc_engine_t *gpuipc_engine_create(const gpuipc_env_t *env, gpuipc_deliver_t *deliver);
void gpuipc_engine_destroy(gpuipc_engine_t *engine);

/* As gpuipc_node_add. */
gpuipc_peer_t *gpuipc_engine_add_peer(gpuipc_engine_t *engine, const void *address, size_t size);
/* Lets go of the peer's memory, and has it let go of ours. It may be added again. */
void gpuipc_engine_drop_peer(gpuipc_engine_t *engine, gpuipc_peer_t *peer);

/* Tells the peers that the inbox is read no more, so that none waits for room in it. */
void gpuipc_engine_close_inbox(gpuipc_engine_t *engine);

/*
 * Makes room for a record, which the caller fills and publishes. False if the inbox is full. A peer
 * may end while answers to it are due, and those go nowhere.
 */
bool gpuipc_engine_reserve(gpuipc_engine_t *engine, gpuipc_peer_t *peer, uint16_t tag, size_t size,
                           gpuipc_reservation_t *reservation);

/*
 * Delivers records and advances transfers. Returns how many things happened. `one_thread` promises
 * that no other thread calls the engine meanwhile.
 */
int gpuipc_engine_progress(gpuipc_engine_t *engine, bool one_thread);

/* Gives the node's one warning, if `size` is large enough to deserve it. */
void gpuipc_engine_warn(gpuipc_engine_t *engine, uint64_t size, const char *cause);

/* For the other files of this directory. */

/* The calling thread is inside `deliver`. */
extern _Thread_local bool gpuipc_delivering;

/* Sends a record that is ready. False if the inbox is full. */
bool gpuipc_engine_post(gpuipc_engine_t *engine, gpuipc_peer_t *peer, uint16_t tag,
                        const void *body, size_t size);

/* The gpu of a device buffer. Not under the lock. */
gpuipc_gpu_t *gpuipc_engine_gpu(gpuipc_engine_t *engine, const gpuipc_buffer_t *buffer);

/* Under the lock. Sees that the gpu has a home. */
void gpuipc_engine_house(gpuipc_engine_t *engine, gpuipc_gpu_t *gpu, const gpuipc_buffer_t *buffer);

/* Whether a peer competes with this process for turns on the gpu. */
bool gpuipc_engine_shares(const gpuipc_engine_t *engine, const gpuipc_gpu_t *gpu);

#endif
