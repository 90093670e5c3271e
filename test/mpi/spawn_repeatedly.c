/* A parent that spawns, uses and disconnects one child after another keeps nothing of them. */
#include "support.h"

#define CHILDREN 30
#define WARM_UP_CHILDREN 5
#define SIZE (4 * MIB)
#define MAX_SEGMENTS 256
#define PATIENCE_SECONDS 5

typedef struct {
    size_t segments;
    size_t shared_bytes;
    size_t private_bytes;
    size_t descriptors;
} level_t;

static void exchange(MPI_Comm other, bool is_child, gpu_buffer_t out, gpu_buffer_t in, int step)
{
    gpu_fill(out, 2 * step + is_child);
    MPI_Sendrecv(out.data, SIZE, MPI_BYTE, 0, 0, in.data, SIZE, MPI_BYTE, 0, 0, other,
                 MPI_STATUS_IGNORE);
    CHECK_DATA(in, 2 * step + !is_child);
}

/* Each side comes to map the other's buffer, its device ring and its host ring. */
static void use_and_disconnect(MPI_Comm other, bool is_child)
{
    gpu_buffer_t device = gpu_alloc(GPU_DEVICE, SIZE);
    gpu_buffer_t staged = gpu_alloc(staged_kind(), SIZE);
    gpu_buffer_t host = gpu_alloc(GPU_HOST, SIZE);
    counters_mark();
    exchange(other, is_child, device, staged, 0);
    exchange(other, is_child, staged, device, 1);
    exchange(other, is_child, device, host, 2);
    CHECK_PATHS(.direct = 1, .staged = 1, .host_staged = 1);
    MPI_Comm_disconnect(&other);
    gpu_free(host);
    gpu_free(staged);
    gpu_free(device);
}

static level_t measure(int children)
{
    segment_t segments[MAX_SEGMENTS];
    level_t level = {.segments = process_segments(segments, MAX_SEGMENTS),
                     .shared_bytes = process_shared_bytes(),
                     .private_bytes = process_private_bytes(),
                     .descriptors = process_descriptor_count()};
    test_step("after %d children: %zu segments, %zu KiB shared, %zu KiB private, %zu descriptors",
              children, level.segments, level.shared_bytes / KIB, level.private_bytes / KIB,
              level.descriptors);
    return level;
}

/* The last child may not have been noticed to end yet, which leaves its segment and its rings. */
static bool is_level(level_t before, level_t after)
{
    return after.segments <= before.segments + 1 && after.descriptors <= before.descriptors + 1 &&
           after.shared_bytes <= before.shared_bytes + 16 * MIB &&
           after.private_bytes <= before.private_bytes + 8 * MIB;
}

int main(int argc, char **argv)
{
    MPI_Comm other = MPI_COMM_NULL;
    test_start();
    CHECK(argc == 1);
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        use_and_disconnect(other, true);
        return test_finish();
    }

    level_t before = {0};
    for (int child = 1; child <= CHILDREN; child++) {
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                       MPI_ERRCODES_IGNORE);
        use_and_disconnect(other, false);
        if (child == WARM_UP_CHILDREN) {
            before = measure(child);
        }
    }
    test_note("at first %zu segments, %zu KiB shared, %zu KiB private, %zu descriptors",
              before.segments, before.shared_bytes / KIB, before.private_bytes / KIB,
              before.descriptors);
    double deadline = seconds_now() + PATIENCE_SECONDS;
    while (!is_level(before, measure(CHILDREN))) {
        CHECK(seconds_now() < deadline);
        progress_for(0.01);
    }
    return test_finish();
}
