/*
 * The MPI_..._c collectives run on the device, or go below, with their wide arrays and values
 * whole. With the argument "huge", two ranks have more elements than an int counts.
 */
#include "support.h"

#include <limits.h>

#if OMPI_MAJOR_VERSION >= 6

static void check_wide_arrays(gpu_kind_t kind)
{
    static const collective_t with_arrays[] = {REDUCE_SCATTER, ALLGATHERV, ALLTOALLV,
                                               ALLTOALLV,      GATHERV,    SCATTERV};
    for (size_t i = 0; i < COUNT_OF(with_arrays) * FORM_COUNT; i++) {
        size_t which = i / FORM_COUNT;
        call_t call = call_of(with_arrays[which], i % FORM_COUNT, MPI_COMM_WORLD, kind, 30001);
        call.has_wide_arrays = true;
        call.by_types = which > 0 && with_arrays[which] == with_arrays[which - 1];
        call.seed = i;
        call_run(call, NULL);
    }
}

/* The buffer argument lies 8 GiB before the data. */
static void check_far_displacements(void)
{
    const size_t distance = 8 * GIB;
    MPI_Count counts[CALL_MAX_RANKS];
    MPI_Aint displacements[CALL_MAX_RANKS];
    for (int rank = 0; rank < world_size; rank++) {
        counts[rank] = MIB;
        displacements[rank] = distance + rank * MIB;
    }
    gpu_buffer_t own = gpu_alloc(GPU_DEVICE, MIB);
    gpu_buffer_t all = gpu_alloc(GPU_DEVICE, world_size * MIB);
    uint64_t turn = next_turn();
    gpu_fill(own, seed_of(turn, world_rank));
    counters_mark();
    MPI_Allgatherv_c(own.data, MIB, MPI_BYTE, (void *) ((uintptr_t) all.data - distance), counts,
                     displacements, MPI_BYTE, MPI_COMM_WORLD);
    check_call_counts(1, 0, 0);
    for (int rank = 0; rank < world_size; rank++) {
        CHECK_DATA(gpu_slice(all, rank * MIB, MIB), seed_of(turn, rank));
    }
    gpu_free(own);
    gpu_free(all);
}

/* Each rank keeps one half of the pattern, so that "or" puts it together. */
static void check_huge_counts(gpu_kind_t kind, bool on_device)
{
    gpu_buffer_t buffer = gpu_alloc(kind, (size_t) INT_MAX + 49);
    gpu_buffer_t half = gpu_slice(buffer, world_rank * (buffer.size / 2), buffer.size / 2);
    uint64_t turn = next_turns(2);
    gpu_fill(buffer, turn);
    if (kind == GPU_HOST) {
        memset(half.data, 0, half.size);
    } else {
        gpu_set_unsynchronized(half, 0);
        gpu_synchronize();
    }
    counters_mark();
    MPI_Allreduce_c(MPI_IN_PLACE, buffer.data, buffer.size, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
    CHECK_DATA(buffer, turn);
    if (world_rank == 1) {
        gpu_fill(buffer, turn + 1);
    }
    MPI_Bcast_c(buffer.data, buffer.size, MPI_BYTE, 1, MPI_COMM_WORLD);
    CHECK_DATA(buffer, turn + 1);
    bool falls_back = !on_device && kind != GPU_HOST;
    check_call_counts(on_device ? 2 : 0, falls_back, falls_back);
    gpu_free(buffer);
}

static void run(bool is_huge)
{
    gpu_kind_t host_on_one = world_rank == 1 ? GPU_HOST : GPU_DEVICE;
    if (is_huge) {
        CHECK_EQUAL(world_size, 2);
        test_skip_if(gpu_free_memory() < 5 * GIB, "the card does not hold two such buffers");
        check_huge_counts(GPU_DEVICE, true);
        check_huge_counts(host_on_one, false);
    } else {
        operands_open();
        check_wide_arrays(GPU_DEVICE);
        check_wide_arrays(host_on_one);
        check_far_displacements();
    }
}

#endif

int main(int argc, char **argv)
{
    (void) argc;
    (void) argv;
    test_start();
    test_skip_if(OMPI_MAJOR_VERSION < 6, "large counts come with Open MPI 6.0");
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
#if OMPI_MAJOR_VERSION >= 6
    run(argc > 1 && strcmp(argv[1], "huge") == 0);
#endif
    return test_finish();
}
