/* Senders that race never hold the same slot, and the receiver gets each run once. */
#include "check.h"
#include "message/ring.h"
#include "../support/random.h"
#include "util/thread.h"

enum {
    SENDERS = 4,
    SLOTS_EACH = 10000
};

static gpuipc_ring_t ring;
/* Plain, so that only the ring orders their use. 0 in a slot that nobody holds. */
static uint64_t slots[GPUIPC_RING_SLOTS];

static uint64_t content(uint64_t sender, uint64_t offset)
{
    return sender << 32 | offset;
}

static void *send_all(void *argument)
{
    uint64_t sender = (uintptr_t) argument;
    uint64_t state = sender;
    for (uint64_t offset = 0; offset < SLOTS_EACH;) {
        uint32_t wanted = 1 + random_below(&state, 12);
        wanted = offset + wanted <= SLOTS_EACH ? wanted : 1;
        gpuipc_chunk_t *chunk = gpuipc_ring_claim(&ring, sender, SENDERS - 1, wanted);
        if (chunk == NULL) {
            gpuipc_pause();
            continue;
        }
        CHECK_BETWEEN(chunk->count, 1, wanted);
        CHECK_AT_MOST(chunk->first + chunk->count, GPUIPC_RING_SLOTS);
        chunk->cookie = sender;
        chunk->offset = offset;
        for (uint32_t i = 0; i < chunk->count; i++) {
            CHECK_EQUAL(slots[chunk->first + i], 0);
            slots[chunk->first + i] = content(sender, offset++);
        }
        gpuipc_ring_publish(&ring, chunk);
    }
    return NULL;
}

static uint32_t receive(const gpuipc_chunk_t *chunk)
{
    static bool arrived[SENDERS][SLOTS_EACH];
    uint32_t count = chunk->count;
    CHECK_BETWEEN(chunk->cookie, 1, SENDERS);
    CHECK_AT_MOST(chunk->offset + count, SLOTS_EACH);
    for (uint32_t i = 0; i < count; i++) {
        CHECK_EQUAL(slots[chunk->first + i], content(chunk->cookie, chunk->offset + i));
        slots[chunk->first + i] = 0;
        CHECK(!arrived[chunk->cookie - 1][chunk->offset + i]);
        arrived[chunk->cookie - 1][chunk->offset + i] = true;
    }
    gpuipc_ring_free(&ring, chunk);
    return count;
}

int main(void)
{
    test_start();
    pthread_t threads[SENDERS];
    for (uintptr_t i = 0; i < SENDERS; i++) {
        CHECK(pthread_create(&threads[i], NULL, send_all, (void *) (i + 1)) == 0);
    }
    for (uint32_t received = 0; received < SENDERS * SLOTS_EACH;) {
        uint64_t runs = gpuipc_ring_take(&ring);
        if (runs == 0) {
            gpuipc_pause();
        }
        for (; runs != 0; runs &= runs - 1) {
            received += receive(&ring.chunks[__builtin_ctzll(runs)]);
        }
    }
    for (int i = 0; i < SENDERS; i++) {
        pthread_join(threads[i], NULL);
    }
    const gpuipc_chunk_t *all = gpuipc_ring_claim(&ring, 1, 1, GPUIPC_RING_SLOTS);
    CHECK(all != NULL && all->count == GPUIPC_RING_SLOTS);
    return 0;
}
