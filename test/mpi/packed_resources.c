/*
 * Temporaries and tables are bounded, go with their types and contexts, and a message that finds no
 * room is still right. MPI_Isend does not wait for the card.
 */
#include "support.h"

enum {
    BLOCK = 16,
    PENDING = 12,
    TABLE_ENTRY = 16
};

static uint64_t bound;

static void exchange(strided_t out, strided_t in)
{
    uint64_t turn = next_turn();
    strided_fill(out, seed_of(turn, world_rank));
    MPI_Sendrecv(out.buffer.data, 1, out.type, next_rank(), 0, in.buffer.data, 1, in.type,
                 previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(strided_holds(in, seed_of(turn, previous_rank()), in.size));
}

static void exchange_fresh(size_t blocks, size_t block, bool irregular)
{
    strided_t out = strided_alloc(GPU_DEVICE, blocks, block, irregular);
    strided_t in = strided_alloc(GPU_DEVICE, blocks, block, false);
    exchange(out, in);
    strided_free(out);
    strided_free(in);
}

/* A few need no kernel, so none is loaded while the program's own runs. */
static void check_few_blocks(size_t blocks)
{
    strided_t out = strided_alloc(GPU_DEVICE, blocks, bound / 64, false);
    strided_t in = strided_alloc(GPU_DEVICE, blocks, bound / 64, false);
    gpu_spin_t *spin = gpu_spin_create();
    test_step("%zu large blocks", blocks);
    counters_mark();
    /* A first open may wait for a kernel. */
    exchange_fresh(2, bound / 8, false);
    gpu_spin_start(spin, 20);
    MPI_Sendrecv(out.buffer.data, 1, out.type, next_rank(), 0, in.buffer.data, 1, in.type,
                 previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(gpu_spin_running(spin));
    gpu_spin_stop(spin);
    CHECK_PATHS(.direct = 2 * (uint64_t) world_size);
    gpu_spin_destroy(spin);
    strided_free(out);
    strided_free(in);
}

static void check_beyond_the_bound(void)
{
    strided_t in[PENDING];
    MPI_Request requests[PENDING];
    size_t blocks = bound / 8 / KIB;
    strided_t out = strided_alloc(GPU_DEVICE, blocks, KIB, false);
    uint64_t turn = next_turns(PENDING);
    test_step("more receives than fit");
    counters_mark();
    for (int i = 0; i < PENDING; i++) {
        in[i] = strided_alloc(GPU_DEVICE, blocks, KIB, false);
        MPI_Irecv(in[i].buffer.data, 1, in[i].type, previous_rank(), i, MPI_COMM_WORLD,
                  &requests[i]);
    }
    for (int i = PENDING - 1; i >= 0; i--) {
        strided_fill(out, seed_of(turn + i, world_rank));
        MPI_Send(out.buffer.data, 1, out.type, next_rank(), i, MPI_COMM_WORLD);
    }
    wait_all(PENDING, requests);
    for (int i = 0; i < PENDING; i++) {
        CHECK(strided_holds(in[i], seed_of(turn + i, previous_rank()), in[i].size));
        strided_free(in[i]);
    }
    CHECK_EQUAL(counter_delta("packed_receives"), 8);
    CHECK_AT_LEAST(counter_delta("fallback_unpacked"), PENDING - 8);
    CHECK_EQUAL(counter_read("temporary_bytes"), bound);
    strided_free(out);
}

/* Two of these fit among the tables that are kept. */
static void check_tables(void)
{
    size_t blocks = bound / 8 / TABLE_ENTRY * 2 / 5;
    strided_t in = strided_alloc(GPU_DEVICE, blocks, BLOCK, false);
    strided_t out[3];
    static const int order[] = {0, 1, 0, 1, 0, 2, 0, 1};
    static const uint64_t made[] = {1, 2, 2, 2, 2, 3, 3, 4};
    test_step("tables");
    for (size_t i = 0; i < COUNT_OF(out); i++) {
        out[i] = strided_alloc(GPU_DEVICE, blocks, BLOCK, true);
    }
    counters_mark();
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        exchange(out[order[i]], in);
        CHECK_EQUAL(counter_delta("tables_made"), made[i]);
        CHECK_BETWEEN(counter_read("table_bytes"), blocks * TABLE_ENTRY, bound / 8);
    }
    CHECK_EQUAL(counter_delta("packed_sends"), COUNT_OF(order));
    for (size_t i = 0; i < COUNT_OF(out); i++) {
        strided_free(out[i]);
    }
    CHECK_EQUAL(counter_read("table_bytes"), 0);
    strided_free(in);

    test_step("a table that is too long");
    counters_mark();
    exchange_fresh(3 * blocks, BLOCK, true);
    CHECK_EQUAL(counter_delta("packed_sends"), 0);
    CHECK_EQUAL(counter_read("table_bytes"), 0);
}

/* The emulator's card is never full, but a pool's gather waits for the default stream there too. */
static void check_full_card(gpu_kind_t kind, size_t blocks)
{
    strided_t out = strided_alloc(kind, blocks, BLOCK, false);
    strided_t in = strided_alloc(GPU_DEVICE, blocks, BLOCK, false);
    gpu_spin_t *spin = gpu_spin_create();
    MPI_Request requests[2];
    int value = 0;
    test_step("%zu blocks of %s memory on a full card", blocks, gpu_kind_name(kind));
    if (kind == GPU_POOL) {
        gpu_spin_make_blocking(spin);
    }
    exchange(out, in);
    uint64_t seed = seed_of(next_turn(), 0);
    strided_fill(out, seed);
    if (world_rank == 0) {
        gpu_spin_fill_card(spin, 1);
        MPI_Isend(out.buffer.data, 1, out.type, 1, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[1]);
        CHECK(gpu_spin_running(spin));
        wait_all(2, requests);
        gpu_spin_stop(spin);
    } else {
        MPI_Recv(in.buffer.data, 1, in.type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(strided_holds(in, seed, in.size));
    }
    gpu_spin_destroy(spin);
    strided_free(out);
    strided_free(in);
}

/* The kernel ends only after the plain send, which therefore must not wait for the gather. */
static void check_plain_send_passes(bool persistent)
{
    strided_t own = strided_alloc(GPU_POOL, 10000, BLOCK, false);
    gpu_spin_t *spin = gpu_spin_create();
    MPI_Request requests[2];
    int value = 0;
    uint64_t seed = seed_of(next_turn(), 0);
    test_step("a plain send behind a stalled gather");
    gpu_spin_make_blocking(spin);
    if (world_rank == 0) {
        strided_fill(own, seed);
        gpu_spin_start(spin, 20);
        MPI_Isend(own.buffer.data, 1, own.type, 1, 0, MPI_COMM_WORLD, &requests[0]);
        if (persistent) {
            MPI_Send_init(&value, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, &requests[1]);
            MPI_Start(&requests[1]);
        } else {
            MPI_Isend(&value, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, &requests[1]);
        }
        wait_all(1, &requests[1]);
        outside_barrier();
        CHECK(gpu_spin_running(spin));
        gpu_spin_stop(spin);
        wait_all(2, requests);
    } else {
        MPI_Recv(&value, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        outside_barrier();
        MPI_Recv(own.buffer.data, 1, own.type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(strided_holds(own, seed, own.size));
    }
    gpu_spin_destroy(spin);
    strided_free(own);
}

/* The type keeps its table, whose copy has gone with the context. It is never freed. */
static void check_reset(void)
{
    strided_t out = strided_alloc(GPU_DEVICE, 1000, BLOCK, true);
    test_step("a reset");
    for (int round = 0; round < 4; round++) {
        strided_t in = strided_alloc(GPU_DEVICE, 1000, BLOCK, false);
        counters_mark();
        exchange(out, in);
        CHECK_EQUAL(counter_delta("packed_sends"), 1);
        CHECK_EQUAL(counter_delta("tables_made"), round == 0);
        strided_free(in);
        MPI_Barrier(MPI_COMM_WORLD);
        gpu_reset();
        out.buffer = gpu_alloc(GPU_DEVICE, out.buffer.size);
    }
    CHECK_AT_MOST(counter_read("temporary_bytes"), 2 * MIB);
}

int main(void)
{
    test_start();
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
    bound = test_parameter("temporaries_size", 0);
    outside_open();
    check_few_blocks(2);
    check_few_blocks(15);
    check_beyond_the_bound();
    check_tables();
    check_full_card(GPU_DEVICE, 100);
    check_full_card(GPU_DEVICE, 10000);
    check_full_card(GPU_POOL, 100);
    check_plain_send_passes(false);
    check_plain_send_passes(true);
    check_reset();
    return test_finish();
}
