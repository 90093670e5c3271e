#include "wraps/receive_lengths.h"

#include "runtime.h"

_Atomic uint64_t gpuipc_receive_lengths[1 << GPUIPC_LENGTH_PLACE_BITS];

/* An overrun of a temporary would spoil other messages, so its length is never in doubt. */
uint64_t gpuipc_receive_length_at(const void *address)
{
    uint64_t length = gpuipc_temporary_size_at(gpuipc_runtime.temporaries, address);
    if (length == 0) {
        uint64_t key = 0;
        _Atomic uint64_t *note = gpuipc_length_note_of((uintptr_t) address, &key);
        length = atomic_load_explicit(note, memory_order_relaxed) ^ key;
        length = length >> GPUIPC_LENGTH_BITS == 0 ? length : 0;
    }
    return length > 0 ? length : UINT64_MAX;
}
