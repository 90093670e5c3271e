/*
 * A large broadcast between two ranks goes as a message. So does a large all-to-all, once its ranks
 * are known to run together on one card. Smaller calls and other forms stay on the device.
 */
#include "support.h"

#define LARGE (16 * MIB)

static void run(collective_t collective, form_t form, MPI_Comm comm, gpu_kind_t kind, size_t bytes,
                bool as_messages)
{
    call_run(call_of(collective, form, comm, kind, (int) (bytes / sizeof(int))),
             as_messages && call_maps(kind, bytes) ? "fallback_coll_quicker" : NULL);
}

/* The rank whose memory cannot be mapped would have gone on, and follows the other. */
static void broadcast_from_pool(MPI_Comm pair)
{
    gpu_buffer_t buffer = gpu_alloc(world_rank == 0 ? GPU_POOL : GPU_DEVICE, LARGE);
    gpu_fill(buffer, seed_of(1, world_rank));
    counters_mark();
    MPI_Bcast(buffer.data, (int) buffer.size, MPI_BYTE, 0, pair);
    CHECK_DATA(buffer, seed_of(1, 0));
    CHECK_EQUAL(counter_delta(world_rank == 0 ? "fallback_coll_peer" : "fallback_coll_quicker"),
                call_maps(GPU_DEVICE, LARGE));
    gpu_free(buffer);
}

int main(void)
{
    test_start_on_cards();
    CHECK_EQUAL(world_size, 3);
    operands_open();
    bool together = !gpu_takes_turns() && gpu_device_count() == 1;
    run(ALLTOALL, BLOCKING, MPI_COMM_WORLD, GPU_DEVICE, LARGE, false);
    run(ALLTOALL, BLOCKING, MPI_COMM_WORLD, GPU_DEVICE, LARGE, together);
    run(ALLTOALL, BLOCKING, MPI_COMM_WORLD, GPU_DEVICE, LARGE - 4, false);
    run(BCAST, BLOCKING, MPI_COMM_WORLD, GPU_DEVICE, LARGE, false);

    MPI_Comm pair = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank < 2 ? 0 : MPI_UNDEFINED, 0, &pair);
    if (pair != MPI_COMM_NULL) {
        run(BCAST, BLOCKING, pair, GPU_DEVICE, LARGE, true);
        run(BCAST, BLOCKING, pair, GPU_DEVICE, LARGE - 4, false);
        run(BCAST, BLOCKING, pair, GPU_POOL, LARGE, false);
        run(BCAST, NONBLOCKING, pair, GPU_DEVICE, LARGE, false);
        broadcast_from_pool(pair);
        MPI_Comm_free(&pair);
    }
    return test_finish();
}
