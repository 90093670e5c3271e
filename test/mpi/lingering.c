/*
 * Small messages that follow each other closely are copied by a kernel that stays. Rank 1 returns
 * each from the same buffer, where stale data would show. The argument says what to try:
 *
 *   sizes      every kind of memory, size and alignment, with the kernel unless ranks take turns
 *   never      the same, with settings that forbid the kernel
 *   pauses     messages that come about when the kernel ends
 *   thread     another thread's wait for the device ends while the messages go on
 *   behind     the kernels are not loaded while the program's wait on the default stream
 */
#include "support.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    TRIPS = 40,
    /* More than it takes to load the kernels and to launch one. */
    WARM_UP_TRIPS = 200,
    ROWS = 8
};

#define STRIDE (66 * KIB)

typedef struct {
    gpu_buffer_t out;
    gpu_buffer_t back;
    gpu_buffer_t relay;
} buffers_t;

static _Atomic bool synchronized;

static buffers_t make_buffers(gpu_kind_t kind)
{
    return (buffers_t){gpu_alloc(kind, TRIPS * STRIDE), gpu_alloc(kind, TRIPS * STRIDE),
                       gpu_alloc(kind, STRIDE)};
}

static void free_buffers(buffers_t buffers)
{
    gpu_free(buffers.out);
    gpu_free(buffers.back);
    gpu_free(buffers.relay);
}

static void round_trip(buffers_t buffers, size_t at, MPI_Datatype type, int count)
{
    if (world_rank == 0) {
        MPI_Send(buffers.out.data + at, count, type, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(buffers.back.data + at, count, type, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        char *relay = buffers.relay.data + at % STRIDE;
        MPI_Recv(relay, count, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(relay, count, type, 0, 0, MPI_COMM_WORLD);
    }
}

static void warm_up(buffers_t buffers, int trips)
{
    for (int i = 0; i < trips; i++) {
        round_trip(buffers, 0, MPI_BYTE, 8);
    }
}

/* Each message has `rows` blocks of `width` bytes, with gaps as wide. */
static void check_trips(buffers_t buffers, size_t offset, int rows, int width, double longest_pause)
{
    static char wanted[TRIPS * STRIDE];
    static char sent[TRIPS * STRIDE];
    MPI_Datatype type = MPI_DATATYPE_NULL;
    test_step("%d rows of %d bytes at %zu in %s memory", rows, width, offset,
              gpu_kind_name(buffers.out.kind));
    MPI_Type_vector(rows, width, 2 * width, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    gpu_fill(buffers.out, next_turn());
    gpu_fill(buffers.back, next_turn());
    gpu_read(sent, buffers.out);
    gpu_read(wanted, buffers.back);
    /* The kernel may have ended meanwhile. */
    warm_up((buffers_t){buffers.out, buffers.relay, buffers.relay}, WARM_UP_TRIPS / 4);
    counters_mark();
    for (size_t trip = 0; trip < TRIPS; trip++) {
        for (double end = seconds_now() + longest_pause * (double) trip / TRIPS;
             seconds_now() < end;) {
        }
        round_trip(buffers, trip * STRIDE + offset, type, 1);
    }
    for (size_t block = 0; block < (size_t) TRIPS * rows; block++) {
        size_t at = block / rows * STRIDE + offset + block % rows * 2 * width;
        memcpy(wanted + at, sent + at, width);
    }
    gpu_read(sent, buffers.back);
    CHECK(world_rank != 0 || memcmp(sent, wanted, sizeof(sent)) == 0);
    MPI_Type_free(&type);
}

static void try_sizes(bool lingers)
{
    static const gpu_kind_t kinds[] = {GPU_DEVICE, GPU_POOL, GPU_VMM};
    static const struct {
        size_t offset;
        int rows;
        int width;
    } shapes[] = {{0, 1, 1},     {3, 1, 1001},  {4, 1, 3900},    {0, 1, 3901},     {0, 1, 8200},
                  {0, 1, 40007}, {0, 1, 65536}, {16, ROWS, 256}, {1, ROWS - 1, 99}};
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        buffers_t buffers = make_buffers(kinds[k]);
        warm_up(buffers, WARM_UP_TRIPS);
        for (size_t s = 0; s < COUNT_OF(shapes); s++) {
            /* On a busy machine the kernel may end, and come back too late for one try. */
            int as_expected = 0;
            for (int tries = 0; !as_expected && tries < 3; tries++) {
                check_trips(buffers, shapes[s].offset, shapes[s].rows, shapes[s].width, 0);
                as_expected = lingers ? counter_delta("linger_copies") >= TRIPS / 2
                                      : counter_read("linger_launches") == 0;
                MPI_Allreduce(MPI_IN_PLACE, &as_expected, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
            }
            CHECK(as_expected);
        }
        free_buffers(buffers);
    }
}

static void try_pauses(buffers_t buffers)
{
    double idle = (double) test_parameter("linger_us", 0) / 1e6;
    for (int i = 0; i < 32; i++) {
        warm_up(buffers, WARM_UP_TRIPS);
        check_trips(buffers, 0, 1, i % 2 == 0 ? 64 : 8192, 1.5 * idle);
    }
    CHECK_AT_LEAST(counter_read("linger_launches"), 2);
}

static void *synchronize(void *context)
{
    gpu_context_set(context);
    gpu_synchronize();
    atomic_store(&synchronized, true);
    return NULL;
}

static void try_thread(buffers_t buffers)
{
    pthread_t thread;
    for (int wanted = 1; wanted;) {
        warm_up(buffers, 2);
        wanted = counter_read("linger_copies") == 0;
        MPI_Bcast(&wanted, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    CHECK(pthread_create(&thread, NULL, synchronize, gpu_context_current()) == 0);
    for (int done = 0; !done;) {
        warm_up(buffers, 2);
        done = atomic_load(&synchronized);
        MPI_Bcast(&done, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    pthread_join(thread, NULL);
}

static void try_behind(buffers_t buffers)
{
    gpu_spin_t *spin = gpu_spin_create();
    warm_up(buffers, 1);
    gpu_spin_make_blocking(spin);
    gpu_spin_start(spin, 20);
    warm_up(buffers, WARM_UP_TRIPS);
    CHECK(gpu_spin_running(spin));
    gpu_spin_destroy(spin);
}

int main(int argc, char **argv)
{
    test_start_without_gpu();
    CHECK(argc == 2);
    gpu_choose(world_rank % gpu_device_count());
    if (strcmp(argv[1], "sizes") == 0 || strcmp(argv[1], "never") == 0) {
        try_sizes(strcmp(argv[1], "sizes") == 0 && !gpu_is_hip() && !gpu_takes_turns());
        return test_finish();
    }
    test_skip_if(gpu_takes_turns(), "no kernel lingers where ranks take turns");
    buffers_t buffers = make_buffers(GPU_DEVICE);
    (strcmp(argv[1], "pauses") == 0   ? try_pauses
     : strcmp(argv[1], "thread") == 0 ? try_thread
                                      : try_behind)(buffers);
    return test_finish();
}
