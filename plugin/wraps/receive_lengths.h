/*
 * ob1 asks a transport for the whole of a message, even if the receive is shorter. So the wrap of
 * the PML notes each receive's length here, by its address, and the BTL refuses a longer get.
 *
 * Each set keeps the latest notes of its addresses. A receive whose note has been pushed out is
 * overrun as over any transport. One with another's note only has its message sent in fragments.
 */
#ifndef GPUIPC_WRAPS_RECEIVE_LENGTHS_H
#define GPUIPC_WRAPS_RECEIVE_LENGTHS_H

#include <stdatomic.h>
#include <stdint.h>

enum {
    GPUIPC_LENGTH_PLACE_BITS = 12,
    GPUIPC_NOTES_PER_SET = 4,
    /* A note has more of the address's hash above the length. */
    GPUIPC_LENGTH_BITS = 40
};

extern _Atomic uint64_t gpuipc_receive_lengths[1 << GPUIPC_LENGTH_PLACE_BITS][GPUIPC_NOTES_PER_SET];

/* Returns the address's set, and the upper bits of its note. */
static inline _Atomic uint64_t *gpuipc_length_notes_of(uintptr_t address, uint64_t *key)
{
    uint64_t hash = address * 0x9e3779b97f4a7c15U;
    *key = hash << GPUIPC_LENGTH_PLACE_BITS >> GPUIPC_LENGTH_BITS << GPUIPC_LENGTH_BITS;
    return gpuipc_receive_lengths[hash >> (64 - GPUIPC_LENGTH_PLACE_BITS)];
}

/* An empty receive often has the address of another, so it is left out. */
static inline void gpuipc_receive_length_note(uintptr_t address, uint64_t length)
{
    uint64_t key = 0;
    _Atomic uint64_t *notes = gpuipc_length_notes_of(address, &key);
    uint64_t note = key | (length >> GPUIPC_LENGTH_BITS == 0 ? length : 0);
    for (int i = 0; length > 0 && i < GPUIPC_NOTES_PER_SET; i++) {
        uint64_t older = atomic_load_explicit(&notes[i], memory_order_relaxed);
        atomic_store_explicit(&notes[i], note, memory_order_relaxed);
        if ((older ^ key) >> GPUIPC_LENGTH_BITS == 0) {
            break;
        }
        note = older;
    }
}

/* UINT64_MAX if it is not known. Empty receives are posted at NULL. */
uint64_t gpuipc_receive_length_at(const void *address);

#endif
