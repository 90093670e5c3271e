/* Every kind of memory to every kind, small and large. With the argument "self", to oneself. */
#include "support.h"

int main(int argc, char **argv)
{
    static const size_t sizes[] = {1, EAGER_MAX, BOUNCE_SIZE, LARGE_SIZE};
    bool to_self = argc > 1 && strcmp(argv[1], "self") == 0;
    gpu_buffer_t out[GPU_KIND_COUNT];
    gpu_buffer_t in[GPU_KIND_COUNT];
    test_start();
    /* Open MPI's own functions take managed memory for host memory, with ROCm and in 4.1. */
    bool knows_managed =
        (!gpu_is_hip() && OMPI_MAJOR_VERSION > 4) || test_parameter("wrap_accelerator", 1) != 0;
    for (gpu_kind_t kind = GPU_HOST; kind < GPU_KIND_COUNT; kind++) {
        out[kind] = gpu_alloc(kind, LARGE_SIZE);
        in[kind] = gpu_alloc(kind, LARGE_SIZE);
    }

    for (int pair = 0; pair < GPU_KIND_COUNT * GPU_KIND_COUNT; pair++) {
        gpu_kind_t source = pair / GPU_KIND_COUNT;
        gpu_kind_t destination = pair % GPU_KIND_COUNT;
        for (size_t s = 0; s < COUNT_OF(sizes); s++) {
            gpu_buffer_t from = gpu_slice(out[source], 0, sizes[s]);
            gpu_buffer_t into = gpu_slice(in[destination], 0, sizes[s]);
            paths_t paths = {0};
            test_step("%zu bytes, %s to %s", sizes[s], gpu_kind_name(source),
                      gpu_kind_name(destination));
            counters_mark();
            if (to_self) {
                swap_in_turn(next_turn(), from, world_rank, into, world_rank, 0);
                expect_messages_to_self(&paths, world_size, source, destination, sizes[s]);
            } else {
                pass_around(from, into);
                expect_messages(&paths, world_size, source, destination, sizes[s]);
            }
            if (knows_managed || (source != GPU_MANAGED && destination != GPU_MANAGED)) {
                CHECK_EXPECTED(paths);
            }
        }
    }
    if (to_self) {
        CHECK_EQUAL(counter_read("cache_opens"), 0);
    }
    return test_finish();
}
