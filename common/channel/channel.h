/*
 * Records between processes: each goes into its receiver's inbox, and there to the handler of its
 * tag. A record that finds the inbox full is pending, and later ones to that peer wait behind it.
 * The engine owns the channel. Any thread may send and poll; one at a time runs handlers, and they
 * are brief.
 */
#ifndef GPUIPC_CHANNEL_CHANNEL_H
#define GPUIPC_CHANNEL_CHANNEL_H

#include "device/env.h"
#include "node/node.h"
#include "util/fifo.h"

#include <sys/uio.h>

enum {
    /* The tags below this are those of the MPI library. */
    GPUIPC_FIRST_OWN_TAG = 256,
    GPUIPC_MOST_OWN_TAGS = 32
};

/* The body is aligned to 8 bytes, and valid while the handler runs. */
typedef struct {
    gpuipc_peer_t *peer;
    uint16_t tag;
    void *body;
    size_t size;
} gpuipc_received_t;

typedef struct {
    void (*receive)(void *state, const gpuipc_received_t *record);
    void *state;
} gpuipc_handler_t;

typedef struct gpuipc_outgoing {
    uint16_t tag;
    struct iovec parts[2];
    /* For one that was pending. `at_end` means that it went as its peer was dropped. */
    void (*sent)(struct gpuipc_outgoing *record, bool at_end);
    /* It keeps its place among the pending ones until gpuipc_channel_complete. */
    bool is_incomplete;
    gpuipc_fifo_item_t item;
} gpuipc_outgoing_t;

typedef struct {
    const gpuipc_env_t *env;
    gpuipc_node_t *node;
    size_t in_peers;
    /* The transport sets this one before it adds a peer. */
    gpuipc_handler_t mpi_handler;
    gpuipc_handler_t handlers[GPUIPC_MOST_OWN_TAGS];
    uint16_t handler_count;
    _Atomic bool reading;
    /* Guards the pending records, which lie in each peer. */
    gpuipc_lock_t lock;
    _Atomic uint32_t pending_count;
} gpuipc_channel_t;

/* The object must be zero. */
void gpuipc_channel_init(gpuipc_channel_t *channel, const gpuipc_env_t *env, gpuipc_node_t *node);

/* Returns a new tag. Every process registers the same handlers in the same order. */
uint16_t gpuipc_channel_register(gpuipc_channel_t *channel, gpuipc_handler_t handler);

/* Makes room for a record, which the caller fills and publishes. False if there is none now. */
bool gpuipc_channel_reserve(gpuipc_channel_t *channel, gpuipc_peer_t *peer, uint16_t tag,
                            size_t size, gpuipc_reservation_t *reservation);
/* Sends the record now, or does nothing and returns false. */
bool gpuipc_channel_try_send(gpuipc_channel_t *channel, gpuipc_peer_t *peer,
                             const gpuipc_outgoing_t *record);
/* Makes the record pending. It is the channel's until `sent` is called. */
void gpuipc_channel_send_later(gpuipc_channel_t *channel, gpuipc_peer_t *peer,
                               gpuipc_outgoing_t *record);
/* Sends it and those behind it, as far as they fit. Their `sent` is left to progress. */
void gpuipc_channel_complete(gpuipc_channel_t *channel, gpuipc_peer_t *peer,
                             gpuipc_outgoing_t *record);
/* Sends now, or keeps a copy pending. */
void gpuipc_channel_send(gpuipc_channel_t *channel, gpuipc_peer_t *peer, uint16_t tag, void *body,
                         size_t size);

/* This thread is inside a handler, and no other can receive meanwhile. */
extern _Thread_local bool gpuipc_is_receiving;

static inline bool gpuipc_channel_has_records(const gpuipc_channel_t *channel)
{
    return gpuipc_queue_peek(gpuipc_segment_inbox(channel->node->segment)) != NULL;
}

/* Each returns how many records it has handled. */
int gpuipc_channel_receive(gpuipc_channel_t *channel);
int gpuipc_channel_send_pending(gpuipc_channel_t *channel);

/* For a peer that is being dropped: waits until its first pending record, if any, is incomplete. */
void gpuipc_channel_flush(gpuipc_channel_t *channel, gpuipc_peer_t *peer);
/* Tells the peers that the inbox is read no more, so that none waits for room in it. */
void gpuipc_channel_close(gpuipc_channel_t *channel);

#endif
