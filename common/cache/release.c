#include "cache/release.h"

#include "util/thread.h"

#include <sched.h>
#include <string.h>

/* An idle peer answers within this time, and waking from a sleep would add much to it. */
#define POLL_TIME GPUIPC_MILLISECOND

/* Set in a peer's `overdue` above the ticket that it missed. */
#define OVERDUE ((uint64_t) 1 << 32)

/* A queue's length of records covers all that were asked for before this call. */
static void serve_queue(gpuipc_releaser_t *releaser)
{
    gpuipc_queue_t *queue = gpuipc_segment_releases(releaser->segment);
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
    if (atomic_exchange(&releaser->segment->release_overflow, 0) != 0 &&
        !gpuipc_process_is_exiting()) {
        gpuipc_imports_close_idle(releaser->imports, NULL);
    }
}

static void acknowledge(gpuipc_segment_t *segment, uint32_t ticket)
{
    atomic_store(&segment->release_served, ticket);
    gpuipc_wake(&segment->release_served);
}

static void *serve(void *argument)
{
    gpuipc_releaser_t *releaser = argument;
    gpuipc_segment_t *segment = releaser->segment;
    for (;;) {
        uint32_t asked = atomic_load(&segment->release_asked);
        if (atomic_load(&releaser->stop)) {
            return NULL;
        }
        serve_queue(releaser);
        acknowledge(segment, asked);
        gpuipc_sleep_on(&segment->release_asked, asked, GPUIPC_NEVER);
    }
}

bool gpuipc_releaser_start(gpuipc_releaser_t *releaser, gpuipc_imports_t *imports,
                           gpuipc_segment_t *segment)
{
    releaser->imports = imports;
    releaser->segment = segment;
    releaser->running = gpuipc_thread_start(&releaser->thread, "gpuipc-release", serve, releaser);
    atomic_store(&segment->release_listening, releaser->running);
    return releaser->running;
}

static uint32_t ring_bell(gpuipc_segment_t *segment)
{
    uint32_t ticket = atomic_fetch_add(&segment->release_asked, 1) + 1;
    gpuipc_wake(&segment->release_asked);
    return ticket;
}

void gpuipc_releaser_stop(gpuipc_releaser_t *releaser)
{
    if (!releaser->running) {
        return;
    }
    gpuipc_segment_t *segment = releaser->segment;
    atomic_store(&releaser->stop, true);
    (void) ring_bell(segment);
    pthread_join(releaser->thread, NULL);
    releaser->running = false;
    atomic_store(&segment->release_listening, 0);
    acknowledge(segment, atomic_load(&segment->release_asked));
}

/* A peer that does not listen has mapped nothing, or closes nothing before it ends. */
static gpuipc_segment_t *listener(gpuipc_peer_t *peer)
{
    gpuipc_segment_t *segment = atomic_load(&peer->segment);
    return segment != NULL && atomic_load(&segment->release_listening) != 0 ? segment : NULL;
}

static uint32_t ask(gpuipc_segment_t *segment, uint64_t owner, uint64_t id)
{
    gpuipc_reservation_t reservation;
    if (gpuipc_queue_reserve(gpuipc_segment_releases(segment), sizeof(id), &reservation)) {
        reservation.record->sender = owner;
        memcpy(reservation.body, &id, sizeof(id));
        gpuipc_queue_publish(&reservation);
    } else {
        atomic_store(&segment->release_overflow, 1);
    }
    return ring_bell(segment);
}

void gpuipc_release_ask(const gpuipc_node_t *node, gpuipc_exported_t *records)
{
    for (gpuipc_exported_t *record = records; record != NULL; record = record->next) {
        size_t asked = 0;
        gpuipc_segment_conceal(node->segment, record->export.id);
        for (size_t i = 0; i < record->holder_count; i++) {
            gpuipc_peer_t *peer = record->holders[i].peer;
            gpuipc_segment_t *segment = listener(peer);
            if (segment != NULL) {
                uint32_t ticket = ask(segment, node->address.token, record->export.id);
                record->holders[asked++] = (gpuipc_holder_t){.peer = peer, .ticket = ticket};
            }
        }
        record->holder_count = asked;
    }
}

static bool has_reached(uint32_t served, uint32_t ticket)
{
    return served - ticket <= INT32_MAX;
}

static bool wait_for(const gpuipc_holder_t *holder, uint64_t deadline)
{
    uint64_t sleep_from = gpuipc_now() + POLL_TIME;
    gpuipc_segment_t *segment = NULL;
    while ((segment = listener(holder->peer)) != NULL) {
        uint32_t served = atomic_load(&segment->release_served);
        uint64_t overdue = atomic_load(&holder->peer->overdue);
        if (overdue != 0 && !has_reached(served, (uint32_t) overdue)) {
            return true;
        }
        (void) atomic_compare_exchange_strong(&holder->peer->overdue, &overdue, 0);
        if (has_reached(served, holder->ticket)) {
            return true;
        }
        if (gpuipc_now() >= deadline) {
            atomic_store(&holder->peer->overdue, OVERDUE | holder->ticket);
            return false;
        }
        if (gpuipc_now() < sleep_from) {
            sched_yield();
        } else {
            gpuipc_sleep_on(&segment->release_served, served, deadline);
        }
    }
    return true;
}

bool gpuipc_release_wait(const gpuipc_exported_t *records, uint64_t deadline)
{
    bool in_time = true;
    for (const gpuipc_exported_t *record = records; record != NULL; record = record->next) {
        for (size_t i = 0; i < record->holder_count; i++) {
            in_time &= wait_for(&record->holders[i], deadline);
        }
    }
    return in_time;
}
