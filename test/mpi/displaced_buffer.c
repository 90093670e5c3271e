/*
 * A cudaMemset just before the call comes first also when the buffer argument is another
 * allocation, and a datatype's displacement leads from there to the data. The argument is the call:
 * "send", "receive" or "late-receive". Rank 1 makes it, and rank 0 has a host buffer.
 */
#include "support.h"

#define BUSY_SECONDS 0.03
#define OLD 0x11
#define SET 0x22
#define SENT 0x33

enum {
    DATA_TAG,
    POSTED_TAG,
    UNUSED_TAG
};

typedef struct {
    size_t blocks;
    size_t block;
    /* Whether the message fits an eager fragment. */
    bool small;
} shape_t;

static gpu_spin_t *spin;
/* Whether so many other posts come first that gpuipc no longer looks at the stream for each. */
static bool after_others;
/* Apart, so that a signal does not follow the send that it tells of. */
static MPI_Comm signals;

/* Each block is followed by a gap of its own size. */
static size_t extent_of(shape_t shape)
{
    return 2 * shape.blocks * shape.block;
}

static MPI_Datatype type_reaching(gpu_buffer_t data, gpu_buffer_t argument, shape_t shape)
{
    MPI_Aint displacement = (MPI_Aint) ((uintptr_t) data.data - (uintptr_t) argument.data);
    MPI_Datatype blocks = MPI_DATATYPE_NULL;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_vector((int) shape.blocks, (int) shape.block, 2 * (int) shape.block, MPI_BYTE,
                    &blocks);
    MPI_Type_create_hindexed_block(1, 1, &displacement, blocks, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&blocks);
    return type;
}

static void check_bytes(gpu_buffer_t buffer, size_t block, char in_blocks, char in_gaps)
{
    gpu_buffer_t seen = gpu_alloc(GPU_HOST, buffer.size);
    gpu_read(seen.data, buffer);
    for (size_t at = 0; at < seen.size; at++) {
        CHECK_EQUAL(seen.data[at], at / block % 2 == 0 ? in_blocks : in_gaps);
    }
    gpu_free(seen);
}

static void post_and_cancel(gpu_buffer_t buffer, int count)
{
    for (int i = 0; i < count; i++) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Irecv(buffer.data, 1, MPI_BYTE, 0, UNUSED_TAG, MPI_COMM_WORLD, &request);
        MPI_Cancel(&request);
        wait_all(1, &request);
    }
}

static void act_on_device(bool sends, gpu_buffer_t argument, gpu_kind_t kind, shape_t shape)
{
    gpu_buffer_t data = gpu_alloc(kind, extent_of(shape));
    MPI_Datatype type = type_reaching(data, argument, shape);
    MPI_Request request = MPI_REQUEST_NULL;
    gpu_set_unsynchronized(data, OLD);
    gpu_synchronize();
    if (after_others) {
        /* This one finds the default stream idle. */
        post_and_cancel(data, 1);
        post_and_cancel(argument, 300);
    }

    /* The default stream waits for this kernel, so the memset is late on any machine. */
    gpu_spin_start(spin, BUSY_SECONDS);
    gpu_set_unsynchronized(data, SET);
    if (sends) {
        MPI_Isend(argument.data, 1, type, 0, DATA_TAG, MPI_COMM_WORLD, &request);
    } else {
        MPI_Irecv(argument.data, 1, type, 0, DATA_TAG, MPI_COMM_WORLD, &request);
    }
    MPI_Send(NULL, 0, MPI_BYTE, 0, POSTED_TAG, signals);
    wait_all(1, &request);
    gpu_synchronize();
    check_bytes(data, shape.block, sends ? SET : SENT, SET);
    MPI_Type_free(&type);
    gpu_free(data);
}

static void act_on_host(bool sends, shape_t shape)
{
    gpu_buffer_t buffer = gpu_alloc(GPU_HOST, shape.blocks * shape.block);
    memset(buffer.data, SENT, buffer.size);
    MPI_Recv(NULL, 0, MPI_BYTE, 1, POSTED_TAG, signals, MPI_STATUS_IGNORE);
    if (sends) {
        send_buffer(buffer, 1, DATA_TAG);
    } else {
        receive_buffer(buffer, 1, DATA_TAG);
        check_bytes(buffer, buffer.size, SET, SET);
    }
    gpu_free(buffer);
}

/* The fragments of a host buffer count as a host message, wherever they land. */
static void check_path(bool sends, shape_t shape)
{
    if (shape.blocks > 1 && test_parameter("wrap_pml", 1) != 0) {
        CHECK_EQUAL(counter_total(sends ? "packed_sends" : "packed_receives"), 1);
    } else if (!sends && (shape.small || shape.blocks > 1)) {
        CHECK_PATHS(.host = 1);
    } else {
        CHECK_PATHS(.eager = shape.small, .host_staged = !shape.small);
    }
}

int main(int argc, char **argv)
{
    static const gpu_kind_t arguments[] = {GPU_DEVICE, GPU_MANAGED};
    static const gpu_kind_t kinds[] = {GPU_POOL, GPU_VMM};
    static const shape_t shapes[] = {
        {1, 1000, true}, {1, 2000000, false}, {100, 16, true}, {2000, 100, false}};
    test_start();
    test_skip_if(test_parameter("wrap_pml", 1) != 0 && !gpu_runs_our_kernels(),
                 "our kernels do not load");
    CHECK(argc == 2);
    after_others = strcmp(argv[1], "late-receive") == 0;
    bool sends = strcmp(argv[1], "send") == 0;
    MPI_Comm_dup(MPI_COMM_WORLD, &signals);
    spin = gpu_spin_create();
    gpu_spin_make_blocking(spin);

    /* What gpuipc sets up for its first messages waits for the kernel, so there are two rounds. */
    for (size_t i = 0; i < 2 * COUNT_OF(kinds); i++) {
        gpu_buffer_t argument = gpu_alloc(arguments[i / COUNT_OF(kinds)], 4 * KIB);
        gpu_kind_t kind = kinds[i % COUNT_OF(kinds)];
        for (size_t s = 0; s < COUNT_OF(shapes); s++) {
            test_step("%zu blocks of %zu bytes in %s memory, reached from %s memory",
                      shapes[s].blocks, shapes[s].block, gpu_kind_name(kind),
                      gpu_kind_name(argument.kind));
            counters_mark();
            if (world_rank == 1) {
                act_on_device(sends, argument, kind, shapes[s]);
            } else {
                act_on_host(!sends, shapes[s]);
            }
            check_path(sends, shapes[s]);
        }
        gpu_free(argument);
    }
    gpu_spin_destroy(spin);
    return test_finish();
}
