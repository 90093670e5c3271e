/*
 * A message that is too long for its receive gives MPI_ERR_TRUNCATE, and the sender completes.
 *
 * ob1 does not tell a BTL how long the receive is when it asks for a get. So without the wrap of
 * the PML, the promise for a large message is only that nothing is written past a device
 * allocation.
 */
#include "support.h"

#define NEIGHBOURS 4

static bool persistent;

static int receive(gpu_buffer_t in)
{
    if (!persistent) {
        return MPI_Recv(in.data, (int) in.size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Recv_init(in.data, (int) in.size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    /* A longer receive at the same address comes between. */
    MPI_Sendrecv(NULL, 0, MPI_BYTE, 1, 1, in.data, 4 * (int) in.size, MPI_BYTE, 1, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Start(&request);
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void overflow(gpu_kind_t source, size_t sent, gpu_buffer_t in)
{
    uint64_t seed = seed_of(next_turn(), 0);
    test_step("%zu bytes of %s memory into %zu of %s memory", sent, gpu_kind_name(source), in.size,
              gpu_kind_name(in.kind));
    if (world_rank == 0) {
        gpu_buffer_t out = gpu_alloc(source, sent);
        gpu_fill(out, seed);
        send_buffer(out, 1, 0);
        gpu_free(out);
        return;
    }
    int class = MPI_SUCCESS;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Error_class(receive(in), &class);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    CHECK_EQUAL(class, MPI_ERR_TRUNCATE);
    CHECK_DATA(in, seed);
}

static void stays_in_receive_buffer(gpu_kind_t source, size_t sent, gpu_kind_t destination)
{
    gpu_buffer_t whole = gpu_alloc(destination, sent);
    gpu_buffer_t rest = gpu_slice(whole, sent / 4, sent - sent / 4);
    uint64_t seed = seed_of(next_turn(), 1);
    gpu_fill(rest, seed);
    overflow(source, sent, gpu_slice(whole, 0, sent / 4));
    CHECK_DATA(rest, seed);
    gpu_free(whole);
}

/* Allocations that are made in a row lie side by side, so an overrun hits one or faults. */
static void stays_in_allocation(gpu_kind_t source, size_t sent, gpu_kind_t destination)
{
    gpu_buffer_t row[NEIGHBOURS];
    uint64_t seed = seed_of(next_turn(), 1);
    for (int i = 0; i < NEIGHBOURS; i++) {
        row[i] = gpu_alloc(destination, sent / 4);
    }
    for (int target = 0; target < NEIGHBOURS; target++) {
        for (int i = 0; i < NEIGHBOURS; i++) {
            gpu_fill(row[i], seed);
        }
        overflow(source, sent, row[target]);
        for (int i = 0; i < NEIGHBOURS; i++) {
            CHECK(i == target || gpu_verify(row[i], seed));
        }
    }
    for (int i = 0; i < NEIGHBOURS; i++) {
        gpu_free(row[i]);
    }
}

/* Each of many pending receives is followed by bytes that must stay. Every other one is empty. */
static void many_stay_in_their_buffers(void)
{
    enum {
        COUNT = 400,
        SENT = 16384
    };
    static MPI_Request requests[COUNT];
    gpu_buffer_t whole = gpu_alloc(GPU_HOST, (size_t) COUNT * SENT);
    uint64_t seed = seed_of(next_turn(), 0);
    test_step("many pending receives");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (size_t i = 0; i < COUNT && world_rank == 1; i++) {
        gpu_fill(gpu_slice(whole, i * SENT + SENT / 2, SENT / 2), seed);
        MPI_Irecv(whole.data + i * SENT, i % 2 == 0 ? 0 : 100, MPI_BYTE, 0, 0, MPI_COMM_WORLD,
                  &requests[i]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (size_t i = 0; i < COUNT; i++) {
        if (world_rank == 0) {
            send_buffer(gpu_slice(whole, 0, SENT), 1, 0);
        } else {
            CHECK_EQUAL(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
            CHECK_DATA(gpu_slice(whole, i * SENT + SENT / 2, SENT / 2), seed);
        }
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

int main(void)
{
    test_start();
    stays_in_receive_buffer(GPU_HOST, KIB, GPU_HOST);
    stays_in_receive_buffer(GPU_DEVICE, KIB, GPU_DEVICE);
    CHECK_PATHS(.host = 1, .eager = 1);

    static const gpu_kind_t sources[] = {GPU_DEVICE, GPU_POOL, GPU_HOST};
    for (size_t s = 0; s < COUNT_OF(sources); s++) {
        stays_in_allocation(sources[s], 4 * MIB, GPU_DEVICE);
        stays_in_allocation(sources[s], 256 * KIB, GPU_DEVICE);
        stays_in_allocation(sources[s], 4 * MIB, GPU_POOL);
    }

    for (size_t i = 0; i < 2 * COUNT_OF(sources) && test_parameter("wrap_pml", 1) != 0; i++) {
        persistent = i % 2 == 1;
        stays_in_receive_buffer(sources[i / 2], 4 * MIB, GPU_DEVICE);
        stays_in_receive_buffer(sources[i / 2], 4 * MIB, GPU_HOST);
    }

    if (test_parameter("wrap_pml", 1) != 0) {
        many_stay_in_their_buffers();
    }

    counters_mark();
    pass_fresh_message(0, GPU_DEVICE, 1, GPU_DEVICE, LARGE_SIZE);
    CHECK_PATHS(.direct = 1);
    return test_finish();
}
