/*
 * On two hosts, gpuipc carries what passes between ranks of one host, and the network the rest:
 * one message at a time, and with all peers in one MPI_Waitall.
 */
#include "support.h"

#include <inttypes.h>

#define RANKS_MAX 8
/* Room for headers and acknowledgements, well below the size of one large message. */
#define OVERHEAD MIB

static const size_t sizes[] = {EAGER_SIZE, BOUNCE_SIZE, LARGE_SIZE};

static int neighbours;

static void one_at_a_time(gpu_kind_t kind, size_t size)
{
    paths_t paths = {0};
    counters_mark();
    for (int pair = 0; pair < world_size * world_size; pair++) {
        if (pair / world_size != pair % world_size) {
            pass_fresh_message(pair / world_size, kind, pair % world_size, kind, size);
        }
    }
    expect_messages(&paths, world_size * (neighbours - 1), kind, kind, size);
    CHECK_EXPECTED(paths);
}

static void all_in_one_wait(gpu_kind_t kind)
{
    gpu_buffer_t out[RANKS_MAX * COUNT_OF(sizes)];
    gpu_buffer_t in[COUNT_OF(out)];
    MPI_Request requests[2 * COUNT_OF(out)];
    size_t count = (size_t) (world_size - 1) * COUNT_OF(sizes);
    uint64_t turn = next_turns(count);
    uint64_t remote = 0;
    paths_t paths = {0};

    test_step("%s memory, in one wait", gpu_kind_name(kind));
    counters_mark();
    uint64_t wire = process_bytes_received("wire");
    uint64_t loopback = process_bytes_received("lo");
    MPI_Barrier(MPI_COMM_WORLD);
    for (size_t i = 0; i < count; i++) {
        int distance = 1 + (int) (i / COUNT_OF(sizes));
        out[i] = gpu_alloc(kind, sizes[i % COUNT_OF(sizes)]);
        in[i] = gpu_alloc(kind, out[i].size);
        gpu_fill(out[i], seed_of(turn + i, world_rank));
        start_receive(in[i], (world_rank + world_size - distance) % world_size, (int) i,
                      &requests[2 * i]);
        start_send(out[i], (world_rank + distance) % world_size, (int) i, &requests[2 * i + 1]);
    }
    wait_all(2 * count, requests);
    for (size_t i = 0; i < count; i++) {
        int distance = 1 + (int) (i / COUNT_OF(sizes));
        CHECK_DATA(in[i], seed_of(turn + i, (world_rank + world_size - distance) % world_size));
        gpu_free(in[i]);
        gpu_free(out[i]);
    }
    MPI_Barrier(MPI_COMM_WORLD);

    for (size_t s = 0; s < COUNT_OF(sizes); s++) {
        expect_overlapping(&paths, world_size * (neighbours - 1), kind, kind, sizes[s]);
        remote += sizes[s] * (uint64_t) (neighbours * (world_size - neighbours));
    }
    wire = process_bytes_received("wire") - wire;
    CHECK_AT_LEAST(wire, remote);
    CHECK_AT_MOST(process_bytes_received("lo") - loopback, OVERHEAD);
    CHECK_EXPECTED(paths);
    test_note("%" PRIu64 " bytes came over the wire, for %" PRIu64 " of data", wire, remote);
}

int main(void)
{
    MPI_Comm host = MPI_COMM_NULL;
    test_start();
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &neighbours);
    CHECK_EQUAL(2 * (uint64_t) neighbours, world_size);
    CHECK_AT_MOST(world_size, RANKS_MAX);

    for (gpu_kind_t kind = GPU_HOST; kind <= GPU_POOL; kind++) {
        one_at_a_time(kind, EAGER_SIZE);
        one_at_a_time(kind, LARGE_SIZE);
        all_in_one_wait(kind);
    }
    MPI_Comm_free(&host);
    return test_finish();
}
