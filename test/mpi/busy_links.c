/*
 * With a GPU for each rank, the copies on different links do not wait for each other, and a link's
 * bytes are moved by the rank that the argument names: "receiver" or "sender".
 */
#include "support.h"

#define BLOCK (256 * KIB + 3)
#define HOLD_SECONDS 20

static gpu_buffer_t block_of(gpu_buffer_t buffer, int rank)
{
    return gpu_slice(buffer, (size_t) rank * BLOCK, BLOCK);
}

typedef struct {
    gpu_buffer_t out;
    gpu_buffer_t in;
    MPI_Win window;
    size_t count;
    MPI_Request requests[2 * OUTSIDE_MAX_RANKS];
} exchange_t;

static void by_messages(exchange_t *exchange)
{
    for (int i = 1; i < world_size; i++) {
        int peer = (world_rank + i) % world_size;
        start_receive(block_of(exchange->in, peer), peer, 0,
                      &exchange->requests[exchange->count++]);
        start_send(block_of(exchange->out, peer), peer, 0, &exchange->requests[exchange->count++]);
    }
}

static void by_collective(exchange_t *exchange)
{
    MPI_Ialltoall(exchange->out.data, BLOCK, MPI_BYTE, exchange->in.data, BLOCK, MPI_BYTE,
                  MPI_COMM_WORLD, &exchange->requests[exchange->count++]);
}

static void by_gets(exchange_t *exchange)
{
    for (int i = 1; i < world_size; i++) {
        int peer = (world_rank + i) % world_size;
        MPI_Rget(block_of(exchange->in, peer).data, BLOCK, MPI_BYTE, peer,
                 (MPI_Aint) (world_rank * BLOCK), BLOCK, MPI_BYTE, exchange->window,
                 &exchange->requests[exchange->count++]);
    }
}

/* Rank 0 lets none of its copies run until it has one at the head of a stream for every peer. */
static void all_to_all(exchange_t *exchange, void (*start)(exchange_t *), bool sender_copies)
{
    uint64_t turn = next_turns((size_t) world_size);
    uint64_t read[OUTSIDE_MAX_RANKS];
    uint64_t written[OUTSIDE_MAX_RANKS];
    for (int peer = 0; peer < world_size; peer++) {
        gpu_fill(block_of(exchange->out, peer), seed_of(turn + (uint64_t) peer, world_rank));
        read[peer] = gpu_link_bytes(peer, world_rank);
        written[peer] = gpu_link_bytes(world_rank, peer);
    }
    outside_barrier_with_progress();
    hold_copies(0, world_rank == 0 ? HOLD_SECONDS : 0);
    outside_barrier();
    exchange->count = 0;
    start(exchange);
    CHECK(world_rank != 0 || hold_await_streams(world_size - 1, HOLD_SECONDS));
    hold_end();
    wait_all(exchange->count, exchange->requests);
    outside_barrier_with_progress();
    for (int i = 1; i < world_size; i++) {
        int peer = (world_rank + i) % world_size;
        CHECK_DATA(block_of(exchange->in, peer), seed_of(turn + (uint64_t) world_rank, peer));
        CHECK_EQUAL(gpu_link_bytes(peer, world_rank) - read[peer], sender_copies ? 0 : BLOCK);
        CHECK_EQUAL(gpu_link_bytes(world_rank, peer) - written[peer], sender_copies ? BLOCK : 0);
    }
}

/* The rank that makes both copies holds the large one until the small message has arrived. */
static void overtake(bool sender_copies)
{
    gpu_buffer_t large = gpu_alloc(GPU_DEVICE, LARGE_SIZE);
    gpu_buffer_t small = gpu_alloc(GPU_DEVICE, BOUNCE_SIZE);
    uint64_t turn = next_turns(2);
    bool sends = (world_rank == 0) == sender_copies;
    void (*start)(gpu_buffer_t, int, int, MPI_Request *) = sends ? start_send : start_receive;
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    gpu_fill(large, sends ? turn : 0);
    gpu_fill(small, sends ? turn + 1 : 0);
    if (world_rank == 0) {
        hold_copies(LARGE_SIZE, HOLD_SECONDS);
        start(large, 1, 0, &requests[0]);
        CHECK(hold_await_streams(1, HOLD_SECONDS));
        start(small, 2, 0, &requests[1]);
        wait_all(1, &requests[1]);
        CHECK(hold_has_copy());
        hold_end();
    } else if (world_rank <= 2) {
        start(world_rank == 1 ? large : small, 0, 0, &requests[0]);
    }
    wait_all(1, requests);
    if (!sends && world_rank <= 1) {
        CHECK_DATA(large, turn);
    }
    if (!sends && (world_rank == 0 || world_rank == 2)) {
        CHECK_DATA(small, turn + 1);
    }
}

int main(int argc, char **argv)
{
    test_start_on_cards();
    outside_open();
    CHECK(argc == 2);
    CHECK_EQUAL(gpu_device_count(), world_size);
    /* ROCm 7 keeps memory that was exported and never opened, so no receiver exports. */
    bool sender_copies = strcmp(argv[1], "sender") == 0 && gpu_rocm_major() < 7;
    size_t size = (size_t) world_size * BLOCK;
    exchange_t exchange = {.out = gpu_alloc(GPU_DEVICE, size), .in = gpu_alloc(GPU_DEVICE, size)};
    /* Every pair has met before a copy is held. */
    by_messages(&exchange);
    wait_all(exchange.count, exchange.requests);

    test_step("messages");
    all_to_all(&exchange, by_messages, sender_copies);
    test_step("a small message behind a large one");
    overtake(sender_copies);
    /* There a collective first copies to scratch, which a hold would stop. */
    if (gpu_rocm_major() < 7) {
        test_step("a collective");
        counters_mark();
        all_to_all(&exchange, by_collective, false);
        CHECK_EQUAL(counter_delta("coll_device_calls"), 1);
    }
    if (OMPI_MAJOR_VERSION > 4) {
        test_step("gets");
        MPI_Win_create(exchange.out.data, (MPI_Aint) size, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                       &exchange.window);
        MPI_Win_lock_all(MPI_MODE_NOCHECK, exchange.window);
        all_to_all(&exchange, by_gets, false);
        MPI_Win_unlock_all(exchange.window);
        MPI_Win_free(&exchange.window);
    }
    return test_finish();
}
