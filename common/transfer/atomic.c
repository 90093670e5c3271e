#include "transfer/atomic.h"

#include "transfer/served.h"
#include "util/thread.h"

#include <assert.h>
#include <string.h>

/* About what the second system call would cost. */
#define OFFER_NANOSECONDS 1000

/*
 * The origin withdraws the offer, or the target takes it, by swapping the ticket for 0. No ticket
 * is used twice, so the origin may still look when the cell has gone to another record.
 */
typedef struct {
    _Atomic uint64_t ticket;
    uint64_t cookie;
    uint64_t address;
    uint64_t size;
    gpuipc_operation_t operation;
} offer_t;

static_assert(sizeof(offer_t) <= GPUIPC_QUEUE_INLINE, "an offer lies in its cell, and is aligned");

typedef struct {
    uint64_t cookie;
    uint64_t old;
} answer_t;

static uint64_t apply(const gpuipc_operation_t *operation, uint64_t old, uint64_t size)
{
    switch (operation->kind) {
    case GPUIPC_ATOMIC_ADD:
        return old + operation->operand;
    case GPUIPC_ATOMIC_AND:
        return old & operation->operand;
    case GPUIPC_ATOMIC_OR:
        return old | operation->operand;
    case GPUIPC_ATOMIC_XOR:
        return old ^ operation->operand;
    case GPUIPC_ATOMIC_SWAP_IF_EQUAL:
        return memcmp(&old, &operation->compare, size) == 0 ? operation->operand : old;
    default:
        return operation->operand;
    }
}

/* Only bytes that change are written: the caller may hold just a part of the word. */
static uint64_t changed_bytes(uint64_t old, uint64_t word, uint64_t size, uint64_t *first)
{
    uint64_t changes = (old ^ word) & UINT64_MAX >> (64 - 8 * size);
    *first = changes != 0 ? (uint64_t) __builtin_ctzll(changes) / 8 : 0;
    return changes != 0 ? 8 - (uint64_t) __builtin_clzll(changes) / 8 - *first : 0;
}

static void modify(gpuipc_access_t *access)
{
    gpuipc_atomic_t *atomic = GPUIPC_CONTAINER(access, gpuipc_atomic_t, access);
    const uint64_t old = atomic->word;
    uint64_t first = 0;
    memcpy(atomic->result, &old, access->size);
    atomic->word = apply(&atomic->operation, old, access->size);
    access->size = changed_bytes(old, atomic->word, access->size, &first);
    if (access->size == 0) {
        atomic->done(access);
        return;
    }
    access->local += first;
    access->remote += first;
    access->writes = true;
    access->done = atomic->done;
    gpuipc_access_start(access->engine, access);
}

/* A withdrawn offer stays in the inbox, and so spares the next ones the wait. */
static bool target_takes_over(gpuipc_engine_t *engine, gpuipc_atomic_t *atomic)
{
    const gpuipc_access_t *access = &atomic->access;
    gpuipc_segment_t *segment = gpuipc_node_attach(&engine->node, access->peer);
    gpuipc_reservation_t reservation;
    if (segment == NULL || !gpuipc_queue_is_empty(gpuipc_segment_inbox(segment)) ||
        !gpuipc_engine_reserve(engine, access->peer, GPUIPC_TAG_ATOMIC, sizeof(offer_t),
                               &reservation)) {
        return false;
    }
    uint64_t ticket = (engine->node.address.token + 2 * atomic_fetch_add(&engine->tickets, 1)) | 1;
    offer_t *offer = reservation.body;
    *offer = (offer_t){ticket, (uintptr_t) atomic, access->remote, access->size, atomic->operation};
    gpuipc_queue_publish(&reservation);
    uint64_t deadline = gpuipc_now() + OFFER_NANOSECONDS;
    while (atomic_load_explicit(&offer->ticket, memory_order_relaxed) == ticket) {
        if (gpuipc_now() >= deadline) {
            return !atomic_compare_exchange_strong(&offer->ticket, &ticket, 0);
        }
    }
    return true;
}

void gpuipc_atomic_start(gpuipc_engine_t *engine, gpuipc_atomic_t *atomic)
{
    gpuipc_access_t *access = &atomic->access;
    if (access->region.offer.source == GPUIPC_SOURCE_HOST && target_takes_over(engine, atomic)) {
        gpuipc_count(engine->env->counters, GPUIPC_COUNT_WINDOW_HOST, 1);
        return;
    }
    atomic->word = 0;
    access->engine = engine;
    access->local = (char *) &atomic->word;
    access->writes = false;
    access->done = modify;
    gpuipc_access_start(engine, access);
}

void gpuipc_atomic_serve(gpuipc_engine_t *engine, gpuipc_peer_t *origin, void *body)
{
    offer_t *offer = body;
    if (atomic_exchange(&offer->ticket, 0) == 0) {
        return;
    }
    char *address = (char *) (uintptr_t) offer->address;
    answer_t answer = {.cookie = offer->cookie};
    uint64_t first = 0;
    memcpy(&answer.old, address, offer->size);
    uint64_t word = apply(&offer->operation, answer.old, offer->size);
    uint64_t changed = changed_bytes(answer.old, word, offer->size, &first);
    memcpy(address + first, (char *) &word + first, changed);
    gpuipc_served_post(engine, origin, GPUIPC_TAG_ATOMIC_DONE, &answer, sizeof(answer));
}

void gpuipc_atomic_served(const void *body)
{
    answer_t answer;
    memcpy(&answer, body, sizeof(answer));
    gpuipc_atomic_t *atomic = (gpuipc_atomic_t *) (uintptr_t) answer.cookie;
    memcpy(atomic->result, &answer.old, atomic->access.size);
    atomic->done(&atomic->access);
}
