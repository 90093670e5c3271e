/*
 * A rank puts into and gets from a device window whose owner is outside MPI all the while, also
 * with a datatype of many blocks. Once the window and its memory are freed, nothing is mapped.
 */
#include "support.h"

#define SIZE (4 * MIB)

enum {
    BLOCKS = 3000
};

static void use_window(MPI_Win window, uint64_t turn)
{
    MPI_Datatype spread = MPI_DATATYPE_NULL;
    MPI_Type_vector(BLOCKS, 8, 16, MPI_BYTE, &spread);
    MPI_Type_commit(&spread);
    gpu_buffer_t host = gpu_alloc(GPU_HOST, 8);
    gpu_buffer_t local = gpu_alloc(GPU_DEVICE, SIZE);
    gpu_buffer_t packed = gpu_slice(local, 0, (size_t) BLOCKS * 8);
    gpu_buffer_t back = gpu_slice(local, SIZE / 2, packed.size);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    /* With CUDA, gpuipc has seen no device memory of this rank yet. */
    MPI_Get(gpu_is_hip() ? local.data : host.data, 8, MPI_BYTE, 0, 0, 8, MPI_BYTE, window);
    MPI_Win_flush(0, window);
    CHECK_DATA(gpu_is_hip() ? gpu_slice(local, 0, 8) : host, turn);
    MPI_Get(local.data, SIZE, MPI_BYTE, 0, 0, SIZE, MPI_BYTE, window);
    MPI_Win_flush(0, window);
    CHECK_DATA(local, turn);

    gpu_fill(packed, turn + 1);
    MPI_Put(packed.data, (int) packed.size, MPI_BYTE, 0, 0, 1, spread, window);
    MPI_Win_flush(0, window);
    MPI_Get(back.data, (int) back.size, MPI_BYTE, 0, 0, 1, spread, window);
    MPI_Win_flush(0, window);
    CHECK_DATA(back, turn + 1);

    gpu_fill(local, turn + 2);
    MPI_Put(local.data, SIZE, MPI_BYTE, 0, 0, SIZE, MPI_BYTE, window);
    MPI_Win_unlock(0, window);
    gpu_free(local);
    gpu_free(host);
    MPI_Type_free(&spread);
}

int main(void)
{
    test_start();
    SKIP_WITHOUT_DEVICE_WINDOWS();
    outside_open();
    /* Among 8 or 9 ranks, creating a window does not introduce rank 3 to rank 0. */
    int origin = world_size > 3 ? 3 : 1;
    for (int round = 0; round < 2; round++) {
        MPI_Win window = MPI_WIN_NULL;
        uint64_t turn = next_turns(3);
        gpu_buffer_t exposed = gpu_alloc(GPU_DEVICE, SIZE);
        gpu_fill(exposed, turn);
        MPI_Win_create(exposed.data, world_rank == 0 ? SIZE : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                       &window);
        /* On ROCm 7 an origin's first access needs the owner. */
        if (gpu_rocm_major() == 7) {
            MPI_Win_fence(0, window);
            if (world_rank == origin) {
                MPI_Get(exposed.data, 1, MPI_BYTE, 0, 0, 1, MPI_BYTE, window);
            }
            MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        }
        counters_mark();
        if (world_rank == origin) {
            use_window(window, turn);
        }
        outside_barrier();
        if (world_rank == 0) {
            CHECK_DATA(exposed, turn + 2);
        }
        CHECK_EQUAL(counter_total("window_direct"), 3 + 2 * (uint64_t) BLOCKS);
        CHECK_EQUAL(mappings_held(), 1);
        MPI_Win_free(&window);
        gpu_free(exposed);
        CHECK_MAPPINGS_LEFT(0);
    }
    return test_finish();
}
