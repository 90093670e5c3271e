/*
 * MPIX_Query_cuda_support or its ROCm twin gives the answer in the first argument, "no" or by
 * default "yes". With a second argument "unstarted", MPI must not have started the driver by then.
 * After a yes, contiguous device messages arrive in every mode, and the job's last line counts
 * those that another transport was given on the host.
 */
#include "support.h"

#include <mpi-ext.h>

static const size_t sizes[] = {1, 3000, 70001, LARGE_SIZE};

static void pass_in_other_modes(gpu_buffer_t out, gpu_buffer_t in)
{
    MPI_Request requests[2];
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    int count = 0;
    MPI_Recv_init(in.data, (int) in.size, MPI_BYTE, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD,
                  &requests[0]);
    MPI_Ssend_init(out.data, (int) out.size, MPI_BYTE, next_rank(), 1, MPI_COMM_WORLD,
                   &requests[1]);
    pass_around_by_requests(requests, out, in, 2);

    /* A matched receive that is longer than its message leaves the rest alone. */
    uint64_t turn = next_turns(2);
    size_t half = (out.size + 1) / 2;
    gpu_fill(out, seed_of(turn, world_rank));
    gpu_fill(gpu_slice(in, half, in.size - half), turn + 1);
    start_send(gpu_slice(out, 0, half), next_rank(), 2, &requests[0]);
    MPI_Mprobe(previous_rank(), 2, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in.data, (int) in.size, MPI_BYTE, &message, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    wait_all(1, requests);
    CHECK_EQUAL(count, half);
    CHECK_DATA(gpu_slice(in, 0, half), seed_of(turn, previous_rank()));
    CHECK_DATA(gpu_slice(in, half, in.size - half), turn + 1);
}

/* Under ob1, a transport that fetches would take the sender's length. */
static void truncate_message(size_t size, size_t room)
{
    gpu_buffer_t out = gpu_alloc(GPU_HOST, size);
    gpu_buffer_t in = gpu_alloc(GPU_DEVICE, room);
    MPI_Request request;
    uint64_t turn = next_turn();
    test_step("%zu bytes into %zu", size, room);
    gpu_fill(out, seed_of(turn, world_rank));
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    start_send(out, next_rank(), 3, &request);
    CHECK_EQUAL(MPI_Recv(in.data, (int) room, MPI_BYTE, previous_rank(), 3, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE),
                MPI_ERR_TRUNCATE);
    wait_all(1, &request);
    CHECK_DATA(in, seed_of(turn, previous_rank()));
    gpu_free(out);
    gpu_free(in);
}

int main(int argc, char **argv)
{
    test_start_without_gpu();
    bool supported = argc == 1 || strcmp(argv[1], "yes") == 0;
    pass_fresh_around(GPU_HOST, GPU_HOST, LARGE_SIZE);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(argc < 3 || !gpu_driver_started());
    int answers[] = {MPIX_Query_cuda_support(), 0};
#if OMPI_MAJOR_VERSION >= 5
    answers[1] = MPIX_Query_rocm_support();
#endif
    CHECK_EQUAL(answers[gpu_is_hip()], supported);
    CHECK(!answers[0] || !answers[1]);
    if (supported) {
        gpu_choose(0);
        for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
            gpu_kind_t kind = i % 2 == 0 ? GPU_DEVICE : GPU_POOL;
            gpu_buffer_t out = gpu_alloc(kind, sizes[i / 2]);
            gpu_buffer_t in = gpu_alloc(kind, out.size);
            test_step("%zu bytes of %s memory", out.size, gpu_kind_name(kind));
            pass_around(out, in);
            pass_in_other_modes(out, in);
            gpu_free(out);
            gpu_free(in);
        }
        if (test_pml_is_ob1()) {
            truncate_message(2, 1);
            truncate_message(LARGE_SIZE, 1);
            truncate_message(LARGE_SIZE, 1000);
        }
        test_note("%d through the host for others", (int) counter_read("fallback_other_transport"));
    }
    return test_finish();
}
