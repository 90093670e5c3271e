/*
 * A large broadcast between two ranks goes as a message. So does a large all-to-all of one type,
 * once its ranks are known to run together on one card. Other calls stay on the device, and with
 * the argument "never" all do.
 */
#include "support.h"

#define LARGE (16 * MIB)

static bool is_allowed;

static void check_path(bool as_messages, int messages)
{
    as_messages &= is_allowed;
    check_call_counts(!as_messages, 0, as_messages);
    CHECK_EQUAL(counter_total("fallback_coll_quicker") > 0, as_messages);
    CHECK_EQUAL(counter_total("large_sends"), as_messages ? messages : 0);
}

/* The other ranks have plain device memory. */
static void broadcast(gpu_kind_t on_root, size_t size, bool blocks, bool as_messages)
{
    gpu_buffer_t buffer = gpu_alloc(world_rank == 0 ? on_root : GPU_DEVICE, size);
    uint64_t turn = next_turn();
    MPI_Request request = MPI_REQUEST_NULL;
    test_step("a broadcast of %zu bytes of %s memory", size, gpu_kind_name(on_root));
    gpu_fill(buffer, seed_of(turn, world_rank));
    counters_mark();
    if (blocks) {
        MPI_Bcast(buffer.data, (int) size, MPI_BYTE, 0, MPI_COMM_WORLD);
    } else {
        MPI_Ibcast(buffer.data, (int) size, MPI_BYTE, 0, MPI_COMM_WORLD, &request);
        wait_all(1, &request);
    }
    CHECK_DATA(buffer, seed_of(turn, 0));
    check_path(as_messages, 1);
    gpu_free(buffer);
}

static void all_to_all(gpu_kind_t kind, size_t size, MPI_Datatype received, bool as_messages)
{
    gpu_buffer_t out = gpu_alloc(kind, world_size * size);
    gpu_buffer_t in = gpu_alloc(kind, world_size * size);
    uint64_t turn = next_turns(world_size);
    int element = 0;
    MPI_Type_size(received, &element);
    test_step("an all-to-all of %zu bytes of %s memory", size, gpu_kind_name(kind));
    for (int to = 0; to < world_size; to++) {
        gpu_fill(gpu_slice(out, to * size, size), seed_of(turn + to, world_rank));
    }
    counters_mark();
    MPI_Alltoall(out.data, (int) size, MPI_BYTE, in.data, (int) size / element, received,
                 MPI_COMM_WORLD);
    for (int from = 0; from < world_size; from++) {
        CHECK_DATA(gpu_slice(in, from * size, size), seed_of(turn + world_rank, from));
    }
    check_path(as_messages, world_size * (world_size - 1));
    CHECK_EQUAL(counter_delta("direct_messages"), as_messages && is_allowed ? world_size - 1 : 0);
    gpu_free(out);
    gpu_free(in);
}

int main(int argc, char **argv)
{
    (void) argv;
    test_start_on_cards();
    is_allowed = argc == 1 && call_maps(GPU_DEVICE, LARGE);
    bool together = !gpu_takes_turns() && gpu_device_count() == 1;
    all_to_all(GPU_DEVICE, LARGE, MPI_BYTE, false);
    all_to_all(GPU_DEVICE, LARGE, MPI_BYTE, together);
    broadcast(GPU_DEVICE, LARGE, true, world_size == 2);
    if (world_size > 2 || !together || !is_allowed) {
        return test_finish();
    }
    MPI_Datatype pairs = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(2, MPI_BYTE, &pairs);
    MPI_Type_commit(&pairs);
    all_to_all(GPU_DEVICE, LARGE, pairs, false);
    MPI_Type_free(&pairs);
    all_to_all(GPU_DEVICE, LARGE - 1, MPI_BYTE, false);
    /* After a call with scratch, the next shows again that there is none. */
    all_to_all(GPU_MANAGED, LARGE, MPI_BYTE, false);
    all_to_all(GPU_DEVICE, LARGE, MPI_BYTE, false);

    broadcast(GPU_DEVICE, LARGE - 1, true, false);
    broadcast(GPU_DEVICE, LARGE, false, false);
    /* The root would have gone on, and follows the other rank. */
    broadcast(GPU_MANAGED, LARGE, true, true);
    return test_finish();
}
