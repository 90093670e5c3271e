/*
 * With direct_copy=write, rank 1 copies its messages into rank 0's buffer when it is in MPI and can
 * map that. Otherwise rank 0 reads them.
 */
#include "support.h"

#include <stdlib.h>

#define RECEIVER 0
#define SENDER 1
#define HOLD_SECONDS 20

enum {
    SENT,
    READ,
    WRITTEN
};

static void check_writes(uint64_t direct, uint64_t writes)
{
    CHECK_PATHS(.direct = direct);
    CHECK_EQUAL(counter_total("direct_writes"), writes);
    counters_mark();
}

static void free_after_write(void)
{
    gpu_buffer_t buffer = gpu_alloc(GPU_DEVICE, LARGE_SIZE);
    pass_message(SENDER, RECEIVER, buffer);
    check_writes(1, 1);
    CHECK_EQUAL(mappings_held(), 1);
    if (world_rank == RECEIVER) {
        gpu_free(buffer);
    }
    CHECK_MAPPINGS_LEFT(0);
}

/* The request that the sender finds when it comes back is stale, and must write nothing. */
static void sender_is_away(gpu_buffer_t buffer)
{
    uint64_t turn = next_turns(2);
    if (world_rank == SENDER) {
        MPI_Request request = MPI_REQUEST_NULL;
        gpu_fill(buffer, turn);
        start_send(buffer, RECEIVER, 0, &request);
        outside_raise(SENT);
        outside_await(READ);
        wait_all(1, &request);
    } else {
        outside_await(SENT);
        receive_buffer(buffer, SENDER, 0);
        CHECK_DATA(buffer, turn);
        gpu_fill(buffer, turn + 1);
        outside_raise(READ);
    }
    check_writes(1, 0);
    gpu_synchronize();
    outside_barrier();
    CHECK_DATA(buffer, world_rank == SENDER ? turn : turn + 1);
}

static void sender_leaves_during_copy(gpu_buffer_t buffer)
{
    uint64_t turn = next_turn();
    if (world_rank == SENDER) {
        MPI_Request request = MPI_REQUEST_NULL;
        gpu_fill(buffer, turn);
        start_send(buffer, RECEIVER, 0, &request);
        CHECK(hold_next_copy(&request, HOLD_SECONDS));
        hold_end();
        outside_await(WRITTEN);
        wait_all(1, &request);
    } else {
        receive_buffer(buffer, SENDER, 0);
        CHECK_DATA(buffer, turn);
        outside_raise(WRITTEN);
    }
    check_writes(1, 1);
}

/* The sender's close of a freed buffer waits for its kernel, and a write would wait behind that. */
static void sender_is_closing(gpu_buffer_t buffer)
{
    gpu_spin_t *spin = gpu_spin_create();
    gpu_buffer_t freed = gpu_alloc(GPU_DEVICE, LARGE_SIZE);
    pass_message(SENDER, RECEIVER, freed);
    check_writes(1, 1);
    uint64_t turn = next_turn();
    if (world_rank == SENDER) {
        gpu_fill(buffer, turn);
        gpu_spin_start(spin, HOLD_SECONDS);
    }
    outside_barrier();
    if (world_rank == RECEIVER) {
        gpu_free(freed);
    }
    outside_barrier();
    if (world_rank == SENDER) {
        send_buffer(buffer, RECEIVER, 0);
        CHECK(gpu_spin_running(spin));
        gpu_spin_stop(spin);
    } else {
        receive_buffer(buffer, SENDER, 0);
        CHECK_DATA(buffer, turn);
    }
    check_writes(1, 0);
    gpu_spin_destroy(spin);
}

/* The sender has room for one mapping. An eviction, too, would wait for its kernels. */
static void sender_has_no_room(gpu_buffer_t buffer)
{
    gpu_buffer_t second = gpu_alloc(GPU_DEVICE, LARGE_SIZE);
    pass_message(SENDER, RECEIVER, buffer);
    check_writes(1, 1);
    for (int i = 0; i < 3; i++) {
        pass_message(SENDER, RECEIVER, second);
    }
    CHECK_EQUAL(counter_total("cache_evictions"), 0);
    check_writes(3, 0);
}

int main(int argc, char **argv)
{
    bool refuses = argc > 1 && strcmp(argv[1], "refuses") == 0;
    if (refuses && launched_rank() == SENDER) {
        CHECK(setenv("OMPI_MCA_btl_gpuipc_cache_max_entries", "1", 1) == 0);
    }
    test_start();
    test_skip_if(gpu_rocm_major() >= 7, "on ROCm 7 no receiver exports its buffer");
    outside_open();
    MPI_Barrier(MPI_COMM_WORLD);
    counters_mark();
    gpu_buffer_t buffer = gpu_alloc(GPU_DEVICE, LARGE_SIZE);
    if (refuses) {
        sender_has_no_room(buffer);
        return test_finish();
    }
    free_after_write();
    test_step("to memory that cannot be exported");
    pass_fresh_message(SENDER, GPU_DEVICE, RECEIVER, GPU_MANAGED, LARGE_SIZE);
    check_writes(1, 0);
    test_step("while the sender is away");
    sender_is_away(buffer);
    test_step("once it is back");
    pass_message(SENDER, RECEIVER, buffer);
    check_writes(1, 1);
    if (gpu_is_emulated()) {
        test_step("when it leaves during its copy");
        sender_leaves_during_copy(buffer);
        test_step("while it closes a mapping");
        sender_is_closing(buffer);
    }
    return test_finish();
}
