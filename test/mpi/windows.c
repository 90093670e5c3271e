/*
 * Put and get, around 32 KiB too, under every synchronization, between each kind of origin and each
 * kind of window. The argument "served" says that no window can be reached without its owner.
 */
#include "support.h"

#define OFFSET 8
#define WINDOW_SIZE (3 * MIB + 2 * (size_t) OFFSET)

typedef enum {
    FENCE,
    POST_AND_START,
    LOCK,
    LOCK_ALL_AND_REQUEST,
    SYNCHRONIZATIONS
} synchronization_t;

static bool all_served;

static MPI_Group group_of(int rank)
{
    MPI_Group world = MPI_GROUP_NULL;
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &rank, &group);
    MPI_Group_free(&world);
    return group;
}

static void open_epoch(MPI_Win window, synchronization_t how)
{
    MPI_Group origin = group_of(previous_rank());
    MPI_Group target = group_of(next_rank());
    MPI_Barrier(MPI_COMM_WORLD);
    if (how == FENCE) {
        MPI_Win_fence(0, window);
    } else if (how == POST_AND_START) {
        MPI_Win_post(origin, 0, window);
        MPI_Win_start(target, 0, window);
    } else if (how == LOCK) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next_rank(), 0, window);
    } else {
        MPI_Win_lock_all(0, window);
    }
    MPI_Group_free(&origin);
    MPI_Group_free(&target);
}

static void close_epoch(MPI_Win window, synchronization_t how)
{
    if (how == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    } else if (how == POST_AND_START) {
        MPI_Win_complete(window);
        MPI_Win_wait(window);
    } else {
        how == LOCK ? MPI_Win_unlock(next_rank(), window) : MPI_Win_unlock_all(window);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void put(MPI_Win window, gpu_buffer_t exposed, gpu_buffer_t local, synchronization_t how)
{
    int size = (int) local.size;
    uint64_t turn = next_turns(2);
    gpu_buffer_t before = gpu_slice(exposed, 0, OFFSET);
    gpu_buffer_t after = gpu_slice(exposed, OFFSET + local.size, OFFSET);
    gpu_fill(before, turn + 1);
    gpu_fill(after, turn + 1);
    gpu_fill(local, seed_of(turn, world_rank));
    open_epoch(window, how);
    if (how == LOCK_ALL_AND_REQUEST) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Rput(local.data, size, MPI_BYTE, next_rank(), OFFSET, size, MPI_BYTE, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        gpu_fill(local, turn + 1);
    } else {
        MPI_Put(local.data, size, MPI_BYTE, next_rank(), OFFSET, size, MPI_BYTE, window);
    }
    close_epoch(window, how);
    CHECK_DATA(gpu_slice(exposed, OFFSET, local.size), seed_of(turn, previous_rank()));
    CHECK_DATA(before, turn + 1);
    CHECK_DATA(after, turn + 1);
}

static void get(MPI_Win window, gpu_buffer_t exposed, gpu_buffer_t local, synchronization_t how)
{
    int size = (int) local.size;
    uint64_t turn = next_turn();
    gpu_fill(gpu_slice(exposed, OFFSET, local.size), seed_of(turn, world_rank));
    open_epoch(window, how);
    if (how == LOCK_ALL_AND_REQUEST) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Rget(local.data, size, MPI_BYTE, next_rank(), OFFSET, size, MPI_BYTE, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_DATA(local, seed_of(turn, next_rank()));
    } else {
        MPI_Get(local.data, size, MPI_BYTE, next_rank(), OFFSET, size, MPI_BYTE, window);
    }
    close_epoch(window, how);
    CHECK_DATA(local, seed_of(turn, next_rank()));
}

static void use_window(MPI_Win window, gpu_buffer_t exposed, gpu_kind_t origin)
{
    static const size_t sizes[] = {1, 32 * KIB - 1, 32 * KIB, 32 * KIB + 1, 3 * MIB};
    static int turn;
    gpu_buffer_t local = gpu_alloc(origin, WINDOW_SIZE);
    /* Five sizes and four synchronizations: every four calls have each pair of them once. */
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        synchronization_t how = (synchronization_t) (turn++ % SYNCHRONIZATIONS);
        test_step("%zu bytes between %s memory and a %s window, synchronization %d", sizes[i],
                  gpu_kind_name(origin), gpu_kind_name(exposed.kind), how);
        put(window, exposed, gpu_slice(local, 1, sizes[i]), how);
        get(window, exposed, gpu_slice(local, 1, sizes[i]), how);
    }
    gpu_free(local);
}

/* A cudaMemset that has returned comes before a peer's get, and before its put. */
static void follow_memsets(MPI_Win window, gpu_buffer_t exposed)
{
    gpu_buffer_t local = gpu_alloc(GPU_HOST, WINDOW_SIZE);
    test_step("after a memset of a %s window", gpu_kind_name(exposed.kind));
    gpu_set_unsynchronized(exposed, 7);
    MPI_Win_fence(0, window);
    MPI_Get(local.data, WINDOW_SIZE, MPI_BYTE, next_rank(), 0, WINDOW_SIZE, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    CHECK(local.data[0] == 7 && memcmp(local.data, local.data + 1, WINDOW_SIZE - 1) == 0);

    gpu_fill(local, 1);
    gpu_set_unsynchronized(exposed, 9);
    MPI_Win_fence(0, window);
    MPI_Put(local.data, WINDOW_SIZE, MPI_BYTE, next_rank(), 0, WINDOW_SIZE, MPI_BYTE, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK_DATA(exposed, 1);
    gpu_free(local);
}

static void try_kind(gpu_kind_t kind, const char *path)
{
    static const gpu_kind_t origins[] = {GPU_DEVICE, GPU_HOST, GPU_POOL, GPU_MANAGED};
    MPI_Win window = MPI_WIN_NULL;
    gpu_buffer_t exposed = gpu_alloc(kind, WINDOW_SIZE);
    MPI_Win_create(exposed.data, WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    counters_mark();
    for (size_t i = 0; i < COUNT_OF(origins); i++) {
        use_window(window, exposed, origins[i]);
    }
    check_window_path(all_served ? "window_served" : path, 10 * COUNT_OF(origins));
    /* HIP cannot make a memset synchronous, and the owner of a mapped window is not asked. */
    if (!gpu_is_hip() || strcmp(path, "window_direct") != 0) {
        follow_memsets(window, exposed);
    }
    MPI_Win_free(&window);
    gpu_free(exposed);
}

int main(int argc, char **argv)
{
    all_served = argc > 1 && strcmp(argv[1], "served") == 0;
    all_served ? test_start() : test_start_threaded();
    const window_kind_t kinds[] = {{GPU_DEVICE, "window_direct"},
                                   {GPU_HOST, "window_host"},
                                   {staged_kind(), "window_served"},
                                   {GPU_MANAGED, "window_served"},
                                   {GPU_VMM, "window_served"}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i].kind == GPU_HOST || HAS_DEVICE_WINDOWS) {
            try_kind(kinds[i].kind, kinds[i].path);
        }
    }

    MPI_Win window = MPI_WIN_NULL;
    gpu_buffer_t allocated = {.kind = GPU_HOST, .size = WINDOW_SIZE};
    MPI_Win_allocate(WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &allocated.data, &window);
    use_window(window, allocated, GPU_HOST);
    use_window(window, allocated, GPU_DEVICE);
    MPI_Win_free(&window);
    return test_finish();
}
