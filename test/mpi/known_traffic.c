/*
 * Rank 0 sends rank 1 the device messages that scripts/summary.sh expects, and MPI_T agrees.
 * With an argument, the ranks make that many reductions instead.
 */
#include "support.h"

static void send_times(int count, gpu_kind_t kind, size_t size)
{
    gpu_buffer_t buffer = gpu_alloc(kind, size);
    for (int i = 0; i < count; i++) {
        if (world_rank == 0) {
            MPI_Send(buffer.data, (int) size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(buffer.data, (int) size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    gpu_free(buffer);
}

static void reduce_times(int count)
{
    gpu_buffer_t buffer = gpu_alloc(GPU_DEVICE, 4 * MIB);
    for (int i = 0; i < count; i++) {
        MPI_Allreduce(MPI_IN_PLACE, buffer.data, (int) buffer.size, MPI_BYTE, MPI_BXOR,
                      MPI_COMM_WORLD);
    }
    gpu_free(buffer);
}

int main(int argc, char **argv)
{
    test_start();
    if (argc > 1) {
        reduce_times((int) strtol(argv[1], NULL, 10));
        return test_finish();
    }
    send_times(5, GPU_DEVICE, 100);
    send_times(3, GPU_DEVICE, 4 * MIB);
    send_times(1, GPU_MANAGED, 4 * MIB);
    CHECK_PATHS(.eager = 5, .direct = 3, .staged = 1);
    CHECK_EQUAL(counter_total("direct_bytes"), 12 * MIB);
    CHECK_EQUAL(counter_read("large_send_bytes"), world_rank == 0 ? 16 * MIB : 0);
    CHECK_EQUAL(counter_total("cache_hits"), 2);
    CHECK_EQUAL(counter_total("cache_misses"), 1);
    CHECK_EQUAL(counter_total("fallback_unexportable"), 1);
    return test_finish();
}
