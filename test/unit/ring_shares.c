/* A lone sender may have the whole ring, and among several none can crowd another out. */
#include "check.h"
#include "message/ring.h"

static gpuipc_ring_t ring;

static gpuipc_chunk_t *expect_claim(uint64_t sender, uint32_t senders, uint32_t wanted,
                                    uint32_t count)
{
    gpuipc_chunk_t *chunk = gpuipc_ring_claim(&ring, sender, senders, wanted);
    CHECK(chunk != NULL);
    CHECK_EQUAL(chunk->count, count);
    return chunk;
}

static uint32_t claim_all(uint64_t sender, uint32_t senders)
{
    uint32_t held = 0;
    const gpuipc_chunk_t *chunk = NULL;
    while ((chunk = gpuipc_ring_claim(&ring, sender, senders, 5)) != NULL) {
        held += chunk->count;
        CHECK_AT_MOST(held, GPUIPC_RING_SLOTS);
        gpuipc_ring_publish(&ring, chunk);
    }
    return held;
}

static void drain(void)
{
    for (uint64_t runs = gpuipc_ring_take(&ring); runs != 0; runs &= runs - 1) {
        gpuipc_ring_free(&ring, &ring.chunks[__builtin_ctzll(runs)]);
    }
}

static void test_whole_ring(void)
{
    test_step("one sender");
    const gpuipc_chunk_t *chunk = expect_claim(1, 1, 1000, GPUIPC_RING_SLOTS);
    CHECK(gpuipc_ring_claim(&ring, 2, 1, 1) == NULL);
    CHECK_EQUAL(gpuipc_ring_take(&ring), 0);
    gpuipc_ring_publish(&ring, chunk);
    CHECK_EQUAL(gpuipc_ring_take(&ring), 1);
    CHECK_EQUAL(gpuipc_ring_take(&ring), 0);
    CHECK(gpuipc_ring_claim(&ring, 2, 1, 1) == NULL);
    gpuipc_ring_free(&ring, chunk);
}

static void expect_shares(uint32_t senders, uint32_t share)
{
    test_step("%u senders", senders);
    for (int turn = 0; turn < 2; turn++) {
        for (uint64_t sender = 1; sender <= senders; sender++) {
            CHECK_EQUAL(claim_all(sender, senders), sender <= GPUIPC_RING_SLOTS ? share : 0);
        }
        drain();
    }
}

static void test_holes(void)
{
    test_step("holes of 2 and 6 slots");
    const gpuipc_chunk_t *small = expect_claim(1, 1, 2, 2);
    expect_claim(1, 1, 56, 56);
    gpuipc_ring_free(&ring, small);
    gpuipc_ring_free(&ring, expect_claim(1, 1, 3, 3));
    CHECK_EQUAL(expect_claim(1, 1, 8, 6)->first, 58);
    CHECK_EQUAL(expect_claim(1, 1, 8, 2)->first, 0);
}

int main(void)
{
    test_start();
    test_whole_ring();
    expect_shares(1, 64);
    expect_shares(2, 32);
    expect_shares(3, 21);
    expect_shares(64, 1);
    expect_shares(100, 1);
    test_holes();
    return 0;
}
