/*
 * In an Open MPI whose structures differ from those of the build, the transport still works and the
 * other components stay out. The argument names a class, which is made to look larger.
 */
#include "support.h"

#include <dlfcn.h>

/* The start of opal_class_t, which is the same in every release. */
typedef struct {
    void *name_parent_constructor_destructor[4];
    int initialized_depth[2];
    void *constructors_destructors[2];
    size_t size;
} class_t;

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 2);
    class_t *class = dlsym(RTLD_DEFAULT, argv[1]);
    if (class == NULL) {
        FAIL("Open MPI has no %s", argv[1]);
    }
    class->size += sizeof(void *);

    test_start();
    pass_fresh_around(GPU_DEVICE, GPU_DEVICE, LARGE_SIZE);
    CHECK_PATHS(.direct = world_size);

    gpu_buffer_t buffer = gpu_alloc(GPU_DEVICE, LARGE_SIZE);
    gpu_fill(buffer, (uint64_t) world_rank);
    MPI_Bcast(buffer.data, (int) buffer.size, MPI_BYTE, 0, MPI_COMM_WORLD);
    CHECK_DATA(buffer, 0);
    CHECK_EQUAL(counter_read("coll_device_calls") + counter_read("coll_passed_calls"), 0);
    gpu_free(buffer);
    return test_finish();
}
