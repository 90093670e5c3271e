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
} pending_t;

bool gpuipc_channel_init(gpuipc_channel_t *channel, const gpuipc_env_t *env, gpuipc_node_t *node)
{
    channel->env = env;
    channel->node = node;
    channel->in_peers = gpuipc_node_reserve_in_peers(node, sizeof(pending_t));
    gpuipc_lock_init(&channel->lock, GPUIPC_LOCK_QUEUE);
    channel->discarded = aligned_alloc(GPUIPC_CACHE_LINE, env->settings.inbox_size);
    return channel->discarded != NULL;
}

void gpuipc_channel_destroy(gpuipc_channel_t *channel)
{
    free(channel->discarded);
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

/* A peer may end while answers to it are due. */
static bool reserve_in(const gpuipc_channel_t *channel, gpuipc_segment_t *segment, uint16_t tag,
                       size_t size, gpuipc_reservation_t *reservation)
{
    if (segment == NULL ||
        !gpuipc_queue_reserve(gpuipc_segment_inbox(segment), size, reservation)) {
        *reservation =
            (gpuipc_reservation_t){.record = channel->discarded, .body = channel->discarded + 1};
        return segment == NULL || atomic_load(&segment->closed) != 0;
    }
    reservation->record->tag = tag;
    reservation->record->device_mark =
        atomic_load_explicit(&channel->node->marks.own, memory_order_relaxed);
    reservation->record->sender = channel->node->address.token;
    return true;
}

bool gpuipc_channel_reserve(gpuipc_channel_t *channel, gpuipc_peer_t *peer, uint16_t tag,
                            size_t size, gpuipc_reservation_t *reservation)
{
    gpuipc_segment_t *segment = gpuipc_node_attach(channel->node, peer);
    if (segment == NULL && !atomic_load(&peer->ended)) {
        gpuipc_fatal(&channel->env->report, "cannot reach the shared memory of a peer: %s",
                     gpuipc_error());
    }
    const pending_t *pending = gpuipc_peer_room(peer, channel->in_peers);
    return atomic_load_explicit(&pending->count, memory_order_relaxed) == 0 &&
           reserve_in(channel, segment, tag, size, reservation);
}

static size_t size_of(const gpuipc_outgoing_t *record)
{
    return record->parts[0].iov_len + record->parts[1].iov_len;
}

static bool publish(const gpuipc_outgoing_t *record, const gpuipc_reservation_t *reservation)
{
    const struct iovec *parts = record->parts;
    memcpy(reservation->body, parts[0].iov_base, parts[0].iov_len);
    if (parts[1].iov_len > 0) {
        memcpy((char *) reservation->body + parts[0].iov_len, parts[1].iov_base, parts[1].iov_len);
    }
    gpuipc_queue_publish(reservation);
    return true;
}

bool gpuipc_channel_try_send(gpuipc_channel_t *channel, gpuipc_peer_t *peer,
                             const gpuipc_outgoing_t *record)
{
    gpuipc_reservation_t reservation;
    return gpuipc_channel_reserve(channel, peer, record->tag, size_of(record), &reservation) &&
           publish(record, &reservation);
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

/* Under the lock. Moves what fits from the pending records to `sent`. True if that was all. */
static bool retry(gpuipc_channel_t *channel, gpuipc_peer_t *peer, gpuipc_fifo_t *sent)
{
    pending_t *pending = gpuipc_peer_room(peer, channel->in_peers);
    gpuipc_fifo_t *records = &pending->records;
    while (records->first != NULL) {
        const gpuipc_outgoing_t *record = GPUIPC_CONTAINER(records->first, gpuipc_outgoing_t, item);
        gpuipc_reservation_t reservation;
        if (!reserve_in(channel, atomic_load(&peer->segment), record->tag, size_of(record),
                        &reservation)) {
            return false;
        }
        (void) publish(record, &reservation);
        gpuipc_fifo_push(sent, gpuipc_fifo_pop(records));
        atomic_fetch_sub(&pending->count, 1);
        atomic_fetch_sub(&channel->pending_count, 1);
    }
    return true;
}

static int report_sent(gpuipc_fifo_t *sent, bool at_end)
{
    int count = 0;
    gpuipc_outgoing_t *record = NULL;
    for (; (record = GPUIPC_FIFO_POP(sent, gpuipc_outgoing_t, item)) != NULL; count++) {
        record->sent(record, at_end);
    }
    return count;
}

int gpuipc_channel_send_pending(gpuipc_channel_t *channel)
{
    if (atomic_load_explicit(&channel->pending_count, memory_order_relaxed) == 0 ||
        !gpuipc_try_lock(&channel->lock)) {
        return 0;
    }
    gpuipc_fifo_t sent = {0};
    for (gpuipc_peer_t *peer = NULL; (peer = gpuipc_node_walk(channel->node, peer)) != NULL;) {
        (void) retry(channel, peer, &sent);
    }
    gpuipc_unlock(&channel->lock);
    return report_sent(&sent, false);
}

void gpuipc_channel_flush(gpuipc_channel_t *channel, gpuipc_peer_t *peer)
{
    gpuipc_fifo_t sent = {0};
    gpuipc_lock(&channel->lock);
    while (!retry(channel, peer, &sent)) {
        gpuipc_unlock(&channel->lock);
        gpuipc_channel_close(channel);
        gpuipc_pause();
        gpuipc_lock(&channel->lock);
    }
    gpuipc_unlock(&channel->lock);
    (void) report_sent(&sent, true);
}

int gpuipc_channel_receive(gpuipc_channel_t *channel)
{
    gpuipc_node_t *node = channel->node;
    gpuipc_queue_t *inbox = gpuipc_segment_inbox(node->segment);
    if (gpuipc_queue_peek(inbox) == NULL ||
        atomic_exchange_explicit(&channel->reading, true, memory_order_acquire)) {
        return 0;
    }
    int count = 0;
    gpuipc_record_t *record = NULL;
    for (; count < RECORDS_PER_VISIT && (record = gpuipc_queue_peek(inbox)) != NULL; count++) {
        atomic_store_explicit(&node->marks.seen[record->device_mark % GPUIPC_MARKS], true,
                              memory_order_relaxed);
        /* The handshake has added whoever can write here. */
        const gpuipc_received_t received = {gpuipc_node_find(node, record->sender), record->tag,
                                            gpuipc_queue_body(inbox, record), record->size};
        const gpuipc_handler_t *handler =
            record->tag < GPUIPC_FIRST_OWN_TAG
                ? &channel->mpi_handler
                : &channel->handlers[record->tag - GPUIPC_FIRST_OWN_TAG];
        handler->receive(handler->state, &received);
        gpuipc_queue_pop(inbox, record);
    }
    atomic_store_explicit(&channel->reading, false, memory_order_release);
    return count;
}
