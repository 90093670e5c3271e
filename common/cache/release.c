#include "cache/release.h"

#include "util/thread.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

/* An idle peer answers within this time, and waking from a sleep would add much to it. */
#define POLL_TIME GPUIPC_MILLISECOND

/* Set above the ticket that a peer has missed, in the word that we keep for it. */
#define OVERDUE ((uint64_t) 1 << 32)

typedef gpuipc_release_requests_t requests_t;

void gpuipc_releaser_init(gpuipc_releaser_t *releaser, gpuipc_node_t *node,
                          const gpuipc_exposed_t *exposed, gpuipc_imports_t *imports)
{
    releaser->node = node;
    releaser->exposed = exposed;
    releaser->imports = imports;
    releaser->in_segments = gpuipc_node_reserve_in_segments(
        node, sizeof(requests_t) + gpuipc_queue_footprint(GPUIPC_RELEASE_CELLS, 0));
    releaser->in_peers = gpuipc_node_reserve_in_peers(node, sizeof(_Atomic uint64_t));
}

static requests_t *own_requests(const gpuipc_releaser_t *releaser)
{
    return gpuipc_segment_room(releaser->node->segment, releaser->in_segments);
}

static gpuipc_queue_t *queue_of(requests_t *requests)
{
    return (void *) (requests + 1);
}

/* A queue's length of records covers all that were asked for before this call. */
static void serve_queue(gpuipc_releaser_t *releaser)
{
    gpuipc_queue_t *queue = queue_of(own_requests(releaser));
    uint32_t left = queue->cell_count;
    while (left > 0 && !gpuipc_queue_is_empty(queue) && !atomic_load(&releaser->stop)) {
        gpuipc_record_t *record = gpuipc_queue_peek(queue);
        if (record == NULL) {
            gpuipc_pause();
            continue;
        }
        uint64_t owner = record->sender;
        uint64_t id = 0;
        memcpy(&id, record->body, sizeof(id));
        gpuipc_queue_pop(queue, record);
        if (!gpuipc_process_is_exiting()) {
            gpuipc_imports_release(releaser->imports, owner, id);
        }
        left--;
    }
    if (atomic_exchange(&own_requests(releaser)->overflow, 0) != 0 &&
        !gpuipc_process_is_exiting()) {
        gpuipc_imports_close_idle(releaser->imports, NULL);
    }
}

static void acknowledge(requests_t *requests, uint32_t ticket)
{
    atomic_store(&requests->served, ticket);
    gpuipc_wake(&requests->served);
}

static void *serve(void *argument)
{
    gpuipc_releaser_t *releaser = argument;
    requests_t *requests = own_requests(releaser);
    for (;;) {
        uint32_t asked = atomic_load(&requests->asked);
        if (atomic_load(&releaser->stop)) {
            return NULL;
        }
        serve_queue(releaser);
        acknowledge(requests, asked);
        gpuipc_sleep_on(&requests->asked, asked, GPUIPC_NEVER);
    }
}

bool gpuipc_releaser_start(gpuipc_releaser_t *releaser)
{
    gpuipc_queue_init(queue_of(own_requests(releaser)), GPUIPC_RELEASE_CELLS, 0);
    releaser->running = gpuipc_thread_start(&releaser->thread, "gpuipc-release", serve, releaser);
    atomic_store(&own_requests(releaser)->listening, releaser->running);
    return releaser->running;
}

static uint32_t wake_helper(requests_t *requests)
{
    uint32_t ticket = atomic_fetch_add(&requests->asked, 1) + 1;
    gpuipc_wake(&requests->asked);
    return ticket;
}

void gpuipc_releaser_stop(gpuipc_releaser_t *releaser)
{
    if (!releaser->running) {
        return;
    }
    requests_t *requests = own_requests(releaser);
    atomic_store(&releaser->stop, true);
    (void) wake_helper(requests);
    pthread_join(releaser->thread, NULL);
    releaser->running = false;
    atomic_store(&requests->listening, 0);
    acknowledge(requests, atomic_load(&requests->asked));
}

/* A peer that does not listen has mapped nothing, or closes nothing before it ends. */
static requests_t *listener(const gpuipc_releaser_t *releaser, gpuipc_peer_t *peer)
{
    gpuipc_segment_t *segment = atomic_load(&peer->segment);
    requests_t *requests =
        segment != NULL ? gpuipc_segment_room(segment, releaser->in_segments) : NULL;
    return requests != NULL && atomic_load(&requests->listening) != 0 ? requests : NULL;
}

static uint32_t ask(requests_t *requests, uint64_t owner, uint64_t id)
{
    gpuipc_reservation_t reservation;
    if (gpuipc_queue_reserve(queue_of(requests), sizeof(id), &reservation)) {
        reservation.record->sender = owner;
        memcpy(reservation.body, &id, sizeof(id));
        gpuipc_queue_publish(&reservation);
    } else {
        atomic_store(&requests->overflow, 1);
    }
    return wake_helper(requests);
}

/* Without memory to remember the ticket, the peer is asked all the same, and not waited for. */
static void ask_holder(const gpuipc_releaser_t *releaser, gpuipc_exported_t *record,
                       gpuipc_peer_t *peer)
{
    requests_t *requests = listener(releaser, peer);
    if (requests == NULL) {
        return;
    }
    uint32_t ticket = ask(requests, releaser->node->address.token, record->export.id);
    gpuipc_holder_t *asked = realloc(record->holders, (record->holder_count + 1) * sizeof(*asked));
    if (asked != NULL) {
        asked[record->holder_count++] = (gpuipc_holder_t){.peer = peer, .ticket = ticket};
        record->holders = asked;
    }
}

static void ask_window_users(const gpuipc_releaser_t *releaser, gpuipc_exported_t *record)
{
    gpuipc_exposed_remove(releaser->exposed, record->export.id);
    for (gpuipc_peer_t *peer = gpuipc_node_walk(releaser->node, NULL); peer != NULL;
         peer = gpuipc_node_walk(releaser->node, peer)) {
        if (gpuipc_exposed_may_be_used_by(releaser->exposed, peer, record->export.id)) {
            ask_holder(releaser, record, peer);
        }
    }
}

void gpuipc_release_ask(const gpuipc_releaser_t *releaser, gpuipc_exported_t *records)
{
    for (gpuipc_exported_t *record = records; record != NULL; record = record->next) {
        gpuipc_holder_t *told = record->holders;
        size_t count = record->holder_count;
        record->holders = NULL;
        record->holder_count = 0;
        for (size_t i = 0; i < count; i++) {
            if (told[i].peer != NULL) {
                ask_holder(releaser, record, told[i].peer);
            } else {
                ask_window_users(releaser, record);
            }
        }
        free(told);
    }
}

static bool has_reached(uint32_t served, uint32_t ticket)
{
    return served - ticket <= INT32_MAX;
}

static bool wait_for(const gpuipc_releaser_t *releaser, const gpuipc_holder_t *holder,
                     uint64_t deadline)
{
    uint64_t sleep_from = gpuipc_now() + POLL_TIME;
    _Atomic uint64_t *missed = gpuipc_peer_room(holder->peer, releaser->in_peers);
    requests_t *requests = NULL;
    while ((requests = listener(releaser, holder->peer)) != NULL) {
        uint32_t served = atomic_load(&requests->served);
        uint64_t overdue = atomic_load(missed);
        if (overdue != 0 && !has_reached(served, (uint32_t) overdue)) {
            return true;
        }
        (void) atomic_compare_exchange_strong(missed, &overdue, 0);
        if (has_reached(served, holder->ticket)) {
            return true;
        }
        if (gpuipc_now() >= deadline) {
            atomic_store(missed, OVERDUE | holder->ticket);
            return false;
        }
        if (gpuipc_now() < sleep_from) {
            sched_yield();
        } else {
            gpuipc_sleep_on(&requests->served, served, deadline);
        }
    }
    return true;
}

bool gpuipc_release_wait(const gpuipc_releaser_t *releaser, const gpuipc_exported_t *records,
                         uint64_t deadline)
{
    bool in_time = true;
    for (const gpuipc_exported_t *record = records; record != NULL; record = record->next) {
        for (size_t i = 0; i < record->holder_count; i++) {
            in_time &= wait_for(releaser, &record->holders[i], deadline);
        }
    }
    return in_time;
}

void gpuipc_release_all(const gpuipc_releaser_t *releaser, gpuipc_peer_t *peer, uint64_t deadline)
{
    requests_t *requests = listener(releaser, peer);
    if (requests != NULL) {
        const gpuipc_holder_t holder = {
            .peer = peer, .ticket = ask(requests, releaser->node->address.token, GPUIPC_EVERY_ID)};
        (void) wait_for(releaser, &holder, deadline);
    }
}
