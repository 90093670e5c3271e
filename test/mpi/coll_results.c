/* Reductions that Open MPI alone gets wrong on the device, inexact sums, and intercommunicators. */
#include "support.h"

static void run_known_failures(MPI_Comm pair)
{
    call_t call = call_of(REDUCE_SCATTER_BLOCK, BLOCKING, pair, GPU_DEVICE, 4);
    call.in_place = true;
    call_run(call, NULL);

    call = call_of(ALLREDUCE, BLOCKING, pair, GPU_DEVICE, 4);
    call.pairing = pairing_named("compose", "shifted");
    call_run(call, NULL);

    call_run(call_of(ALLREDUCE, NONBLOCKING, pair, GPU_DEVICE, 4), NULL);
    call_run(call_of(REDUCE, NONBLOCKING, pair, GPU_DEVICE, 4), NULL);
    call_run(call_of(ALLREDUCE, PERSISTENT, pair, GPU_DEVICE, 4), NULL);
    call_run(call_of(REDUCE_LOCAL, BLOCKING, pair, GPU_DEVICE, 4), NULL);
}

/* Of such different magnitudes that nearly any other order of adding gives other bits. */
static float term(int rank, size_t index)
{
    uint64_t random = (index * 16 + (uint64_t) rank) * 0x9e3779b97f4a7c15U;
    float value = (float) random_below(&random, 1 << 24) - (float) (1 << 23);
    return value / (float) (1 + random_below(&random, 1000));
}

/* Each rank's sum is the one in the order of the ranks, whichever rank comes last. */
static void check_same_bits(gpu_kind_t kind, size_t count)
{
    gpu_buffer_t out = gpu_alloc(kind, count * sizeof(float));
    gpu_buffer_t in = gpu_alloc(kind, out.size);
    float *values = calloc(3, out.size);
    CHECK(values != NULL);
    float *sums = values + count;
    float *seen = sums + count;
    for (size_t i = 0; i < count; i++) {
        values[i] = term(world_rank, i);
        for (int rank = 0; rank < world_size; rank++) {
            sums[i] += term(rank, i);
        }
    }
    gpu_write(out, values);

    for (int late = 0; late < world_size; late++) {
        MPI_Request request = MPI_REQUEST_NULL;
        test_step("%zu inexact sums in %s memory, rank %d late", count, gpu_kind_name(kind), late);
        gpu_fill(in, late);
        counters_mark();
        sleep_seconds(world_rank == late ? 2e-3 : 0);
        if (late % 2 == 0) {
            MPI_Allreduce(out.data, in.data, (int) count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        } else {
            MPI_Iallreduce(out.data, in.data, (int) count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD,
                           &request);
            wait_all(1, &request);
        }
        gpu_read(seen, in);
        CHECK(memcmp((char *) seen, (char *) sums, in.size) == 0);
        check_call_counts(1, 0, 0);
        CHECK_EQUAL(counter_delta("coll_scratch_calls"), !call_maps(kind, in.size));
        /* The ranks share one card. */
        CHECK_EQUAL(counter_total("coll_worked_calls"), 1);
    }
    free(values);
    gpu_free(in);
    gpu_free(out);
}

static void run_between_groups(MPI_Comm pair)
{
    MPI_Comm inter = MPI_COMM_NULL;
    MPI_Intercomm_create(pair, 0, MPI_COMM_WORLD, world_rank < 2 ? 2 : 0, 0, &inter);
    for (collective_t collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        bool exists = collective != SCAN && collective != EXSCAN && collective != REDUCE_LOCAL;
        for (form_t form = 0; form < FORM_COUNT && exists; form++) {
            call_t call = call_of(collective, form, inter, GPU_DEVICE, 3001);
            call.root = world_rank == 1 ? MPI_ROOT : world_rank == 0 ? MPI_PROC_NULL : 1;
            call_open(&call);
            call_perform(&call);
            bool stages = collective < REDUCTION_COUNT && (call.send.used || call.receive.used);
            CHECK_EQUAL(counter_delta("coll_staged_calls"), stages);
            CHECK_AT_LEAST(counter_delta("fallback_coll_communicator"), stages);
            call_close(&call);
        }
    }
    MPI_Comm_free(&inter);
}

int main(void)
{
    MPI_Comm pair = MPI_COMM_NULL;
    test_start();
    operands_open();
    CHECK_EQUAL(world_size, 4);
    MPI_Comm_split(MPI_COMM_WORLD, world_rank / 2, 0, &pair);

    run_known_failures(pair);
    run_between_groups(pair);
    if (gpu_runs_our_kernels()) {
        check_same_bits(GPU_DEVICE, 1001);
        check_same_bits(GPU_DEVICE, 100003);
        check_same_bits(staged_kind(), 100003);
    }
    MPI_Comm_free(&pair);
    return test_finish();
}
