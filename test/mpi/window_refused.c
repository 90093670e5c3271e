/*
 * Where gpuipc does not reach every rank, a device window is an MPI error, and a host one works. An
 * argument says that it reaches none, and that Open MPI's own view of a NULL buffer holds.
 */
#include "support.h"

#define SIZE MIB

static void use_host_window(MPI_Comm comm)
{
    MPI_Win window = MPI_WIN_NULL;
    int rank = 0;
    int size = 0;
    uint64_t turn = next_turn();
    gpu_buffer_t exposed = gpu_alloc(GPU_HOST, SIZE);
    gpu_buffer_t local = gpu_alloc(GPU_HOST, SIZE);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    gpu_fill(local, seed_of(turn, rank));
    MPI_Win_create(exposed.data, SIZE, 1, MPI_INFO_NULL, comm, &window);
    MPI_Win_fence(0, window);
    MPI_Put(local.data, SIZE, MPI_BYTE, (rank + 1) % size, 0, SIZE, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    CHECK_DATA(exposed, seed_of(turn, (rank + size - 1) % size));
    gpu_fill(local, 0);
    MPI_Get(local.data, SIZE, MPI_BYTE, (rank + 1) % size, 0, SIZE, MPI_BYTE, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK_DATA(local, seed_of(turn, rank));
    MPI_Win_free(&window);
    gpu_free(exposed);
    gpu_free(local);
}

int main(int argc, char **argv)
{
    (void) argv;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Comm host = MPI_COMM_NULL;
    test_start();
    SKIP_WITHOUT_DEVICE_WINDOWS();
    gpu_buffer_t device = gpu_alloc(GPU_DEVICE, SIZE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Win_create(device.data, SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window) !=
          MPI_SUCCESS);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);

    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    CHECK(MPI_Win_attach(window, device.data, SIZE) != MPI_SUCCESS);
    MPI_Win_free(&window);

    if (argc == 1) {
        test_step("an empty window");
        MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
        MPI_Win_free(&window);
    }
    use_host_window(MPI_COMM_WORLD);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    use_host_window(host);
    MPI_Comm_free(&host);
    return test_finish();
}
