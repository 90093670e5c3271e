#include "channel/channel.h"

#include "util/hash.h"
#include "util/thread.h"

#include <assert.h>
#include <string.h>

/* Keeps a flood of records from starving the transfers and the caller's other duties. */
enum {
    RECORDS_PER_VISIT = 64
};

/* In each peer. */
typedef struct {
    gpuipc_fifo_t records;
    _Atomic uint32_t count;
    /* Those that have left, and whose `sent` is due. The channel's count includes them. */
    gpuipc_fifo_t written;
    _Atomic bool has_written;
} pending_t;

void gpuipc_channel_init(gpuipc_channel_t *channel, const gpuipc_env_t *env, gpuipc_node_t *node)
{
    channel->env = env;
    channel->node = node;
    channel->in_peers = gpuipc_node_reserve_in_peers(node, sizeof(pending_t));
    gpuipc_lock_init(&channel->lock, GPUIPC_LOCK_QUEUE);
}

uint16_t gpuipc_channel_register(gpuipc_channel_t *channel, gpuipc_handler_t handler)
{
    assert(channel->handler_count < GPUIPC_MOST_OWN_TAGS);
    channel->handlers[channel->handler_count] = handler;
    return (uint16_t) (GPUIPC_FIRST_OWN_TAG + channel->handler_count++);
}

void gpuipc_channel_close(gpuipc_channel_t *channel)
{
    atomic_store(&channel->node->segment->closed, 1);
}

static void attach(const gpuipc_channel_t *channel, gpuipc_peer_t *peer)
{
    if (gpuipc_node_attach(channel->node, peer) == NULL && !atomic_load(&peer->ended)) {
        gpuipc_fatal(&channel->env->report, "cannot reach the shared memory of a peer: %s",
                     gpuipc_error());
    }
}

static bool reserve(const gpuipc_channel_t *channel, gpuipc_peer_t *peer, uint16_t tag, size_t size,
                    gpuipc_reservation_t *reservation)
{
    gpuipc_segment_t *segment = atomic_load(&peer->segment);
    if (segment == NULL ||
        !gpuipc_queue_reserve(gpuipc_segment_inbox(segment), size, reservation)) {
        return false;
    }
    reservation->record->tag = tag;
    reservation->record->device_mark =
        atomic_load_explicit(&channel->node->marks.own, memory_order_relaxed);
    reservation->record->sender = channel->node->address.token;
    return true;
}

/* A peer may end while answers to it are due. A record to it then counts as written. */
static bool write_record(const gpuipc_channel_t *channel, gpuipc_peer_t *peer,
                         const gpuipc_outgoing_t *record)
{
    const struct iovec *parts = record->parts;
    gpuipc_reservation_t reservation;
    if (!reserve(channel, peer, record->tag, parts[0].iov_len + parts[1].iov_len, &reservation)) {
        const gpuipc_segment_t *segment = atomic_load(&peer->segment);
        return segment == NULL || atomic_load(&segment->closed) != 0;
    }
    memcpy(reservation.body, parts[0].iov_base, parts[0].iov_len);
    if (parts[1].iov_len > 0) {
        memcpy((char *) reservation.body + parts[0].iov_len, parts[1].iov_base, parts[1].iov_len);
    }
    gpuipc_queue_publish(&reservation);
    return true;
}

static bool has_pending(const gpuipc_channel_t *channel, gpuipc_peer_t *peer)
{
    const pending_t *pending = gpuipc_peer_room(peer, channel->in_peers);
    return atomic_load_explicit(&pending->count, memory_order_acquire) > 0;
}

bool gpuipc_channel_reserve(gpuipc_channel_t *channel, gpuipc_peer_t *peer, uint16_t tag,
                            size_t size, gpuipc_reservation_t *reservation)
{
    attach(channel, peer);
    return !has_pending(channel, peer) && reserve(channel, peer, tag, size, reservation);
}

bool gpuipc_channel_try_send(gpuipc_channel_t *channel, gpuipc_peer_t *peer,
                             const gpuipc_outgoing_t *record)
{
    attach(channel, peer);
    return !has_pending(channel, peer) && write_record(channel, peer, record);
}

void gpuipc_channel_send_later(gpuipc_channel_t *channel, gpuipc_peer_t *peer,
                               gpuipc_outgoing_t *record)
{
    pending_t *pending = gpuipc_peer_room(peer, channel->in_peers);
    gpuipc_lock(&channel->lock);
    gpuipc_fifo_push(&pending->records, &record->item);
    atomic_fetch_add(&pending->count, 1);
    atomic_fetch_add(&channel->pending_count, 1);
    gpuipc_unlock(&channel->lock);
}

static void free_copy(gpuipc_outgoing_t *record, bool at_end)
{
    (void) at_end;
    free(record);
}

void gpuipc_channel_send(gpuipc_channel_t *channel, gpuipc_peer_t *peer, uint16_t tag, void *body,
                         size_t size)
{
    const gpuipc_outgoing_t record = {.tag = tag, .parts = {{body, size}}, .sent = free_copy};
    if (!gpuipc_channel_try_send(channel, peer, &record)) {
        gpuipc_outgoing_t *copy = gpuipc_must_allocate(channel->env, sizeof(*copy) + size);
        *copy = record;
        copy->parts[0].iov_base = memcpy(copy + 1, body, size);
        gpuipc_channel_send_later(channel, peer, copy);
    }
}

/* Under the lock. False if the inbox is full. */
static bool write_pending(const gpuipc_channel_t *channel, gpuipc_peer_t *peer)
{
    pending_t *pending = gpuipc_peer_room(peer, channel->in_peers);
    while (pending->records.first != NULL) {
        const gpuipc_outgoing_t *record =
            GPUIPC_CONTAINER(pending->records.first, gpuipc_outgoing_t, item);
        if (record->is_incomplete || !write_record(channel, peer, record)) {
            return record->is_incomplete;
        }
        gpuipc_fifo_push(&pending->written, gpuipc_fifo_pop(&pending->records));
        atomic_store_explicit(&pending->has_written, true, memory_order_relaxed);
        atomic_fetch_sub(&pending->count, 1);
    }
    return true;
}

void gpuipc_channel_complete(gpuipc_channel_t *channel, gpuipc_peer_t *peer,
                             gpuipc_outgoing_t *record)
{
    gpuipc_lock(&channel->lock);
    record->is_incomplete = false;
    (void) write_pending(channel, peer);
    gpuipc_unlock(&channel->lock);
}

/* Sends those of the peer's pending records that fit, and counts them. False if one did not. */
static bool retry(gpuipc_channel_t *channel, gpuipc_peer_t *peer, bool at_end, int *count)
{
    pending_t *pending = gpuipc_peer_room(peer, channel->in_peers);
    gpuipc_lock(&channel->lock);
    bool had_room = write_pending(channel, peer);
    gpuipc_fifo_t sent = gpuipc_fifo_take(&pending->written);
    atomic_store_explicit(&pending->has_written, false, memory_order_relaxed);
    gpuipc_unlock(&channel->lock);
    for (; sent.first != NULL; ++*count) {
        gpuipc_outgoing_t *record = GPUIPC_FIFO_POP(&sent, gpuipc_outgoing_t, item);
        atomic_fetch_sub(&channel->pending_count, 1);
        record->sent(record, at_end);
    }
    return had_room;
}

int gpuipc_channel_send_pending(gpuipc_channel_t *channel)
{
    int count = 0;
    gpuipc_peer_t *peer = NULL;
    while (atomic_load_explicit(&channel->pending_count, memory_order_relaxed) > 0 &&
           (peer = gpuipc_node_walk(channel->node, peer)) != NULL) {
        const pending_t *pending = gpuipc_peer_room(peer, channel->in_peers);
        if (has_pending(channel, peer) ||
            atomic_load_explicit(&pending->has_written, memory_order_relaxed)) {
            (void) retry(channel, peer, false, &count);
        }
    }
    return count;
}

void gpuipc_channel_flush(gpuipc_channel_t *channel, gpuipc_peer_t *peer)
{
    for (int count = 0; !retry(channel, peer, true, &count); gpuipc_pause()) {
        gpuipc_channel_close(channel);
    }
}

_Thread_local bool gpuipc_is_receiving;

int gpuipc_channel_receive(gpuipc_channel_t *channel)
{
    gpuipc_node_t *node = channel->node;
    gpuipc_queue_t *inbox = gpuipc_segment_inbox(node->segment);
    if (atomic_exchange_explicit(&channel->reading, true, memory_order_acquire)) {
        return 0;
    }
    int count = 0;
    gpuipc_record_t *record = NULL;
    for (; count < RECORDS_PER_VISIT && (record = gpuipc_queue_peek(inbox)) != NULL; count++) {
        uint16_t mark = record->sender != node->address.token ? record->device_mark : 0;
        atomic_store_explicit(&node->marks.seen[mark % GPUIPC_MARKS], true, memory_order_relaxed);
        /* The handshake has added whoever can write here. */
        const gpuipc_received_t received = {gpuipc_node_find(node, record->sender), record->tag,
                                            gpuipc_queue_body(inbox, record), record->size};
        const gpuipc_handler_t *handler =
            record->tag < GPUIPC_FIRST_OWN_TAG
                ? &channel->mpi_handler
                : &channel->handlers[record->tag - GPUIPC_FIRST_OWN_TAG];
        gpuipc_is_receiving = true;
        handler->receive(handler->state, &received);
        gpuipc_is_receiving = false;
        gpuipc_queue_pop(inbox, record);
    }
    atomic_store_explicit(&channel->reading, false, memory_order_release);
    return count;
}
