/* Host windows work. A window on device memory is refused with an MPI error, and life goes on. */
#include "support.h"

#define WINDOW_SIZE (MIB + 8)

static void put_and_get(MPI_Win window, gpu_buffer_t exposed, size_t size)
{
    gpu_buffer_t local = gpu_alloc(GPU_HOST, size);
    uint64_t turn = next_turns(2);
    test_step("put and get of %zu bytes", size);

    gpu_fill(local, seed_of(turn, world_rank));
    MPI_Win_fence(0, window);
    MPI_Put(local.data, (int) size, MPI_BYTE, next_rank(), 8, (int) size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    CHECK_DATA(gpu_slice(exposed, 8, size), seed_of(turn, previous_rank()));

    gpu_fill(gpu_slice(exposed, 8, size), seed_of(turn + 1, world_rank));
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), 0, window);
    MPI_Get(local.data, (int) size, MPI_BYTE, next_rank(), 8, (int) size, MPI_BYTE, window);
    MPI_Win_unlock(next_rank(), window);
    CHECK_DATA(local, seed_of(turn + 1, next_rank()));
    MPI_Barrier(MPI_COMM_WORLD);
    gpu_free(local);
}

static void accumulate(MPI_Win window, gpu_buffer_t exposed)
{
    uint64_t *sum = (uint64_t *) exposed.data;
    uint64_t term = (uint64_t) 1 << world_rank;
    *sum = 0;
    MPI_Win_fence(0, window);
    MPI_Accumulate(&term, 1, MPI_UINT64_T, 0, 0, 1, MPI_UINT64_T, MPI_SUM, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK_EQUAL(*sum, world_rank == 0 ? ((uint64_t) 1 << world_size) - 1 : 0);
}

static void use_and_free(MPI_Win window, gpu_buffer_t exposed)
{
    static const size_t sizes[] = {1, 32 * KIB - 1, 32 * KIB, 32 * KIB + 1, MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        put_and_get(window, exposed, sizes[i]);
    }
    accumulate(window, exposed);
    MPI_Win_free(&window);
}

int main(void)
{
    MPI_Win window = MPI_WIN_NULL;
    test_start();
    gpu_buffer_t host = gpu_alloc(GPU_HOST, WINDOW_SIZE);
    MPI_Win_create(host.data, WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    use_and_free(window, host);

    gpu_buffer_t allocated = {.kind = GPU_HOST, .size = WINDOW_SIZE};
    MPI_Win_allocate(WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &allocated.data, &window);
    use_and_free(window, allocated);

    test_skip_if(OMPI_MAJOR_VERSION < 5, "4.1 has its own rules");
    /* Device traffic first, so that whatever it switches on is on when the window is asked for. */
    test_step("a device window");
    pass_fresh_around(GPU_DEVICE, GPU_DEVICE, LARGE_SIZE);
    gpu_buffer_t device = gpu_alloc(GPU_DEVICE, WINDOW_SIZE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Win_create(device.data, WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window) !=
          MPI_SUCCESS);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    pass_fresh_around(GPU_DEVICE, GPU_DEVICE, LARGE_SIZE);
    CHECK_PATHS(.host = world_size, .direct = 2 * (uint64_t) world_size);
    return test_finish();
}
