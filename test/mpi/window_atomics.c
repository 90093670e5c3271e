/* Every other rank accumulates into rank 0's window at once, and no update is lost or seen twice.
 */
#include "support.h"

enum {
    ROUNDS = 20,
    DOUBLES = 3000
};

typedef struct {
    int64_t tickets;
    uint64_t highest;
    int64_t mutex;
    int64_t guarded;
    int32_t small[2];
    uint32_t bits[3];
    double sums[DOUBLES];
} state_t;

#define AT(member) ((MPI_Aint) offsetof(state_t, member))

static void take_mutex_and_count(MPI_Win window)
{
    const int64_t nobody = 0;
    const int64_t me = world_rank;
    int64_t holder = -1;
    int64_t count = 0;
    while (holder != nobody) {
        MPI_Compare_and_swap(&me, &nobody, &holder, MPI_INT64_T, 0, AT(mutex), window);
        MPI_Win_flush(0, window);
    }
    MPI_Get(&count, 1, MPI_INT64_T, 0, AT(guarded), 1, MPI_INT64_T, window);
    MPI_Win_flush(0, window);
    count++;
    MPI_Put(&count, 1, MPI_INT64_T, 0, AT(guarded), 1, MPI_INT64_T, window);
    MPI_Win_flush(0, window);
    MPI_Fetch_and_op(&nobody, &holder, MPI_INT64_T, 0, AT(mutex), MPI_REPLACE, window);
    MPI_Win_flush(0, window);
    CHECK_EQUAL(holder, me);
}

/* Only the last rank's has the top bit set. */
static uint64_t high_value_of(int rank)
{
    return (uint64_t) (rank == world_size - 1) << 63 | (uint64_t) rank << 56;
}

/* Returns the sum of the tickets that this rank drew. Operands and results are of `kind` too. */
static int64_t update(MPI_Win window, gpu_kind_t kind)
{
    static state_t mine;
    gpu_buffer_t operands = gpu_alloc(kind, sizeof mine);
    gpu_buffer_t results = gpu_alloc(kind, sizeof mine);
    int64_t drawn = 0;
    /* Tickets go in steps of 255, so that sums carry. The maximum is wrong if taken as signed. */
    mine = (state_t){.tickets = 255, .highest = high_value_of(world_rank), .small = {1, 1}};
    for (int i = 0; i < DOUBLES; i++) {
        mine.sums[i] = i;
    }
    mine.bits[0] = mine.bits[2] = 0x01010101U << world_rank;
    mine.bits[1] = ~mine.bits[0];
    gpu_write(operands, &mine);
    MPI_Win_lock_all(0, window);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Fetch_and_op(operands.data, results.data, MPI_INT64_T, 0, AT(tickets), MPI_SUM, window);
        MPI_Accumulate(operands.data + AT(highest), 1, MPI_UINT64_T, 0, AT(highest), 1,
                       MPI_UINT64_T, MPI_MAX, window);
        MPI_Accumulate(operands.data + AT(small), 1, MPI_INT32_T, 0,
                       AT(small) + world_rank % 2 * (MPI_Aint) sizeof(int32_t), 1, MPI_INT32_T,
                       MPI_SUM, window);
        MPI_Get_accumulate(operands.data + AT(sums), DOUBLES, MPI_DOUBLE, results.data + AT(sums),
                           DOUBLES, MPI_DOUBLE, 0, AT(sums), DOUBLES, MPI_DOUBLE, MPI_SUM, window);
        MPI_Win_flush(0, window);
        gpu_read(&mine, results);
        drawn += mine.tickets;
        CHECK(mine.sums[1] >= round && mine.sums[DOUBLES - 1] == mine.sums[1] * (DOUBLES - 1));
        take_mutex_and_count(window);
    }
    const MPI_Op ops[] = {MPI_BOR, MPI_BAND, MPI_BXOR};
    for (int i = 0; i < 3; i++) {
        MPI_Aint at = AT(bits) + i * (MPI_Aint) sizeof(uint32_t);
        MPI_Accumulate(operands.data + at, 1, MPI_UINT32_T, 0, at, 1, MPI_UINT32_T, ops[i], window);
    }
    MPI_Win_unlock_all(window);
    gpu_free(operands);
    gpu_free(results);
    return drawn;
}

/* Rank 0 waits inside MPI, or if it `sleeps`, outside. */
static void try_kinds(gpu_kind_t kind, gpu_kind_t origin, const char *path, bool sleeps)
{
    static state_t state;
    const uint64_t updates = (uint64_t) ROUNDS * (uint64_t) (world_size - 1);
    MPI_Win window = MPI_WIN_NULL;
    gpu_buffer_t exposed = gpu_alloc(kind, sizeof state);
    test_step("from %s memory into a %s window", gpu_kind_name(origin), gpu_kind_name(kind));
    state = (state_t){.bits = {0x83838383, 0x83838383, 0x83838383}};
    gpu_write(exposed, &state);
    MPI_Win_create(exposed.data, sizeof state, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    counters_mark();
    int64_t drawn = world_rank != 0 ? update(window, origin) : 0;
    if (sleeps) {
        outside_barrier();
    }
    MPI_Allreduce(MPI_IN_PLACE, &drawn, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    CHECK_AT_LEAST(counter_total(path), 8 * updates);
    MPI_Win_free(&window);

    CHECK_EQUAL(drawn, 255 * updates * (updates - 1) / 2);
    if (world_rank == 0) {
        gpu_read(&state, exposed);
        CHECK_EQUAL(state.tickets, 255 * updates);
        CHECK_EQUAL(state.highest, high_value_of(world_size - 1));
        const uint32_t ranks = 0x01010101U * ((1U << world_size) - 2);
        CHECK_EQUAL(state.bits[0], 0x83838383 | ranks);
        CHECK_EQUAL(state.bits[1], 0x83838383 & ~ranks);
        CHECK_EQUAL(state.bits[2], 0x83838383 ^ ranks);
        CHECK_EQUAL(state.guarded, updates);
        CHECK_EQUAL(state.small[0], ROUNDS * (uint64_t) ((world_size - 1) / 2));
        CHECK_EQUAL(state.small[1], ROUNDS * (uint64_t) (world_size / 2));
        for (int i = 0; i < DOUBLES; i++) {
            CHECK(state.sums[i] == (double) updates * i);
        }
    }
    gpu_free(exposed);
}

int main(void)
{
    test_start();
    /* Each rank has a bit of every byte. */
    CHECK_AT_MOST(world_size, 8);
    outside_open();
    try_kinds(GPU_HOST, GPU_HOST, "window_host", false);
    try_kinds(GPU_HOST, GPU_HOST, "window_host", true);
    if (HAS_DEVICE_WINDOWS) {
        try_kinds(GPU_DEVICE, GPU_DEVICE, "window_direct", gpu_rocm_major() < 7);
        try_kinds(GPU_DEVICE, GPU_HOST, "window_direct", false);
        try_kinds(staged_kind(), GPU_DEVICE, "window_served", false);
        try_kinds(GPU_HOST, GPU_DEVICE, "window_host", false);
    }
    return test_finish();
}
