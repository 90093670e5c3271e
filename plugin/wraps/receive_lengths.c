#include "wraps/receive_lengths.h"

#include <stddef.h>

_Atomic uint64_t gpuipc_receive_lengths[1 << GPUIPC_LENGTH_PLACE_BITS][GPUIPC_NOTES_PER_SET];

uint64_t gpuipc_receive_length_at(const void *address)
{
    uint64_t length = 0;
    uint64_t key = 0;
    _Atomic uint64_t *notes = gpuipc_length_notes_of((uintptr_t) address, &key);
    for (int i = 0; length == 0 && i < GPUIPC_NOTES_PER_SET; i++) {
        length = atomic_load_explicit(&notes[i], memory_order_relaxed) ^ key;
        length = length >> GPUIPC_LENGTH_BITS == 0 ? length : 0;
    }
    return address == NULL ? 0 : length > 0 ? length : UINT64_MAX;
}
