/*
 * Messages with gaps are packed in every mode, and their requests behave as the PML's own: in
 * order, status, cancel, free and errors. Rank 0 sends, and rank 1 receives.
 */
#include "support.h"

enum {
    BLOCK = 24,
    FEW = 40,
    MANY = 20000
};

typedef int (*isend_t)(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static uint64_t prepare(strided_t own)
{
    uint64_t seed = seed_of(next_turn(), 0);
    world_rank == 0 ? strided_fill(own, seed) : strided_clear(own);
    counters_mark();
    return seed;
}

static void check_packed(strided_t own, uint64_t seed)
{
    CHECK(strided_holds(own, seed, own.size));
    CHECK_EQUAL(counter_delta(world_rank == 0 ? "packed_sends" : "packed_receives"), 1);
    CHECK_EQUAL(counter_delta("kernel_blocks") + counter_delta("queued_blocks"), 0);
}

static void check_status(const MPI_Status *status, int tag, size_t bytes)
{
    int count = 0;
    MPI_Get_count(status, MPI_BYTE, &count);
    CHECK_EQUAL(count, bytes);
    CHECK_EQUAL(status->MPI_SOURCE, 0);
    CHECK_EQUAL(status->MPI_TAG, tag);
}

static void check_modes(strided_t own)
{
    static const isend_t starts[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    static const isend_t inits[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    for (int mode = 0; mode < (int) COUNT_OF(starts); mode++) {
        MPI_Request persistent = MPI_REQUEST_NULL;
        MPI_Status status;
        world_rank == 0
            ? inits[mode](own.buffer.data, 1, own.type, 1, mode, MPI_COMM_WORLD, &persistent)
            : MPI_Recv_init(own.buffer.data, 1, own.type, MPI_ANY_SOURCE, MPI_ANY_TAG,
                            MPI_COMM_WORLD, &persistent);
        for (int round = 0; round < 3; round++) {
            test_step("mode %d, round %d, of %zu bytes", mode, round, own.size);
            uint64_t seed = prepare(own);
            MPI_Request request = persistent;
            if (world_rank == 0) {
                MPI_Barrier(MPI_COMM_WORLD);
            }
            if (round > 0) {
                MPI_Start(&request);
            } else if (world_rank == 0) {
                starts[mode](own.buffer.data, 1, own.type, 1, mode, MPI_COMM_WORLD, &request);
            } else {
                MPI_Irecv(own.buffer.data, 1, own.type, 0, mode, MPI_COMM_WORLD, &request);
            }
            if (world_rank == 1) {
                MPI_Barrier(MPI_COMM_WORLD);
            }
            MPI_Wait(&request, &status);
            check_packed(own, seed);
            if (world_rank == 1) {
                check_status(&status, mode, own.size);
            }
        }
        MPI_Request_free(&persistent);
    }
}

static void check_matched_receives(strided_t own)
{
    for (int blocks = 0; blocks < 2; blocks++) {
        test_step("a matched receive of %zu bytes", own.size);
        uint64_t seed = prepare(own);
        MPI_Message message = MPI_MESSAGE_NULL;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Status status;
        if (world_rank == 0) {
            MPI_Send(own.buffer.data, 1, own.type, 1, 7, MPI_COMM_WORLD);
        } else {
            MPI_Mprobe(0, 7, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
            if (blocks) {
                MPI_Mrecv(own.buffer.data, 1, own.type, &message, &status);
            } else {
                MPI_Imrecv(own.buffer.data, 1, own.type, &message, &request);
                MPI_Wait(&request, &status);
            }
            CHECK(message == MPI_MESSAGE_NULL);
            check_status(&status, 7, own.size);
        }
        check_packed(own, seed);
    }
}

/* Each kind of plain send comes right behind one that is still being gathered. */
static void check_order(strided_t own)
{
    for (int kind = 0; kind < 3; kind++) {
        test_step("order, with a plain send of kind %d", kind);
        uint64_t seed = prepare(own);
        int value = world_rank == 0 ? kind : -1;
        MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        MPI_Status status;
        if (world_rank == 1) {
            MPI_Recv(own.buffer.data, 1, own.type, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
            check_status(&status, 1, own.size);
            MPI_Recv(&value, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
            check_status(&status, 2, sizeof(int));
            CHECK_EQUAL(value, kind);
        } else {
            MPI_Isend(own.buffer.data, 1, own.type, 1, 1, MPI_COMM_WORLD, &requests[0]);
            if (kind == 0) {
                MPI_Send(&value, 1, MPI_INT, 1, 2, MPI_COMM_WORLD);
            } else if (kind == 1) {
                MPI_Isend(&value, 1, MPI_INT, 1, 2, MPI_COMM_WORLD, &requests[1]);
            } else {
                MPI_Send_init(&value, 1, MPI_INT, 1, 2, MPI_COMM_WORLD, &requests[1]);
                MPI_Start(&requests[1]);
            }
            wait_all(2, requests);
        }
        if (requests[1] != MPI_REQUEST_NULL) {
            MPI_Request_free(&requests[1]);
        }
        check_packed(own, seed);
    }
}

static void check_short_message(strided_t own, size_t bytes)
{
    test_step("%zu bytes into %zu", bytes, own.size);
    uint64_t seed = prepare(own);
    if (world_rank == 0) {
        gpu_buffer_t out = gpu_alloc(GPU_HOST, own.size);
        gpu_fill(out, seed);
        send_buffer(gpu_slice(out, 0, bytes), 1, 3);
        gpu_free(out);
        return;
    }
    MPI_Status status;
    MPI_Recv(own.buffer.data, 1, own.type, 0, 3, MPI_COMM_WORLD, &status);
    check_status(&status, 3, bytes);
    CHECK(strided_holds(own, seed, bytes));
}

static void check_from_host_to_self(strided_t own)
{
    gpu_buffer_t out = gpu_alloc(GPU_HOST, own.size);
    uint64_t seed = seed_of(next_turn(), world_rank);
    test_step("from the host to the rank itself");
    gpu_fill(out, seed);
    MPI_Sendrecv(out.data, (int) out.size, MPI_BYTE, world_rank, 0, own.buffer.data, 1, own.type,
                 world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(strided_holds(own, seed, own.size));
    gpu_free(out);
}

static void check_cancel(strided_t own)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    int cancelled = 0;
    test_step("a cancelled receive");
    strided_clear(own);
    MPI_Irecv(own.buffer.data, 1, own.type, 1 - world_rank, 99, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled && strided_holds(own, 0, 0));
}

/* The request, the type and the communicator all go before the message has. */
static void check_early_frees(strided_t own)
{
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    test_step("early frees");
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Type_dup(own.type, &type);
    uint64_t seed = prepare(own);
    if (world_rank == 0) {
        MPI_Isend(own.buffer.data, 1, type, 1, 0, comm, &request);
        MPI_Request_free(&request);
    } else {
        MPI_Irecv(own.buffer.data, 1, type, 0, 0, comm, &request);
    }
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    wait_all(1, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    check_packed(own, seed);
}

/* The second receive's temporary follows the first's. No get may take the long message. */
static void check_truncation(strided_t own, strided_t longer)
{
    test_step("%zu bytes into %zu", longer.size, own.size);
    strided_t second = strided_alloc(GPU_DEVICE, own.size / BLOCK, BLOCK, false);
    uint64_t long_seed = prepare(world_rank == 0 ? longer : own);
    uint64_t seed = prepare(second);
    if (world_rank == 0) {
        MPI_Send(longer.buffer.data, 1, longer.type, 1, 0, MPI_COMM_WORLD);
        MPI_Send(second.buffer.data, 1, second.type, 1, 1, MPI_COMM_WORLD);
    } else {
        MPI_Request requests[2];
        int class = MPI_SUCCESS;
        MPI_Irecv(own.buffer.data, 1, own.type, 0, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(second.buffer.data, 1, second.type, 0, 1, MPI_COMM_WORLD, &requests[1]);
        MPI_Error_class(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), &class);
        CHECK_EQUAL(class, MPI_ERR_TRUNCATE);
        CHECK_EQUAL(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_SUCCESS);
        CHECK(strided_holds(own, long_seed, test_pml_is_ob1() ? own.size : 0));
        CHECK_AT_MOST(counter_delta("direct_bytes") + counter_delta("host_staged_bytes"), own.size);
    }
    CHECK(strided_holds(second, seed, second.size));
    strided_free(second);
}

/*
 * With no buffer attached. ob1 keeps its failed request, and with it the communicator, on which no
 * later message would arrive.
 */
static void check_buffered_error(strided_t own)
{
    MPI_Request request = MPI_REQUEST_NULL;
    test_step("a buffered send without room");
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK(MPI_Ibsend(own.buffer.data, 1, own.type, 0, 0, MPI_COMM_SELF, &request) != MPI_SUCCESS);
}

int main(void)
{
    static char attached[8 * MANY * BLOCK];
    void *detached = NULL;
    int size = 0;
    test_start();
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
    MPI_Buffer_attach(attached, sizeof(attached));
    strided_t shapes[] = {strided_alloc(GPU_DEVICE, FEW, BLOCK, world_rank == 0),
                          strided_alloc(GPU_POOL, MANY, BLOCK, world_rank == 1)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        check_modes(shapes[i]);
        check_matched_receives(shapes[i]);
        check_order(shapes[i]);
        check_short_message(shapes[i], 0);
        check_short_message(shapes[i], shapes[i].size / 2 + 1);
        check_from_host_to_self(shapes[i]);
        check_cancel(shapes[i]);
        check_early_frees(shapes[i]);
    }
    MPI_Buffer_detach(&detached, &size);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    strided_t longest = strided_alloc(GPU_DEVICE, 16 * (size_t) MANY, BLOCK, false);
    check_truncation(shapes[0], longest);
    check_truncation(shapes[1], longest);
    check_buffered_error(shapes[1]);
    return test_finish();
}
