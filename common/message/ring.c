#include "message/ring.h"

static uint64_t bits_of(uint32_t first, uint32_t count)
{
    return (count == GPUIPC_RING_SLOTS ? UINT64_MAX : ((uint64_t) 1 << count) - 1) << first;
}

static uint32_t allowance(gpuipc_ring_t *ring, uint64_t sender, uint32_t senders)
{
    if (senders <= 1) {
        return GPUIPC_RING_SLOTS;
    }
    uint32_t share = senders < GPUIPC_RING_SLOTS ? GPUIPC_RING_SLOTS / senders : 1;
    for (int slot = 0; slot < GPUIPC_RING_SLOTS && share > 0; slot++) {
        share -= atomic_load_explicit(&ring->holder[slot], memory_order_relaxed) == sender;
    }
    return share;
}

/* The first free run of `wanted` slots, or else the longest. Returns its length. */
static uint32_t find_run(uint64_t taken, uint32_t wanted, uint32_t *first)
{
    uint64_t starts = ~taken;
    if (starts == 0) {
        return 0;
    }
    uint32_t length = 1;
    for (; length < wanted && (starts & starts >> 1) != 0; length++) {
        starts &= starts >> 1;
    }
    *first = (uint32_t) __builtin_ctzll(starts);
    return length;
}

static void set_holder(gpuipc_ring_t *ring, const gpuipc_chunk_t *chunk, uint64_t holder)
{
    for (uint32_t i = 0; i < chunk->count; i++) {
        atomic_store_explicit(&ring->holder[chunk->first + i], holder, memory_order_relaxed);
    }
}

gpuipc_chunk_t *gpuipc_ring_claim(gpuipc_ring_t *ring, uint64_t sender, uint32_t senders,
                                  uint32_t wanted)
{
    uint32_t allowed = allowance(ring, sender, senders);
    if (allowed == 0) {
        return NULL;
    }
    uint64_t taken = atomic_load_explicit(&ring->taken, memory_order_relaxed);
    uint32_t first = 0;
    uint32_t count = 0;
    do {
        count = find_run(taken, wanted < allowed ? wanted : allowed, &first);
        if (count == 0) {
            return NULL;
        }
    } while (!atomic_compare_exchange_weak_explicit(&ring->taken, &taken,
                                                    taken | bits_of(first, count),
                                                    memory_order_acquire, memory_order_relaxed));
    GPUIPC_QUEUE_ORDER(acquire);
    gpuipc_chunk_t *chunk = &ring->chunks[first];
    chunk->first = first;
    chunk->count = count;
    set_holder(ring, chunk, sender);
    return chunk;
}

/* The receiver orders the next claim after this, which ThreadSanitizer has to be told. */
void gpuipc_ring_publish(gpuipc_ring_t *ring, const gpuipc_chunk_t *chunk)
{
    uint64_t bit = bits_of(chunk->first, 1);
    GPUIPC_QUEUE_ORDER(release);
    atomic_fetch_or_explicit(&ring->filled, bit, memory_order_release);
}

/* A sender fills a chunk after our request, and after our free of its slots. */
uint64_t gpuipc_ring_take(gpuipc_ring_t *ring)
{
    if (atomic_load_explicit(&ring->filled, memory_order_relaxed) == 0) {
        return 0;
    }
    uint64_t filled = atomic_exchange_explicit(&ring->filled, 0, memory_order_acquire);
    GPUIPC_QUEUE_ORDER(acquire);
    return filled;
}

void gpuipc_ring_free(gpuipc_ring_t *ring, const gpuipc_chunk_t *chunk)
{
    set_holder(ring, chunk, 0);
    GPUIPC_QUEUE_ORDER(release);
    atomic_fetch_and_explicit(&ring->taken, ~bits_of(chunk->first, chunk->count),
                              memory_order_release);
}
