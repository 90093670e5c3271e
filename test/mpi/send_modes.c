/* Synchronous, buffered, ready and persistent sends, and matched probes, of host and device data.
 */
#include "support.h"

#define PERSISTENT_STARTS 3

typedef int (*start_t)(const void *data, int count, MPI_Datatype type, int to, int tag,
                       MPI_Comm communicator, MPI_Request *request);

static void send_by(start_t start, gpu_buffer_t out, gpu_buffer_t in)
{
    uint64_t turn = next_turn();
    MPI_Request requests[2];
    gpu_fill(out, seed_of(turn, world_rank));
    start_receive(in, previous_rank(), 0, &requests[0]);
    MPI_Barrier(MPI_COMM_WORLD);
    start(out.data, (int) out.size, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD, &requests[1]);
    wait_all(2, requests);
    CHECK_DATA(in, seed_of(turn, previous_rank()));
}

static void synchronous_send_waits_for_its_match(gpu_buffer_t out, gpu_buffer_t in)
{
    uint64_t turn = next_turn();
    MPI_Request request;
    MPI_Message message;
    int complete = 0;
    gpu_fill(out, seed_of(turn, world_rank));
    MPI_Issend(out.data, (int) out.size, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Test(&request, &complete, MPI_STATUS_IGNORE);
    CHECK(!complete);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Mprobe(previous_rank(), 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in.data, (int) in.size, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_DATA(in, seed_of(turn, previous_rank()));
}

static void start_again_and_again(gpu_buffer_t out, gpu_buffer_t in)
{
    MPI_Request requests[2];
    MPI_Recv_init(in.data, (int) in.size, MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD,
                  &requests[0]);
    MPI_Send_init(out.data, (int) out.size, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD, &requests[1]);
    pass_around_by_requests(requests, out, in, PERSISTENT_STARTS);
}

static void try_modes(gpu_kind_t kind, size_t size)
{
    gpu_buffer_t out = gpu_alloc(kind, size);
    gpu_buffer_t in = gpu_alloc(kind, size);
    paths_t paths = {0};
    test_step("%zu bytes of %s memory", size, gpu_kind_name(kind));
    counters_mark();
    send_by(MPI_Irsend, out, in);
    start_again_and_again(out, in);
    expect_messages(&paths, (1 + PERSISTENT_STARTS) * world_size, kind, kind, size);
    CHECK_EXPECTED(paths);

    synchronous_send_waits_for_its_match(out, in);
    expect_messages(&paths, world_size, kind, kind, size);
    CHECK_EXPECTED(paths);

    /* ob1 sends a buffered message from its own copy on the host, so either path may count it. */
    counters_mark();
    send_by(MPI_Ibsend, out, in);
    /* A buffered send completes before it has gone. */
    MPI_Barrier(MPI_COMM_WORLD);
    uint64_t bytes = counter_delta("host_bytes") + counter_delta("eager_bytes") +
                     counter_delta("host_staged_bytes");
    CHECK_AT_LEAST(bytes, size);
}

int main(void)
{
    test_start();
    gpu_buffer_t attached = gpu_alloc(GPU_HOST, 4 * LARGE_SIZE);
    MPI_Buffer_attach(attached.data, (int) attached.size);
    try_modes(GPU_HOST, EAGER_SIZE);
    try_modes(GPU_HOST, LARGE_SIZE);
    try_modes(GPU_DEVICE, EAGER_SIZE);
    try_modes(GPU_DEVICE, LARGE_SIZE);
    try_modes(GPU_POOL, LARGE_SIZE);
    return test_finish();
}
