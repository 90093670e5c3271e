/* Packed messages, while the emulator fails one of gpuipc's driver calls. Their data must be right.
 */
#include "support.h"

static void pass_with_gaps(gpu_kind_t kind, size_t blocks)
{
    strided_t out = strided_alloc(kind, blocks, 8, true);
    strided_t in = strided_alloc(kind, blocks, 8, false);
    uint64_t turn = next_turn();
    strided_fill(out, seed_of(turn, world_rank));
    /* So that gpuipc has to enter the context in every run. */
    gpu_context_t *context = gpu_context_current();
    gpu_context_set(NULL);
    MPI_Sendrecv(out.buffer.data, 1, out.type, next_rank(), 0, in.buffer.data, 1, in.type,
                 previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    gpu_context_set(context);
    if (!strided_holds(in, seed_of(turn, previous_rank()), in.size)) {
        FAIL("wrong data in %zu blocks", blocks);
    }
    strided_free(out);
    strided_free(in);
}

int main(void)
{
    test_start();
    test_report_mpi_errors();
    for (int round = 0; round < 2; round++) {
        pass_with_gaps(GPU_DEVICE, 1000);
        pass_with_gaps(GPU_POOL, 100);
    }
    return test_finish();
}
