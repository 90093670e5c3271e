/*
 * While one thread makes progress, another sees a strided receive complete and reads its buffer at
 * once. The data is there, also when the receive was too short for its message.
 */
#include "support.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    ROUNDS = 8,
    MOST = 6000
};

static _Atomic bool finished;

static void *make_progress(void *unused)
{
    int flag = 0;
    while (!atomic_load(&finished)) {
        MPI_Iprobe(0, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    }
    return unused;
}

/* A running kernel holds up a rank's first batch, which has to load gpuipc's. */
static void pass(gpu_buffer_t buffer, int sent, int received, gpu_spin_t *spin)
{
    static uint64_t values[2 * MOST];
    MPI_Datatype spread = MPI_DATATYPE_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    uint64_t turn = next_turn();
    test_step("%d elements into %d", sent, received);
    MPI_Type_vector(world_rank == 0 ? sent : received, 1, 2, MPI_UINT64_T, &spread);
    MPI_Type_commit(&spread);
    for (uint64_t i = 0; i < COUNT_OF(values); i++) {
        values[i] = world_rank == 0 ? turn << 32 | i : 0;
    }
    gpu_write(buffer, values);
    if (world_rank == 0) {
        MPI_Barrier(MPI_COMM_WORLD);
        sleep_seconds(spin != NULL ? 0.05 : 0);
        MPI_Send(buffer.data, 1, spread, 1, 0, MPI_COMM_WORLD);
    } else {
        int done = 0;
        int status = MPI_SUCCESS;
        MPI_Irecv(buffer.data, 1, spread, 0, 0, MPI_COMM_WORLD, &request);
        if (spin != NULL) {
            gpu_spin_start(spin, 0.5);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        sleep_seconds(spin != NULL ? 0.1 : 0);
        while (!done) {
            status = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        }
        /* A read may be held up just as a late batch is, so the counter has to tell. */
        counters_mark();
        gpu_read(values, buffer);
        CHECK_EQUAL(status, sent > received ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        for (uint64_t i = 0; i < COUNT_OF(values); i++) {
            CHECK_EQUAL(values[i], i % 2 == 0 && i / 2 < (uint64_t) received ? turn << 32 | i : 0);
        }
    }
    if (spin != NULL && world_rank == 1) {
        gpu_spin_stop(spin);
        sleep_seconds(0.05);
        CHECK_EQUAL(counter_delta("kernel_blocks"), 0);
    }
    MPI_Type_free(&spread);
}

int main(void)
{
    pthread_t thread;
    test_start_threaded();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    gpu_buffer_t buffer = gpu_alloc(GPU_DEVICE, 2 * sizeof(uint64_t) * MOST);
    gpu_spin_t *spin = gpu_spin_create();
    CHECK(pthread_create(&thread, NULL, make_progress, NULL) == 0);
    pass(buffer, 2, 2, NULL);
    pass(buffer, 200, 150, spin);
    pass(buffer, 3000, 2000, spin);
    pass(buffer, 3000, 3000, spin);
    for (int round = 0; round < ROUNDS; round++) {
        pass(buffer, 200, 200, NULL);
        pass(buffer, MOST, MOST, NULL);
        pass(buffer, MOST, 4300, NULL);
    }
    gpu_spin_destroy(spin);
    atomic_store(&finished, true);
    pthread_join(thread, NULL);
    return test_finish();
}
