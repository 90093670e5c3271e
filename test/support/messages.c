#include "messages.h"

#include <inttypes.h>
#include <limits.h>

/* Tests number their own tags from 0. */
#define PASS_TAG 30000
#define UNUSED_TAG 30001

int next_rank(void)
{
    return (world_rank + 1) % world_size;
}

int previous_rank(void)
{
    return (world_rank + world_size - 1) % world_size;
}

uint64_t next_turns(size_t count)
{
    static uint64_t taken;
    taken += count;
    return taken - count;
}

uint64_t next_turn(void)
{
    return next_turns(1);
}

uint64_t seed_of(uint64_t turn, int sender)
{
    return turn * (uint64_t) world_size + (uint64_t) sender;
}

static int byte_count(gpu_buffer_t buffer)
{
    CHECK_AT_MOST(buffer.size, INT_MAX);
    return (int) buffer.size;
}

void send_buffer(gpu_buffer_t buffer, int to, int tag)
{
    MPI_Send(buffer.data, byte_count(buffer), MPI_BYTE, to, tag, MPI_COMM_WORLD);
}

void receive_buffer(gpu_buffer_t buffer, int from, int tag)
{
    MPI_Status status;
    int received = 0;
    MPI_Recv(buffer.data, byte_count(buffer), MPI_BYTE, from, tag, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &received);
    CHECK_EQUAL(received, buffer.size);
}

void start_send(gpu_buffer_t buffer, int to, int tag, MPI_Request *request)
{
    MPI_Isend(buffer.data, byte_count(buffer), MPI_BYTE, to, tag, MPI_COMM_WORLD, request);
}

void start_receive(gpu_buffer_t buffer, int from, int tag, MPI_Request *request)
{
    MPI_Irecv(buffer.data, byte_count(buffer), MPI_BYTE, from, tag, MPI_COMM_WORLD, request);
}

void wait_all(size_t count, MPI_Request *requests)
{
    MPI_Waitall((int) count, requests, MPI_STATUSES_IGNORE);
}

void progress_for(double seconds)
{
    double end = seconds_now() + seconds;
    do {
        int found = 0;
        MPI_Iprobe(MPI_ANY_SOURCE, UNUSED_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    } while (seconds_now() < end);
}

static void check_arrival(gpu_buffer_t buffer, uint64_t turn, int from)
{
    if (!gpu_verify(buffer, seed_of(turn, from))) {
        FAIL("wrong data from rank %d in turn %" PRIu64, from, turn);
    }
}

void swap_in_turn(uint64_t turn, gpu_buffer_t out, int to, gpu_buffer_t in, int from, int tag)
{
    gpu_fill(out, seed_of(turn, world_rank));
    MPI_Sendrecv(out.data, byte_count(out), MPI_BYTE, to, tag, in.data, byte_count(in), MPI_BYTE,
                 from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check_arrival(in, turn, from);
}

void pass_message(int from, int to, gpu_buffer_t buffer)
{
    uint64_t turn = next_turn();
    if (world_rank == from) {
        gpu_fill(buffer, seed_of(turn, from));
        send_buffer(buffer, to, PASS_TAG);
    } else if (world_rank == to) {
        receive_buffer(buffer, from, PASS_TAG);
        check_arrival(buffer, turn, from);
    }
}

static void describe_step(gpu_kind_t source, gpu_kind_t destination, size_t size)
{
    test_step("%zu bytes, %s to %s", size, gpu_kind_name(source), gpu_kind_name(destination));
}

void pass_fresh_message(int from, gpu_kind_t source, int to, gpu_kind_t destination, size_t size)
{
    gpu_kind_t kind = world_rank == to ? destination : GPU_HOST;
    gpu_buffer_t buffer = gpu_alloc(world_rank == from ? source : kind, size);
    describe_step(source, destination, size);
    pass_message(from, to, buffer);
    gpu_free(buffer);
}

void pass_around(gpu_buffer_t out, gpu_buffer_t in)
{
    swap_in_turn(next_turn(), out, next_rank(), in, previous_rank(), PASS_TAG);
}

void pass_around_by_requests(MPI_Request requests[2], gpu_buffer_t out, gpu_buffer_t in, int count)
{
    for (int i = 0; i < count; i++) {
        uint64_t turn = next_turn();
        gpu_fill(out, seed_of(turn, world_rank));
        MPI_Startall(2, requests);
        wait_all(2, requests);
        CHECK_DATA(in, seed_of(turn, previous_rank()));
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

void pass_fresh_around(gpu_kind_t source, gpu_kind_t destination, size_t size)
{
    gpu_buffer_t out = gpu_alloc(source, size);
    gpu_buffer_t in = gpu_alloc(destination, size);
    describe_step(source, destination, size);
    pass_around(out, in);
    gpu_free(in);
    gpu_free(out);
}
