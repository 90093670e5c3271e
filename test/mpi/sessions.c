/*
 * MPI_Session_finalize waits for no other rank, so ranks end at different times. The argument names
 * what is left undone when the first one does: "answer", "backlog" or "mapping".
 */
#include "support.h"

#if OMPI_MAJOR_VERSION >= 5

#    define MESSAGES 1400
#    define SIZE (16 * KIB)
#    define HELD (256 * MIB)

static MPI_Session session;
static MPI_Comm all;

static void start(void)
{
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
    MPI_Group_free(&group);
    MPI_Comm_rank(all, &world_rank);
    MPI_Comm_size(all, &world_size);
}

static void finish(void)
{
    MPI_Comm_free(&all);
    MPI_Session_finalize(&session);
}

static void receive(gpu_buffer_t buffer, uint64_t seed)
{
    MPI_Recv(buffer.data, (int) buffer.size, MPI_BYTE, 0, 0, all, MPI_STATUS_IGNORE);
    CHECK_DATA(buffer, seed);
}

/* ob1 answers a rank's first message. Ranks 0 and 3 have not talked before. */
static void answer_to_ended_rank(void)
{
    gpu_buffer_t buffer = gpu_alloc(GPU_HOST, EAGER_SIZE);
    if (world_rank == 0) {
        gpu_fill(buffer, 1);
        /* Until rank 3 has left MPI. */
        sleep_seconds(0.3);
        MPI_Send(buffer.data, (int) buffer.size, MPI_BYTE, 3, 0, all);
    } else if (world_rank == 3) {
        sleep_seconds(1.5);
        receive(buffer, 1);
    }
    finish();
}

/* The receivers' answers outnumber the places in the inbox of the sender, which is away. */
static void end_with_backlog(void)
{
    static MPI_Request requests[MESSAGES];
    gpu_buffer_t buffer = gpu_alloc(GPU_HOST, SIZE);
    int receivers = world_size - 1;
    for (int round = 0; round < 3; round++) {
        MPI_Alltoall(buffer.data, 1, MPI_BYTE, buffer.data + KIB, 1, MPI_BYTE, all);
    }
    if (world_rank == 0) {
        gpu_fill(buffer, 1);
        for (int i = 0; i < MESSAGES; i++) {
            MPI_Isend(buffer.data, SIZE, MPI_BYTE, 1 + i % receivers, 0, all, &requests[i]);
        }
        sleep_seconds(1);
        wait_all(MESSAGES, requests);
    }
    for (int i = 0; world_rank > 0 && i < MESSAGES / receivers; i++) {
        receive(buffer, 1);
    }
    finish();
}

static void free_after_the_end(void)
{
    gpu_buffer_t whole = gpu_alloc(GPU_DEVICE, world_rank == 0 ? HELD : LARGE_SIZE);
    gpu_buffer_t buffer = gpu_slice(whole, 0, LARGE_SIZE);
    if (world_rank == 1) {
        receive(buffer, 1);
        sleep_seconds(1.5);
        finish();
        return;
    }
    gpu_fill(buffer, 1);
    MPI_Send(buffer.data, (int) buffer.size, MPI_BYTE, 1, 0, all);
    finish();
    size_t before = gpu_free_memory();
    gpu_free(whole);
    CHECK_AT_LEAST(gpu_free_memory(), before + HELD / 2);
}

int main(int argc, char **argv)
{
    gpu_choose(0);
    start();
    CHECK(argc == 2);
    if (strcmp(argv[1], "answer") == 0) {
        answer_to_ended_rank();
    } else if (strcmp(argv[1], "backlog") == 0) {
        end_with_backlog();
    } else {
        free_after_the_end();
    }
    return EXIT_SUCCESS;
}

#else

int main(void)
{
    puts("SKIP: this Open MPI has no sessions");
    return 77;
}

#endif
