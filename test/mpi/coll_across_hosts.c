/*
 * Once rank 0 has had a device buffer in a large all-reduce across two hosts, such calls reduce and
 * gather within each host on the device, and only the slices cross the network.
 */
#include "support.h"

#include <unistd.h>

/* No multiple of the number of slices. */
#define COUNT 300007
#define BYTES (COUNT * sizeof(int))

static MPI_Comm reference;
static int slow_rank;

/* `reference` has the same ranks, and never sees a device buffer. */
static MPI_Comm open_communicator(bool takes_part, int key)
{
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, takes_part ? 0 : MPI_UNDEFINED, key, &reference);
    if (takes_part) {
        MPI_Comm_dup(reference, &comm);
    }
    return comm;
}

static void close_communicator(MPI_Comm comm)
{
    MPI_Comm_free(&comm);
    MPI_Comm_free(&reference);
}

static call_t allreduce_of(form_t form, MPI_Comm comm, gpu_kind_t kind)
{
    call_t call = call_of(ALLREDUCE, form, comm, kind, COUNT);
    call.reference = reference;
    return call;
}

static void run(call_t call, bool is_sliced)
{
    call_open(&call);
    for (int turn = 0; turn < (call.form == PERSISTENT ? 2 : 1); turn++) {
        call_perform(&call);
        CHECK_EQUAL(counter_delta("coll_sliced_calls"), is_sliced);
    }
    call_close(&call);
}

/* Any blocking all-reduce lets the ranks change over. */
static void meet(MPI_Comm comm)
{
    int word = 0;
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, comm);
}

static MPI_Comm open_sliced(bool takes_part, int key)
{
    MPI_Comm comm = open_communicator(takes_part, key);
    if (takes_part) {
        run(allreduce_of(BLOCKING, comm, GPU_DEVICE), false);
    }
    return comm;
}

static void run_every_form(MPI_Comm comm, gpu_kind_t kind, int device, int staged)
{
    for (int variant = 0; variant < 2 * FORM_COUNT; variant++) {
        call_t call = allreduce_of(variant / 2, comm, kind);
        call.in_place = variant % 2 == 1;
        run(call, true);
        check_call_counts(device, staged, 0);
    }
}

static void check_host_programs_keep_their_algorithm(void)
{
    MPI_Comm comm = open_communicator(true, 0);
    for (int turn = 0; turn < 2 * FORM_COUNT; turn++) {
        run(allreduce_of(turn % FORM_COUNT, comm, world_rank == 0 ? GPU_HOST : GPU_DEVICE), false);
        meet(comm);
    }
    close_communicator(comm);
}

static void slow_op(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void) in;
    (void) out;
    (void) count;
    (void) type;
    usleep(world_rank == slow_rank ? 50000 : 0);
}

/* A slow rank keeps others in one all-reduce, while rank 0 gives its notice for the next. */
static void check_early_notice(void)
{
    MPI_Op op = MPI_OP_NULL;
    MPI_Op_create(slow_op, false, &op);
    for (slow_rank = 1; slow_rank < world_size; slow_rank++) {
        MPI_Comm comm = open_communicator(true, 0);
        call_t call = allreduce_of(BLOCKING, comm, GPU_DEVICE);
        int word = 0;
        call_open(&call);
        call_load(&call);
        run(allreduce_of(NONBLOCKING, comm, GPU_HOST), false);
        MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, op, comm);
        call_start(&call);
        call_check(&call);
        CHECK_EQUAL(counter_delta("coll_sliced_calls"), 0);
        call_close(&call);
        run(allreduce_of(BLOCKING, comm, GPU_DEVICE), true);
        close_communicator(comm);
    }
    MPI_Op_free(&op);
}

/* Several are pending when the ranks change over, and when the communicator is freed. */
static void check_nonblocking_programs(void)
{
    MPI_Comm comm = open_communicator(true, 0);
    call_t calls[6];
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        calls[i] = allreduce_of(NONBLOCKING, comm, GPU_DEVICE);
        calls[i].seed = i;
        call_open(&calls[i]);
        call_load(&calls[i]);
    }
    counters_mark();
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        call_start(&calls[i]);
        if (i == 1) {
            meet(comm);
        }
    }
    CHECK_EQUAL(counter_delta("coll_sliced_calls"), COUNT_OF(calls) - 2);
    close_communicator(comm);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        call_t *call = &calls[(i + world_rank) % COUNT_OF(calls)];
        call_wait(call);
        call_check(call);
        call_close(call);
    }
}

static int count_copy(MPI_Comm comm, int key, void *copies, void *value, void *copy, int *is_copied)
{
    (void) comm;
    (void) key;
    (void) value;
    (void) copy;
    *is_copied = false;
    ++*(int *) copies;
    return MPI_SUCCESS;
}

/* Ours neither wait for a communicator that the program is making, nor show in its callbacks. */
static void check_own_communicators(void)
{
    MPI_Comm comm = open_communicator(true, 0);
    MPI_Comm duplicate = MPI_COMM_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    int key = MPI_KEYVAL_INVALID;
    int copies = 0;
    MPI_Comm_create_keyval(count_copy, MPI_COMM_NULL_DELETE_FN, &key, &copies);
    MPI_Comm_set_attr(comm, key, NULL);
    /* han would wait for it, if it made its own communicators only then. */
    run(allreduce_of(BLOCKING, comm, GPU_HOST), false);
    if (world_rank == 0) {
        MPI_Comm_idup(MPI_COMM_WORLD, &duplicate, &request);
    }
    run(allreduce_of(BLOCKING, comm, GPU_DEVICE), false);
    if (world_rank > 0) {
        MPI_Comm_idup(MPI_COMM_WORLD, &duplicate, &request);
    }
    wait_all(1, &request);
    run(allreduce_of(BLOCKING, comm, GPU_DEVICE), true);
    CHECK_EQUAL(copies, 0);
    MPI_Comm_free_keyval(&key);
    MPI_Comm_free(&duplicate);
    close_communicator(comm);
}

static void check_network_traffic(MPI_Comm comm)
{
    call_t call = allreduce_of(BLOCKING, comm, GPU_DEVICE);
    call_open(&call);
    call_load(&call);
    MPI_Barrier(comm);
    uint64_t before = process_bytes_received("wire");
    MPI_Barrier(comm);
    call_start(&call);
    MPI_Barrier(comm);
    uint64_t after = process_bytes_received("wire");
    MPI_Barrier(comm);
    CHECK_BETWEEN(after - before, BYTES, BYTES + BYTES / 4);
    call_check(&call);
    call_close(&call);
}

static void check_equal_hosts(void)
{
    /* The ranks of the two hosts alternate. */
    int half = world_size / 2;
    MPI_Comm comm = open_sliced(true, world_rank % half);
    run_every_form(comm, GPU_DEVICE, 2, 1);
    run_every_form(comm, world_rank % 2 == 0 ? GPU_POOL : GPU_MANAGED, 2, 1);
    check_network_traffic(comm);

    /* One host buffer keeps only its own host off the device. */
    bool is_on_first = world_rank < half;
    run_every_form(comm, world_rank == 1 ? GPU_HOST : GPU_DEVICE, is_on_first ? 0 : 2,
                   world_rank == 1 ? 0
                   : is_on_first   ? 3
                                   : 1);
    run_every_form(comm, GPU_HOST, 0, 0);

    static const char *const whole[][2] = {{"compose", "gapped"}, {"maxloc", "double_int"}};
    for (size_t i = 0; i < COUNT_OF(whole); i++) {
        call_t call = allreduce_of(BLOCKING, comm, GPU_DEVICE);
        call.count = COUNT / 8;
        call.pairing = pairing_named(whole[i][0], whole[i][1]);
        run(call, false);
    }
    close_communicator(comm);
}

/* The second host has `ranks` ranks, and so the first has as many slices. */
static void check_unequal_hosts(int ranks)
{
    int half = world_size / 2;
    MPI_Comm comm = open_sliced(world_rank < half + ranks, 0);
    if (comm != MPI_COMM_NULL) {
        run_every_form(comm, GPU_DEVICE, world_rank >= half && ranks == 1 ? 1 : 2,
                       world_rank % half < ranks);
        close_communicator(comm);
    }
}

static void check_one_rank_a_host(void)
{
    MPI_Comm comm = open_sliced(world_rank % (world_size / 2) == 0, 0);
    if (comm != MPI_COMM_NULL) {
        run(allreduce_of(BLOCKING, comm, GPU_DEVICE), false);
        close_communicator(comm);
    }
}

int main(void)
{
    test_start();
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
    operands_open();
    check_host_programs_keep_their_algorithm();
    check_early_notice();
    check_nonblocking_programs();
    check_own_communicators();
    check_equal_hosts();
    for (int ranks = 1; ranks < world_size / 2; ranks++) {
        check_unequal_hosts(ranks);
    }
    check_one_rank_a_host();

    /* MPI_Finalize meets what belongs to a communicator that is never freed. */
    MPI_Comm_dup(MPI_COMM_WORLD, &reference);
    run(allreduce_of(BLOCKING, MPI_COMM_WORLD, GPU_DEVICE), false);
    run(allreduce_of(BLOCKING, MPI_COMM_WORLD, GPU_DEVICE), true);
    MPI_Comm_free(&reference);
    return test_finish();
}
