/*
 * Takes every path twice and frees, while the emulator fails one of gpuipc's driver calls. Any
 * path will do and so will an MPI error, but data that arrives must be right. With the argument
 * "paths" nothing is failed, and the paths must be the usual ones.
 */
#include "support.h"

#define BURST 10

static void send_burst(void)
{
    gpu_buffer_t buffer = gpu_alloc(GPU_DEVICE, BURST * (MIB + 5));
    MPI_Request requests[BURST];
    uint64_t turn = next_turns(BURST);
    for (int i = 0; i < BURST; i++) {
        gpu_buffer_t slice = gpu_slice(buffer, i * (MIB + 5), MIB + 5);
        if (world_rank == 0) {
            gpu_fill(slice, seed_of(turn + i, 0));
            start_send(slice, 1, i, &requests[i]);
        } else {
            start_receive(slice, 0, i, &requests[i]);
        }
    }
    outside_barrier();
    wait_all(BURST, requests);
    for (int i = 0; i < BURST; i++) {
        CHECK_DATA(gpu_slice(buffer, i * (MIB + 5), MIB + 5), seed_of(turn + i, 0));
    }
    gpu_free(buffer);
}

static void take_every_path(void)
{
    pass_fresh_around(GPU_HOST, GPU_HOST, EAGER_SIZE);
    pass_fresh_around(GPU_DEVICE, GPU_DEVICE, EAGER_SIZE);
    pass_fresh_around(GPU_DEVICE, GPU_DEVICE, BOUNCE_SIZE);
    for (gpu_kind_t source = GPU_DEVICE; source <= GPU_VMM; source++) {
        pass_fresh_around(source == GPU_POOL ? staged_kind() : source, GPU_DEVICE, MIB + 5);
    }
    pass_fresh_around(GPU_DEVICE, GPU_HOST, MIB + 5);
    pass_fresh_around(GPU_HOST, GPU_VMM, MIB + 5);

    gpu_buffer_t out = gpu_alloc(GPU_DEVICE, MIB + 5);
    gpu_buffer_t in = gpu_alloc(GPU_DEVICE, MIB + 5);
    test_step("to self, then twice from one buffer");
    swap_in_turn(next_turn(), out, world_rank, in, world_rank, 0);
    pass_around(out, in);
    pass_around(out, in);
    gpu_free(in);
    gpu_free(out);
}

int main(int argc, char **argv)
{
    test_start();
    test_report_mpi_errors();
    take_every_path();
    take_every_path();
    if (argc > 1 && strcmp(argv[1], "paths") == 0) {
        paths_t paths = {.eager = 2 * (uint64_t) world_size,
                         .direct = 8 * (uint64_t) world_size,
                         .staged = 6 * (uint64_t) world_size,
                         .host_staged = 4 * (uint64_t) world_size};
        expect_messages(&paths, 2 * world_size, GPU_DEVICE, GPU_DEVICE, BOUNCE_SIZE);
        CHECK_EXPECTED(paths);
    }
    outside_open();
    send_burst();
    send_burst();
    return test_finish();
}
