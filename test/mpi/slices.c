/* Slices of one allocation, at odd offsets and 128 bytes in, each carry their own data. */
#include "support.h"

#define GAP 128

static const size_t sizes[] = {2 * MIB, 1, 63, 3001, 5003, BOUNCE_SIZE, LARGE_SIZE, MIB + 7};
#define SLICES COUNT_OF(sizes)

/* Each slice follows a gap, whose bytes no message may touch. */
static void cut(gpu_buffer_t whole, size_t gap, gpu_buffer_t *gaps, gpu_buffer_t *slices)
{
    size_t at = 0;
    for (size_t i = 0; i < SLICES; i++) {
        gaps[i] = gpu_slice(whole, at, gap);
        slices[i] = gpu_slice(whole, at + gap, sizes[i]);
        at += gap + sizes[i];
    }
    gaps[SLICES] = gpu_slice(whole, at, gap);
}

static void send_slices(gpu_buffer_t source, gpu_buffer_t destination, size_t destination_gap)
{
    gpu_buffer_t gaps[SLICES + 1];
    gpu_buffer_t out[SLICES];
    gpu_buffer_t in[SLICES];
    MPI_Request requests[2 * SLICES];
    paths_t paths = {0};
    uint64_t turn = next_turns(SLICES + 1);
    uint64_t gap_seed = seed_of(turn + SLICES, world_rank);
    cut(source, GAP, gaps, out);
    cut(destination, destination_gap, gaps, in);
    counters_mark();

    for (size_t i = 0; i <= SLICES; i++) {
        gpu_fill(gaps[i], gap_seed);
    }
    for (size_t i = 0; i < SLICES; i++) {
        gpu_fill(out[i], seed_of(turn + i, world_rank));
        start_receive(in[i], previous_rank(), 0, &requests[2 * i]);
        start_send(out[i], next_rank(), 0, &requests[2 * i + 1]);
        expect_overlapping(&paths, world_size, source.kind, destination.kind, sizes[i]);
    }
    wait_all(COUNT_OF(requests), requests);
    for (size_t i = 0; i < SLICES; i++) {
        CHECK_DATA(in[i], seed_of(turn + i, previous_rank()));
    }
    for (size_t i = 0; i <= SLICES; i++) {
        CHECK_DATA(gaps[i], gap_seed);
    }
    CHECK_EXPECTED(paths);
}

int main(void)
{
    test_start();
    for (gpu_kind_t kind = GPU_DEVICE; kind <= GPU_POOL; kind++) {
        test_step("%s memory", gpu_kind_name(kind));
        gpu_buffer_t source = gpu_alloc(kind, 8 * MIB);
        gpu_buffer_t destination = gpu_alloc(kind, 8 * MIB);
        send_slices(source, destination, GAP);
        send_slices(source, destination, 37);
    }
    CHECK_EQUAL(counter_read("cache_opens"), 1 + gpu_can_map(GPU_POOL, 8 * MIB));
    return test_finish();
}
