/*
 * Collectives beside the program's own use of the GPU. The argument says what goes on during the
 * job's first: a "kernel" that the default stream waits for, or a graph "capture".
 */
#include "support.h"

#define COUNT 40001

static const gpu_kind_t kinds[] = {GPU_DEVICE, GPU_POOL, GPU_MANAGED, GPU_VMM};

/* The kernel ends only once the collective has. Returns how many calls ran on the device. */
static uint64_t run_during_kernel(gpu_spin_t *spin, collective_t collective, form_t form)
{
    call_t call = call_of(collective, form, MPI_COMM_WORLD, GPU_DEVICE, COUNT);
    call_open(&call);
    call_load(&call);
    counters_mark();
    gpu_spin_start(spin, 20);
    call_start(&call);
    call_wait(&call);
    CHECK(gpu_spin_running(spin));
    MPI_Barrier(MPI_COMM_WORLD);
    gpu_spin_stop(spin);
    call_check(&call);
    MPI_Barrier(MPI_COMM_WORLD);
    call_close(&call);
    MPI_Barrier(MPI_COMM_WORLD);
    return counter_delta("coll_device_calls");
}

static void run_during_kernels(void)
{
    gpu_spin_t *spin = gpu_spin_create();
    gpu_spin_make_blocking(spin);
    for (form_t form = 0; form < FORM_COUNT; form++) {
        CHECK_EQUAL(run_during_kernel(spin, ALLREDUCE, form), 0);
        check_call_counts(0, 1, 0);
        CHECK_EQUAL(run_during_kernel(spin, ALLTOALL, form), 1);
    }
    call_run(call_of(ALLREDUCE, BLOCKING, MPI_COMM_WORLD, GPU_DEVICE, COUNT), NULL);
    CHECK_EQUAL(run_during_kernel(spin, ALLREDUCE, BLOCKING), 1);
    gpu_spin_destroy(spin);
}

static void run_during_capture(call_t call)
{
    call_open(&call);
    call_load(&call);
    counters_mark();
    gpu_capture_t *capture = gpu_capture_begin();
    call_start(&call);
    call_wait(&call);
    CHECK(gpu_capture_end(capture));
    call_check(&call);
    call_check_path(&call, NULL);
    call_close(&call);
}

static void run_during_captures(void)
{
    static const collective_t collectives[] = {ALLREDUCE, ALLTOALL, REDUCE_LOCAL};
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        for (size_t c = 0; c < COUNT_OF(collectives); c++) {
            run_during_capture(
                call_of(collectives[c], (k + c) % FORM_COUNT, MPI_COMM_WORLD, kinds[k], COUNT));
        }
        call_t staged = call_of(ALLREDUCE, k % FORM_COUNT, MPI_COMM_WORLD, kinds[k], COUNT);
        staged.pairing = pairing_named("compose", "gapped");
        run_during_capture(staged);
    }
}

/* The input is right only after a late copy, and a late memset would spoil the result. */
static void run_after_late_writes(call_t call, gpu_buffer_t ballast)
{
    call_open(&call);
    call_init(&call);
    for (int use = 0; use < 2; use++) {
        call_load(&call);
        gpu_buffer_t input = gpu_alloc(GPU_HOST, call.send.memory.size);
        gpu_read(input.data, call.send.memory);
        gpu_fill(call.send.memory, 0);
        gpu_buffer_t result = call_data(&call, &call.receive);
        counters_mark();
        gpu_set_unsynchronized(ballast, 0);
        gpu_write_unsynchronized(call.send.memory, input.data);
        gpu_set_unsynchronized(ballast, 0);
        gpu_set_unsynchronized(result, 0xee);
        call_start(&call);
        call_wait(&call);
        gpu_synchronize();
        call_check(&call);
        call_check_path(&call, NULL);
        gpu_free(input);
    }
    call_close(&call);
}

static void run_after_memsets(void)
{
    gpu_buffer_t ballast = gpu_alloc(GPU_DEVICE, gpu_is_emulated() ? KIB : 256 * MIB);
    /* The kernels are loaded only while the default stream is idle. */
    call_run(call_of(ALLREDUCE, BLOCKING, MPI_COMM_WORLD, GPU_DEVICE, COUNT), NULL);
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        for (form_t form = 0; form < FORM_COUNT; form++) {
            call_t call = call_of(ALLREDUCE, form, MPI_COMM_WORLD, kinds[k], COUNT);
            run_after_late_writes(call, ballast);
            call.pairing = pairing_named("add", "dense");
            run_after_late_writes(call, ballast);
            run_after_late_writes(call_of(ALLGATHER, form, MPI_COMM_WORLD, kinds[k], COUNT),
                                  ballast);
        }
    }
    gpu_free(ballast);
}

/* A reset takes the kernels, the stream and the scratch along. */
static void run_between_resets(void)
{
    for (int resetting = 1; resetting <= world_size; resetting++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (world_rank < resetting) {
            gpu_reset();
        }
        for (form_t form = 0; form < FORM_COUNT; form++) {
            call_run(call_of(ALLREDUCE, form, MPI_COMM_WORLD, staged_kind(), COUNT), NULL);
            call_run(call_of(ALLTOALL, form, MPI_COMM_WORLD, GPU_DEVICE, COUNT), NULL);
        }
    }
}

int main(int argc, char **argv)
{
    test_start();
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
    operands_open();
    CHECK(argc == 2);
    if (strcmp(argv[1], "kernel") == 0) {
        /* With HIP any transfer waits for the default stream. */
        if (!gpu_is_hip()) {
            run_during_kernels();
        }
        run_after_memsets();
    } else {
        run_during_captures();
        run_between_resets();
    }
    return test_finish();
}
