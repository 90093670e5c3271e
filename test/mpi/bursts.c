/*
 * Many small device messages in a row do not each wait for their copy to the host. They arrive in
 * order, also while their sender is outside MPI, and their sends complete without a receive. The
 * argument is "threaded", or "lingering" where a kernel that stays should make some of the copies.
 */
#include "support.h"

enum {
    /* More than a rank has slots for. */
    MESSAGES = 150,
    /* Every so often a message from the host comes between them. */
    HOST_EVERY = 37,
    STRIDE = 4096
};

static gpu_buffer_t message_in(gpu_buffer_t whole, int i)
{
    return gpu_slice(whole, (size_t) i * STRIDE + (i % 8 == 7 ? i % 5 : 0),
                     i % 50 == 9 ? EAGER_MAX : 1 + (size_t) i * 7);
}

static void start_sends(gpu_buffer_t buffer, gpu_buffer_t on_host, MPI_Request *requests)
{
    counters_mark();
    for (int i = 0; i < MESSAGES; i++) {
        start_send(message_in(i % HOST_EVERY == HOST_EVERY - 1 ? on_host : buffer, i), 1, i,
                   &requests[i]);
    }
    CHECK_AT_LEAST(counter_delta("burst_sends"), MESSAGES * 9 / 10);
}

static void receive_in_order(gpu_buffer_t buffer, gpu_buffer_t on_host)
{
    static char found[STRIDE];
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Status status;
        gpu_buffer_t message = message_in(buffer, i);
        MPI_Recv(message.data, (int) message.size, MPI_BYTE, 0, MPI_ANY_TAG, MPI_COMM_WORLD,
                 &status);
        CHECK_EQUAL(status.MPI_TAG, i);
        gpu_read(found, message);
        CHECK(memcmp(found, message_in(on_host, i).data, message.size) == 0);
    }
}

static void fill(gpu_buffer_t buffer, gpu_buffer_t on_host)
{
    uint64_t turn = next_turns(2);
    gpu_fill(on_host, turn);
    gpu_fill(buffer, turn + world_rank);
    MPI_Barrier(MPI_COMM_WORLD);
}

/*
 * ob1 puts messages that overtake each other back in order, but not where its count wraps. Copies
 * at odd addresses go past the kernel that lingers, and so end out of turn.
 */
static void cross_the_wrap(gpu_buffer_t buffer, gpu_buffer_t on_host, MPI_Request *requests)
{
    MPI_Comm comm;
    test_step("a burst crosses the end of ob1's sequence numbers");
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int i = 0; i < UINT16_MAX - (MESSAGES - 20); i++) {
        world_rank == 0 ? MPI_Send(NULL, 0, MPI_BYTE, 1, 0, comm)
                        : MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < MESSAGES; i++) {
        int past = i - (MESSAGES - 21);
        char *data = (world_rank == 1 || past == 2 ? on_host : buffer).data + (size_t) i * STRIDE;
        world_rank == 0
            ? MPI_Isend(data + (past == 0 || past == 3), 2048, MPI_BYTE, 1, 0, comm, &requests[i])
            : MPI_Irecv(data, 2048, MPI_BYTE, 0, 0, comm, &requests[i]);
    }
    wait_all(MESSAGES, requests);
    MPI_Comm_free(&comm);
}

/* A blocking send that has returned needs no more of its sender, whatever came before it. */
static void fill_the_inbox(gpu_buffer_t buffer, gpu_buffer_t on_host, MPI_Request *requests,
                           size_t count)
{
    const size_t burst = 7;
    test_step("%zu messages, a burst and then blocking sends, about fill the inbox", count);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1) {
        sleep_seconds(0.02);
    }
    for (size_t i = 0; i < count; i++) {
        if (world_rank == 1) {
            MPI_Recv(on_host.data, EAGER_MAX, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else if (i < burst) {
            start_send(gpu_slice(buffer, 0, EAGER_MAX), 1, 0, &requests[i]);
        } else {
            MPI_Send(on_host.data, EAGER_MAX, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        }
    }
    outside_barrier();
    wait_all(world_rank == 0 ? (int) burst : 0, requests);
}

int main(int argc, char **argv)
{
    MPI_Request requests[MESSAGES];
    argc > 1 && strcmp(argv[1], "threaded") == 0 ? test_start_threaded() : test_start();
    outside_open();
    gpu_buffer_t on_host = gpu_alloc(GPU_HOST, (size_t) MESSAGES * STRIDE);
    gpu_buffer_t buffer = {0};
    for (gpu_kind_t kind = GPU_DEVICE; kind <= GPU_VMM; kind++) {
        buffer = gpu_alloc(kind, on_host.size);
        test_step("the sender of %s memory is outside MPI", gpu_kind_name(kind));
        fill(buffer, on_host);
        world_rank == 0 ? start_sends(buffer, on_host, requests)
                        : receive_in_order(buffer, on_host);
        outside_barrier();
        wait_all(world_rank == 0 ? MESSAGES : 0, requests);

        test_step("the receiver of %s memory is outside MPI", gpu_kind_name(kind));
        fill(buffer, on_host);
        if (world_rank == 0) {
            start_sends(buffer, on_host, requests);
            wait_all(MESSAGES, requests);
            gpu_fill(buffer, 0);
        }
        outside_barrier();
        if (world_rank == 1) {
            receive_in_order(buffer, on_host);
        }
    }

    if (argc > 1 && strcmp(argv[1], "lingering") == 0 && !gpu_takes_turns()) {
        CHECK_AT_LEAST(counter_read("linger_copies"), MESSAGES / 2);
    }

    cross_the_wrap(buffer, on_host, requests);
    size_t most = test_parameter("inbox_size", 512 * KIB) / EAGER_MAX;
    for (size_t count = most - 8; count <= most + 4; count++) {
        fill_the_inbox(buffer, on_host, requests, count);
    }

    test_step("the requests are freed before MPI_Finalize");
    fill(buffer, on_host);
    world_rank == 0 ? start_sends(buffer, on_host, requests) : receive_in_order(buffer, on_host);
    for (int i = 0; world_rank == 0 && i < MESSAGES; i++) {
        MPI_Request_free(&requests[i]);
    }
    return test_finish();
}
