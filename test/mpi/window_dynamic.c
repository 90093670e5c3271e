/*
 * A dynamic window with large and small device allocations, and host memory. The small ones share
 * pages, so Open MPI registers them as one region, and keeps it while they come and go.
 */
#include "support.h"

enum {
    KEPT = 12,
    SMALL = 6,
    SMALL_SIZE = 200
};

static MPI_Win window;

/* Each rank puts into the next one's buffer, and then gets what that has written there itself. */
static void put_and_get(gpu_buffer_t exposed)
{
    int size = (int) exposed.size;
    uint64_t turn = next_turns(2);
    gpu_buffer_t local = gpu_alloc(GPU_DEVICE, exposed.size + 2 * MIB);
    gpu_buffer_t used = gpu_slice(local, 0, exposed.size);
    MPI_Aint here = 0;
    MPI_Aint there = 0;
    MPI_Get_address(exposed.data, &here);
    MPI_Sendrecv(&here, 1, MPI_AINT, previous_rank(), 0, &there, 1, MPI_AINT, next_rank(), 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    gpu_fill(used, seed_of(turn, world_rank));
    MPI_Win_fence(0, window);
    MPI_Put(used.data, size, MPI_BYTE, next_rank(), there, size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    CHECK_DATA(exposed, seed_of(turn, previous_rank()));
    gpu_fill(exposed, seed_of(turn + 1, world_rank));
    MPI_Win_fence(0, window);
    MPI_Get(used.data, size, MPI_BYTE, next_rank(), there, size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    CHECK_DATA(used, seed_of(turn + 1, next_rank()));
    gpu_free(local);
}

static gpu_buffer_t attach(gpu_buffer_t buffer)
{
    MPI_Win_attach(window, buffer.data, (MPI_Aint) buffer.size);
    return buffer;
}

static void use_alone(gpu_buffer_t buffer, const char *path)
{
    test_step("%zu bytes of %s memory", buffer.size, gpu_kind_name(buffer.kind));
    counters_mark();
    put_and_get(attach(buffer));
    check_window_path(path, 2);
    MPI_Win_detach(window, buffer.data);
}

/* The ids of these allocations are far apart, and each of them is mapped all the same. */
static void use_many(void)
{
    gpu_buffer_t kept[KEPT];
    for (int i = 0; i < KEPT; i++) {
        for (int j = 0; j < 127; j++) {
            gpu_free(gpu_alloc(GPU_DEVICE, 1));
        }
        kept[i] = gpu_alloc(GPU_DEVICE, 2 * MIB);
    }
    for (int i = 0; i < KEPT; i++) {
        use_alone(gpu_slice(kept[i], 0, 8), "window_direct");
    }
    for (int i = 0; i < KEPT; i++) {
        gpu_free(kept[i]);
    }
}

int main(void)
{
    gpu_buffer_t small[SMALL];
    test_start();
    SKIP_WITHOUT_DEVICE_WINDOWS();
    outside_open();
    const window_kind_t kinds[] = {
        {GPU_DEVICE, "window_direct"}, {GPU_HOST, "window_host"}, {staged_kind(), "window_served"}};
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        gpu_buffer_t large = gpu_alloc(kinds[i].kind, 4 * MIB);
        use_alone(gpu_slice(large, 4097, MIB), kinds[i].path);
        gpu_free(large);
    }
    use_many();
    for (int i = 0; i < SMALL; i++) {
        small[i] = gpu_alloc(GPU_DEVICE, SMALL_SIZE);
    }
    /* Its page starts in a gap, and has neighbours on both sides. */
    gpu_free(small[0]);
    use_alone(small[2], "window_direct");

    test_step("small allocations that are attached together");
    for (int i = 1; i < SMALL; i++) {
        attach(small[i]);
    }
    for (int i = 1; i < SMALL; i++) {
        put_and_get(small[i]);
    }
    test_step("new allocations in place of the one whose handle the region has");
    MPI_Win_detach(window, small[1].data);
    gpu_free(small[1]);
    small[0] = attach(gpu_alloc(GPU_DEVICE, SMALL_SIZE));
    small[1] = attach(gpu_alloc(GPU_DEVICE, SMALL_SIZE));
    counters_mark();
    put_and_get(small[0]);
    put_and_get(small[1]);
    CHECK_EQUAL(counter_total("fallback_open_failed"), 0);

    for (int i = 0; i < SMALL; i++) {
        MPI_Win_detach(window, small[i].data);
        gpu_free(small[i]);
    }
    MPI_Win_free(&window);
    CHECK_MAPPINGS_LEFT(0);
    return test_finish();
}
