/*
 * ob1 asks a transport for the whole of a message, even if the receive is shorter. So the wrap of
 * the PML notes each receive's length here, by its address, and the BTL refuses a longer get.
 *
 * A note may be overwritten by that of another address, and the receive is then overrun as over any
 * transport. One that is mistaken for another's only has the message sent in fragments.
 */
#ifndef GPUIPC_WRAPS_RECEIVE_LENGTHS_H
#define GPUIPC_WRAPS_RECEIVE_LENGTHS_H

#include <stdatomic.h>
#include <stdint.h>

enum {
    GPUIPC_LENGTH_PLACE_BITS = 12,
    /* A note has more of the address's hash above the length. */
    GPUIPC_LENGTH_BITS = 40
};

extern _Atomic uint64_t gpuipc_receive_lengths[1 << GPUIPC_LENGTH_PLACE_BITS];

/* Returns the note's place, and its upper bits. */
static inline _Atomic uint64_t *gpuipc_length_note_of(uintptr_t address, uint64_t *key)
{
    uint64_t hash = address * 0x9e3779b97f4a7c15U;
    *key = hash << GPUIPC_LENGTH_PLACE_BITS >> GPUIPC_LENGTH_BITS << GPUIPC_LENGTH_BITS;
    return &gpuipc_receive_lengths[hash >> (64 - GPUIPC_LENGTH_PLACE_BITS)];
}

/* An empty receive often has the address of another, so it is left out. */
static inline void gpuipc_receive_length_note(uintptr_t address, uint64_t length)
{
    uint64_t key = 0;
    _Atomic uint64_t *note = gpuipc_length_note_of(address, &key);
    if (length > 0) {
        atomic_store_explicit(note, length >> GPUIPC_LENGTH_BITS == 0 ? key | length : 0,
                              memory_order_relaxed);
    }
}

/* UINT64_MAX if it is not known. */
uint64_t gpuipc_receive_length_at(const void *address);

#endif
