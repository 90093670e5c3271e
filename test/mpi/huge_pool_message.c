/* Turns of: allocate more than 2^32 bytes from the pool, send, free. No turn keeps any memory. */
#include "support.h"

#include <unistd.h>

#define TWO_TO_32 ((size_t) 1 << 32)
#define DOUBLES_AN_ELEMENT 4
#define END_SIZE (32 * MIB)

/* The last `whole_turns` send the whole buffer, and those before them its end. */
static void take_turns(int turns, int whole_turns, size_t doubles, MPI_Datatype element)
{
    size_t size = doubles * sizeof(double);
    size_t sent = 0;
    size_t level = 0;
    double start = seconds_now();
    counters_mark();
    for (int turn = 0; turn < turns; turn++) {
        uint64_t seed = seed_of(next_turn(), 0);
        test_step("turn %d of %zu doubles", turn, doubles);
        gpu_buffer_t whole = gpu_alloc(GPU_POOL, size);
        gpu_buffer_t buffer =
            turn < turns - whole_turns ? gpu_slice(whole, size - END_SIZE, END_SIZE) : whole;
        int count = (int) (buffer.size / sizeof(double) / DOUBLES_AN_ELEMENT);
        if (world_rank == 0) {
            gpu_fill(buffer, seed);
            MPI_Send(buffer.data, count, element, 1, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(buffer.data, count, element, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_DATA(buffer, seed);
        }
        sent += buffer.size;
        gpu_free(whole);
        CHECK_EQUAL(gpu_pool_trim(), 0);
        if (gpu_is_emulated()) {
            level = turn == 0 ? settled_free_memory() : level;
            CHECK_MEMORY_BACK(level);
        }
    }
    CHECK_PATHS(.staged = turns);
    CHECK_EQUAL(counter_total("staged_bytes"), sent);
    test_note("%d turns of %zu doubles in %.1f s", turns, doubles, seconds_now() - start);
}

static bool card_holds(size_t doubles)
{
    bool holds = gpu_free_memory() > world_size * (doubles * sizeof(double) + 256 * MIB);
    MPI_Allreduce(MPI_IN_PLACE, &holds, 1, MPI_C_BOOL, MPI_LAND, MPI_COMM_WORLD);
    return holds;
}

int main(void)
{
    size_t past_4_gib = TWO_TO_32 / sizeof(double) + 100;
    MPI_Datatype element = MPI_DATATYPE_NULL;
    test_start();
    outside_open();
    MPI_Type_contiguous(DOUBLES_AN_ELEMENT, MPI_DOUBLE, &element);
    MPI_Type_commit(&element);
    test_skip_if(!card_holds(past_4_gib), "the card does not hold two buffers of 4 GiB");

    if (gpu_is_emulated()) {
        size_t host_memory = (size_t) sysconf(_SC_PHYS_PAGES) * (size_t) sysconf(_SC_PAGESIZE);
        test_skip_if(host_memory < 12 * GIB, "emulating two buffers of 4 GiB needs 12 GiB");
        /* A whole turn is slow here. The card has no room for a third buffer. */
        CHECK(gpu_total_memory() < 3 * TWO_TO_32);
        take_turns(10, 1, past_4_gib, element);
        return test_finish();
    }
    take_turns(10, 10, past_4_gib, element);
    if (card_holds(TWO_TO_32 + 100)) {
        take_turns(2, 2, TWO_TO_32 + 100, element);
    } else {
        test_note("the card does not hold two buffers of 2^32 + 100 doubles");
    }
    return test_finish();
}
