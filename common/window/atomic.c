#include "window/atomic.h"

#include "util/thread.h"

#include <assert.h>

/* About what the second system call would cost. */
#define PROPOSAL_NANOSECONDS 1000

/*
 * The origin withdraws the proposal, or the target takes it, by swapping the ticket for 0. No
 * ticket is used twice, so the origin may still look when the cell has gone to another record.
 */
typedef struct {
    _Atomic uint64_t ticket;
    uint64_t cookie;
    uint64_t address;
    uint64_t size;
    gpuipc_operation_t operation;
} proposal_t;

static_assert(sizeof(proposal_t) <= GPUIPC_QUEUE_INLINE,
              "a proposal lies in its cell, and is aligned");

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

/*
 * Applies the operation to `*word`. Returns how many bytes from `*first` on have changed. Only
 * those are written: the caller may hold just a part of the word.
 */
static uint64_t change(const gpuipc_operation_t *operation, uint64_t *word, uint64_t size,
                       uint64_t *first)
{
    const uint64_t old = *word;
    *word = apply(operation, old, size);
    uint64_t changes = (old ^ *word) & UINT64_MAX >> (64 - 8 * size);
    *first = changes != 0 ? (uint64_t) __builtin_ctzll(changes) / 8 : 0;
    return changes != 0 ? 8 - (uint64_t) __builtin_clzll(changes) / 8 - *first : 0;
}

static void modify(gpuipc_access_t *access)
{
    gpuipc_atomic_t *atomic = GPUIPC_CONTAINER(access, gpuipc_atomic_t, access);
    gpuipc_remote_copy_t *copy = &access->get.copy;
    uint64_t first = 0;
    memcpy(atomic->result, &atomic->word, copy->size);
    copy->size = change(&atomic->operation, &atomic->word, copy->size, &first);
    copy->local += first;
    copy->remote += first;
    copy->writes = true;
    access->done = atomic->done;
    if (copy->size > 0) {
        gpuipc_access_start(access);
    } else {
        access->done(access);
    }
}

/* A withdrawn proposal stays in the inbox, and so spares the next ones the wait. */
static bool target_takes_over(gpuipc_windows_t *windows, gpuipc_atomic_t *atomic)
{
    gpuipc_engine_t *engine = windows->engine;
    const gpuipc_remote_copy_t *copy = &atomic->access.get.copy;
    gpuipc_segment_t *segment = gpuipc_node_attach(&engine->node, copy->peer);
    gpuipc_reservation_t reservation;
    if (segment == NULL || !gpuipc_queue_is_empty(gpuipc_segment_inbox(segment)) ||
        !gpuipc_channel_reserve(&engine->channel, copy->peer, windows->atomic_tag,
                                sizeof(proposal_t), &reservation)) {
        return false;
    }
    uint64_t ticket = (engine->node.address.token + 2 * atomic_fetch_add(&windows->tickets, 1)) | 1;
    proposal_t *proposal = reservation.body;
    *proposal = (proposal_t){ticket, (uintptr_t) &atomic->access, copy->remote, copy->size,
                             atomic->operation};
    gpuipc_queue_publish(&reservation);
    uint64_t deadline = gpuipc_now() + PROPOSAL_NANOSECONDS;
    while (atomic_load_explicit(&proposal->ticket, memory_order_relaxed) == ticket) {
        if (gpuipc_now() >= deadline) {
            return !atomic_compare_exchange_strong(&proposal->ticket, &ticket, 0);
        }
    }
    return true;
}

void gpuipc_atomic_start(gpuipc_atomic_t *atomic)
{
    gpuipc_access_t *access = &atomic->access;
    if (access->get.copy.offer.source == GPUIPC_SOURCE_HOST &&
        target_takes_over(access->windows, atomic)) {
        gpuipc_count_one(access->windows->engine->env, GPUIPC_COUNT_WINDOW_HOST);
        return;
    }
    atomic->result = access->get.copy.local;
    atomic->done = access->done;
    atomic->word = 0;
    access->get.copy.local = (char *) &atomic->word;
    access->done = modify;
    gpuipc_access_start(access);
}

static void serve(void *state, const gpuipc_received_t *record)
{
    const gpuipc_windows_t *windows = state;
    proposal_t *proposal = record->body;
    if (atomic_exchange(&proposal->ticket, 0) == 0) {
        return;
    }
    char *address = (char *) (uintptr_t) proposal->address;
    uint64_t word = 0;
    uint64_t first = 0;
    memcpy(&word, address, proposal->size);
    uint64_t done[] = {proposal->cookie, word};
    uint64_t changed = change(&proposal->operation, &word, proposal->size, &first);
    memcpy(address + first, (char *) &word + first, changed);
    gpuipc_channel_send(&windows->engine->channel, record->peer, windows->done_tag, done,
                        sizeof(proposal->cookie) + proposal->size);
}

void gpuipc_windows_add_atomics(gpuipc_windows_t *windows)
{
    windows->atomic_tag =
        gpuipc_channel_register(&windows->engine->channel, (gpuipc_handler_t){serve, windows});
}
