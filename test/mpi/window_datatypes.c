/* The blocks of a put or get with gaps share kernels, between two GPUs too. */
#include "support.h"

enum {
    BLOCKS = 4096,
    BLOCK = 24
};

int main(void)
{
    MPI_Win window = MPI_WIN_NULL;
    test_start_on_cards();
    SKIP_WITHOUT_DEVICE_WINDOWS();
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
    strided_t exposed = strided_alloc(GPU_DEVICE, BLOCKS, BLOCK, false);
    strided_t own = strided_alloc(GPU_DEVICE, BLOCKS, BLOCK, true);
    MPI_Win_create(exposed.buffer.data, (MPI_Aint) exposed.buffer.size, 1, MPI_INFO_NULL,
                   MPI_COMM_WORLD, &window);
    /* The first rounds may be over before the kernels are loaded. */
    uint64_t batched = 0;
    for (int round = 0; round < 10 && batched < 3 * BLOCKS / 2; round++) {
        uint64_t turn = next_turn();
        strided_fill(own, seed_of(turn, world_rank));
        counters_mark();
        MPI_Win_fence(0, window);
        MPI_Put(own.buffer.data, 1, own.type, next_rank(), 0, 1, exposed.type, window);
        MPI_Win_fence(0, window);
        CHECK(strided_holds(exposed, seed_of(turn, previous_rank()), exposed.size));
        strided_clear(own);
        MPI_Win_fence(0, window);
        MPI_Get(own.buffer.data, 1, own.type, next_rank(), 0, 1, exposed.type, window);
        MPI_Win_fence(0, window);
        CHECK(strided_holds(own, seed_of(turn, world_rank), own.size));
        batched = counter_total("batched_copies") / (uint64_t) world_size;
    }
    CHECK_AT_LEAST(batched, 3 * BLOCKS / 2);
    MPI_Win_free(&window);
    return test_finish();
}
