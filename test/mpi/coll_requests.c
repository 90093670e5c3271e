/* Collectives that are under way together, start at different times, or outlive something. */
#include "support.h"

/* Above the size up to which a nonblocking broadcast is left to messages. */
#define COUNT 1031
#define FEW_COMMUNICATORS 6
#define CALLS_ON_EACH 20
/* More than can be on the device at once. */
#define MANY_COMMUNICATORS 80

static int next_signal;

static MPI_Comm copy_of(MPI_Comm comm)
{
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(comm, &copy);
    return copy;
}

/* Each collective that has a nonblocking form, in turn. */
static collective_t nth_collective(size_t index)
{
    collective_t collective = index % (COLLECTIVE_COUNT - 1);
    return collective < REDUCE_LOCAL ? collective : collective + 1;
}

static void open_and_load(call_t *call, MPI_Comm reference)
{
    call->reference = reference;
    call_open(call);
    call_load(call);
}

static void wait_and_close(call_t *calls, size_t count)
{
    for (size_t i = count; i-- > 0;) {
        call_wait(&calls[i]);
        call_check(&calls[i]);
    }
    for (size_t i = 0; i < count; i++) {
        call_close(&calls[i]);
    }
}

/* The other ranks stay out of MPI until the early one has started every collective. */
static void start_alone(form_t form, int early)
{
    call_t calls[COLLECTIVE_COUNT - 1];
    MPI_Comm comm = copy_of(MPI_COMM_WORLD);
    int signal = next_signal++;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        calls[i] = call_of(nth_collective(i), form, comm, i % 2 ? GPU_POOL : GPU_DEVICE, COUNT);
        open_and_load(&calls[i], MPI_COMM_WORLD);
    }
    counters_mark();
    outside_barrier_with_progress();
    outside_barrier();
    if (world_rank != early) {
        outside_await(signal);
    }
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        call_start(&calls[i]);
    }
    if (world_rank == early) {
        int complete = 0;
        MPI_Test(&calls[0].request, &complete, MPI_STATUS_IGNORE);
        CHECK(!complete);
        outside_raise(signal);
    }
    wait_and_close(calls, COUNT_OF(calls));
    check_call_counts(COUNT_OF(calls), 0, 0);
    MPI_Comm_free(&comm);
}

/*
 * Each rank takes the communicators in its own order. With `mixes`, every fourth call has a rank
 * with host memory and every fourth is on the host, so those must keep their order below too.
 */
static void run_pending(size_t communicators, size_t each, bool mixes)
{
    MPI_Comm comms[MANY_COMMUNICATORS];
    static call_t calls[FEW_COMMUNICATORS * CALLS_ON_EACH];
    CHECK_AT_MOST(communicators * each, COUNT_OF(calls));
    for (size_t c = 0; c < communicators; c++) {
        comms[c] = copy_of(MPI_COMM_WORLD);
        for (size_t k = 0; k < each; k++) {
            size_t i = c * each + k;
            bool on_host = mixes && (k % 4 == 3 || (k % 4 == 1 && (size_t) world_rank == c % 4));
            calls[i] = call_of(nth_collective(i), NONBLOCKING, comms[c],
                               on_host ? GPU_HOST : GPU_DEVICE, COUNT);
            calls[i].seed = i;
            open_and_load(&calls[i], MPI_COMM_WORLD);
        }
    }
    counters_mark();
    for (size_t n = 0; n < communicators; n++) {
        size_t c = world_rank % 2 == 0 ? (n + world_rank) % communicators : communicators - 1 - n;
        for (size_t k = 0; k < each; k++) {
            call_start(&calls[c * each + k]);
        }
        progress_for(0);
    }
    wait_and_close(calls, communicators * each);
    uint64_t on_device = counter_delta("coll_device_calls");
    if (mixes) {
        CHECK_EQUAL(on_device, communicators * each / 2);
    } else {
        CHECK_EQUAL(counter_total("coll_device_calls"), on_device * world_size);
        CHECK_EQUAL(on_device + counter_delta("coll_staged_calls") +
                        counter_delta("coll_passed_calls"),
                    communicators * each);
    }
    for (size_t c = 0; c < communicators; c++) {
        MPI_Comm_free(&comms[c]);
    }
}

/* Around them are requests that are never started, and their communicator is freed half way. */
static void start_in_any_order(void)
{
    call_t calls[8];
    call_t idle[COUNT_OF(calls)];
    MPI_Comm comm = copy_of(MPI_COMM_WORLD);
    MPI_Comm successor = MPI_COMM_NULL;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        /* One rank's host memory keeps the first off the device. */
        gpu_kind_t kind = i == 0 && world_rank == 1 ? GPU_HOST : i == 1 ? GPU_POOL : GPU_DEVICE;
        idle[i] = call_of(ALLREDUCE, PERSISTENT, comm, GPU_DEVICE, COUNT);
        calls[i] = call_of(nth_collective(2 * i), PERSISTENT, comm, kind, COUNT);
        calls[i].reference = MPI_COMM_WORLD;
        call_open(&idle[i]);
        call_init(&idle[i]);
        call_open(&calls[i]);
        call_init(&calls[i]);
        if ((i + world_rank) % 2 == 0) {
            call_close(&idle[i]);
        }
    }
    for (size_t round = 0; round < 4; round++) {
        if (round == 2) {
            MPI_Comm_free(&comm);
            successor = copy_of(MPI_COMM_WORLD);
            call_run(call_of(ALLREDUCE, NONBLOCKING, successor, GPU_DEVICE, COUNT), NULL);
        }
        for (size_t i = 0; i < COUNT_OF(calls); i++) {
            call_load(&calls[i]);
        }
        counters_mark();
        for (size_t i = 0; i < COUNT_OF(calls); i++) {
            call_start(&calls[(i * (2 * world_rank + 1) + round * world_rank) % COUNT_OF(calls)]);
        }
        for (size_t i = 0; i < COUNT_OF(calls); i++) {
            call_wait(&calls[i]);
            call_check(&calls[i]);
        }
        check_call_counts(COUNT_OF(calls) - 1, world_rank != 1, 0);
    }
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        call_close(&calls[i]);
        call_close(&idle[i]);
    }
    MPI_Comm_free(&successor);
}

/* Open MPI's own collectives for the copy come between the program's, where progress puts them. */
static void run_beside_idup(void)
{
    MPI_Comm other = copy_of(MPI_COMM_WORLD);
    for (int turn = 0; turn < 2 * world_size; turn++) {
        MPI_Comm copy = MPI_COMM_NULL;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
        progress_for(turn % world_size == world_rank ? 2e-3 : 0);
        call_run(call_of(ALLREDUCE, BLOCKING, MPI_COMM_WORLD, GPU_DEVICE, COUNT), NULL);
        call_run(call_of(ALLGATHER, NONBLOCKING, other, GPU_DEVICE, COUNT), NULL);
        wait_all(1, &request);
        call_run(call_of(ALLREDUCE, NONBLOCKING, copy, GPU_DEVICE, COUNT), NULL);
        MPI_Comm_free(&copy);
    }
    MPI_Comm_free(&other);
}

/* Rank 0 broadcasts from the host, so few bytes that it needs nobody. */
static call_t small_broadcast(MPI_Comm comm)
{
    call_t call = call_of(BCAST, BLOCKING, comm, world_rank == 0 ? GPU_HOST : GPU_DEVICE, 4);
    call.root = 0;
    return call;
}

static void arrive_late(call_t *call, int signal, double seconds)
{
    outside_await(signal);
    sleep_seconds(seconds);
    counters_mark();
    call_start(call);
    call_check(call);
    check_call_counts(0, 0, 1);
    CHECK_EQUAL(counter_delta("fallback_coll_peer"), 1);
}

/* Each new communicator of the root takes the id that it has just freed. */
static void leave_before_others_arrive(int successors)
{
    MPI_Comm comm = copy_of(MPI_COMM_WORLD);
    call_t call = small_broadcast(comm);
    int signal = next_signal++;
    open_and_load(&call, MPI_COMM_WORLD);
    if (world_rank == 0) {
        call_start(&call);
        MPI_Comm_free(&comm);
        for (int i = 0; i < successors; i++) {
            MPI_Comm own = copy_of(MPI_COMM_SELF);
            call_run(call_of(ALLREDUCE, BLOCKING, own, i == 0 ? GPU_DEVICE : GPU_HOST, 1), NULL);
            MPI_Comm_free(&own);
        }
        comm = successors > 0 ? copy_of(MPI_COMM_SELF) : MPI_COMM_NULL;
        outside_raise(signal);
    } else {
        arrive_late(&call, signal, 0);
    }
    outside_barrier_with_progress();
    call_close(&call);
    if (comm != MPI_COMM_NULL) {
        MPI_Comm_free(&comm);
    }
}

static void finalize_before_others_arrive(void)
{
    call_t call = small_broadcast(MPI_COMM_WORLD);
    int signal = next_signal++;
    open_and_load(&call, MPI_COMM_WORLD);
    if (world_rank == 0) {
        call_start(&call);
        outside_raise(signal);
    } else {
        arrive_late(&call, signal, 0.1);
    }
    call_close(&call);
}

int main(void)
{
    test_start();
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
    outside_open();
    operands_open();
    CHECK_EQUAL(world_size, 4);

    /* The first is the job's first use of the device. */
    start_alone(NONBLOCKING, 0);
    start_alone(PERSISTENT, world_size - 1);
    run_pending(FEW_COMMUNICATORS, CALLS_ON_EACH, true);
    run_pending(MANY_COMMUNICATORS, 1, false);
    start_in_any_order();
    run_beside_idup();
    leave_before_others_arrive(0);
    leave_before_others_arrive(1);
    leave_before_others_arrive(300);
    finalize_before_others_arrive();
    return test_finish();
}
