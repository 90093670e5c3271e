#include "wraps/receive_lengths.h"

#include "runtime.h"

_Atomic uint64_t gpuipc_receive_lengths[1 << GPUIPC_LENGTH_PLACE_BITS][GPUIPC_NOTES_PER_SET];

/* An overrun of a temporary would spoil other messages, so its length is never in doubt. */
uint64_t gpuipc_receive_length_at(const void *address)
{
    uint64_t length = gpuipc_temporary_size_at(gpuipc_runtime.temporaries, address);
    uint64_t key = 0;
    _Atomic uint64_t *notes = gpuipc_length_notes_of((uintptr_t) address, &key);
    for (int i = 0; length == 0 && i < GPUIPC_NOTES_PER_SET; i++) {
        length = atomic_load_explicit(&notes[i], memory_order_relaxed) ^ key;
        length = length >> GPUIPC_LENGTH_BITS == 0 ? length : 0;
    }
    return address == NULL ? 0 : length > 0 ? length : UINT64_MAX;
}
