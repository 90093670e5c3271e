/*
 * Each access to a window, created or dynamic, is the first thing that passes between its origin
 * and its target. The arguments are the windows' kind of memory and the counter of their path.
 */
#include "support.h"

#define WORD sizeof(uint64_t)
#define WINDOW_SIZE LARGE_SIZE
#define OLD_VALUE 0x0123456789abcdefU
#define OPERAND 0x1111111111111111U

typedef enum {
    GET,
    PUT,
    ACCUMULATE,
    FETCH_AND_OP,
    COMPARE_AND_SWAP,
    OPERATIONS
} operation_t;

typedef struct {
    const char *name;
    MPI_Win handle;
    gpu_buffer_t exposed;
    /* The displacement of each rank's memory. */
    uint64_t starts[OUTSIDE_MAX_RANKS];
} window_t;

static void copy(const window_t *window, pair_t pair, operation_t operation, gpu_buffer_t local)
{
    gpu_buffer_t exposed = gpu_slice(window->exposed, 0, local.size);
    MPI_Aint at = (MPI_Aint) window->starts[pair.to];
    int size = (int) local.size;
    uint64_t turn = next_turn();
    gpu_fill(world_rank == pair.to ? exposed : local, seed_of(turn, world_rank));
    outside_barrier();
    if (world_rank == pair.from) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, pair.to, 0, window->handle);
        if (operation == GET) {
            MPI_Get(local.data, size, MPI_BYTE, pair.to, at, size, MPI_BYTE, window->handle);
        } else {
            MPI_Put(local.data, size, MPI_BYTE, pair.to, at, size, MPI_BYTE, window->handle);
        }
        MPI_Win_unlock(pair.to, window->handle);
    }
    outside_barrier_with_progress();
    if (world_rank == pair.from || world_rank == pair.to) {
        CHECK_DATA(world_rank == pair.to ? exposed : local,
                   seed_of(turn, operation == GET ? pair.to : pair.from));
    }
}

static void update(const window_t *window, pair_t pair, operation_t operation, gpu_buffer_t local)
{
    gpu_buffer_t exposed = gpu_slice(window->exposed, 0, WORD);
    gpu_buffer_t result = gpu_slice(local, 0, WORD);
    MPI_Aint at = (MPI_Aint) window->starts[pair.to];
    const uint64_t old = OLD_VALUE;
    const uint64_t operand = OPERAND;
    uint64_t seen = 0;
    gpu_write(exposed, &old);
    gpu_write(result, &operand);
    outside_barrier();
    if (world_rank == pair.from) {
        MPI_Win_lock(MPI_LOCK_SHARED, pair.to, 0, window->handle);
        if (operation == ACCUMULATE) {
            MPI_Accumulate(result.data, 1, MPI_UINT64_T, pair.to, at, 1, MPI_UINT64_T, MPI_SUM,
                           window->handle);
        } else if (operation == FETCH_AND_OP) {
            MPI_Fetch_and_op(&operand, result.data, MPI_UINT64_T, pair.to, at, MPI_SUM,
                             window->handle);
        } else {
            result = (gpu_buffer_t){.data = (char *) &seen, .size = WORD, .kind = GPU_HOST};
            MPI_Compare_and_swap(&operand, &old, &seen, MPI_UINT64_T, pair.to, at, window->handle);
        }
        MPI_Win_unlock(pair.to, window->handle);
        uint64_t fetched = 0;
        gpu_read(&fetched, result);
        CHECK_EQUAL(fetched, operation == ACCUMULATE ? OPERAND : OLD_VALUE);
    }
    outside_barrier_with_progress();
    if (world_rank == pair.to) {
        gpu_read(&seen, exposed);
        CHECK_EQUAL(seen, operation == COMPARE_AND_SWAP ? OPERAND : OLD_VALUE + OPERAND);
    }
}

/* An atomic operation is a get and a put, or one step if the target of a host window takes it. */
static void check_path(const char *counter, operation_t operation)
{
    uint64_t accesses = counter_delta("window_direct") + counter_delta("window_host") +
                        counter_delta("window_served");
    CHECK_BETWEEN(accesses, 1, operation <= PUT ? 1 : 2);
    bool target_took_it = operation > PUT && accesses == 1;
    check_window_path(target_took_it ? "window_host" : counter, accesses);
}

static void introduce(const window_t *window, pair_t pair, operation_t operation, bool from_host,
                      const char *counter)
{
    static const char *const names[] = {"get", "put", "accumulate", "fetch", "swap"};
    gpu_kind_t kind = from_host || world_rank != pair.from ? GPU_HOST : GPU_DEVICE;
    gpu_buffer_t local = gpu_alloc(kind, from_host ? WORD : WINDOW_SIZE);
    test_step("%s by rank %d from %s memory, in the %s window of rank %d", names[operation],
              pair.from, from_host ? "host" : "device", window->name, pair.to);
    counters_mark();
    (operation <= PUT ? copy : update)(window, pair, operation, local);
    if (world_rank == pair.from) {
        check_path(counter, operation);
    }
    gpu_free(local);
}

int main(int argc, char **argv)
{
    window_t windows[] = {{.name = "created"}, {.name = "dynamic"}};
    pair_t pairs[MAX_PAIRS];
    gpu_kind_t kind = GPU_HOST;
    test_start();
    CHECK(argc == 3 && gpu_kind_parse(argv[1], &kind));
    kind = kind == GPU_POOL ? staged_kind() : kind;
    contacts_open();
    if (kind != GPU_HOST && !HAS_DEVICE_WINDOWS) {
        SKIP_WITHOUT_DEVICE_WINDOWS();
    }

    /* Every window is made by the same collectives, so the second one joins no other pairs. */
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &windows[1].handle);
    size_t strangers = contacts_list_strangers(pairs);
    /* Eight ranks leave a pair for each access to each window, and nine for all but the last. */
    CHECK_AT_LEAST(strangers, COUNT_OF(windows) * OPERATIONS - world_size % 2);
    windows[0].exposed = gpu_alloc(kind, WINDOW_SIZE);
    windows[1].exposed = gpu_alloc(kind, WINDOW_SIZE);
    MPI_Win_create(windows[0].exposed.data, WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                   &windows[0].handle);
    MPI_Win_attach(windows[1].handle, windows[1].exposed.data, WINDOW_SIZE);
    outside_gather((uintptr_t) windows[1].exposed.data, windows[1].starts);

    /* Jobs of an odd and of an even size give each access the other kind of origin. */
    for (size_t i = 0; i < strangers; i++) {
        size_t round = i / OPERATIONS;
        bool from_host = !HAS_DEVICE_WINDOWS || (round + round / 2 + world_size) % 2 == 0;
        introduce(&windows[round % 2], pairs[i], i % OPERATIONS, from_host, argv[2]);
    }

    MPI_Win_detach(windows[1].handle, windows[1].exposed.data);
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        MPI_Win_free(&windows[i].handle);
        gpu_free(windows[i].exposed);
    }
    return test_finish();
}
