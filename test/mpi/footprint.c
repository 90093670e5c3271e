/*
 * What gpuipc changes in a process: Open MPI's accelerator table, and the driver's free function.
 * The arguments say what should be so, of "carries" (the traffic), "table" and "hook"; the rest
 * must not. The table is always Open MPI's own again after MPI_Finalize. None of that holds
 * for the table if it is accelerator/gpuipc's own, in which even the last function is ours.
 */
#include "support.h"

#include <dlfcn.h>
#include <link.h>

#define ENTRY_BYTES 64
/* The wrap replaces none after these. */
#define WRAPPED_MEMBERS 12
/* 4.1 keeps its table to itself. */
#define TABLE_IS_VISIBLE (OMPI_MAJOR_VERSION > 4)

/* From the member `first` on. */
static bool table_points_into_gpuipc(void *const *table, size_t first)
{
    Dl_info place;
    const ElfW(Sym) *symbol = NULL;
    if (table == NULL || dladdr1(table, &place, (void **) &symbol, RTLD_DL_SYMENT) == 0 ||
        symbol == NULL) {
        FAIL("Open MPI does not export opal_accelerator");
    }
    for (size_t i = first; i < symbol->st_size / sizeof *table; i++) {
        if (dladdr(table[i], &place) != 0 && strstr(place.dli_fname, "_gpuipc.so") != NULL) {
            return true;
        }
    }
    return false;
}

static bool is_named(char **arguments, const char *name)
{
    while (*arguments != NULL && strcmp(*arguments, name) != 0) {
        arguments++;
    }
    return *arguments != NULL;
}

int main(int argc, char **argv)
{
    (void) argc;
    void *const *table = dlsym(RTLD_DEFAULT, "opal_accelerator");
    unsigned char entry[ENTRY_BYTES];
    gpu_choose(0);
    memcpy(entry, gpu_free_entry_point(), sizeof entry);

    test_start_without_gpu();
    pass_fresh_around(GPU_HOST, GPU_HOST, LARGE_SIZE);
    if (is_named(argv, "carries")) {
        pass_fresh_around(GPU_DEVICE, GPU_DEVICE, EAGER_SIZE);
        pass_fresh_around(GPU_DEVICE, GPU_DEVICE, LARGE_SIZE);
        CHECK_PATHS(.host = world_size, .eager = world_size, .direct = world_size);
    } else {
        uint64_t messages = 0;
        gpu_free(gpu_alloc(GPU_DEVICE, LARGE_SIZE));
        CHECK(counter_try_read("host_messages", &messages) && messages == 0);
        CHECK_EQUAL(process_threads("gpuipc-release").count, 0);
    }
    bool is_open_mpis = TABLE_IS_VISIBLE && !table_points_into_gpuipc(table, WRAPPED_MEMBERS);
    CHECK(!is_open_mpis || table_points_into_gpuipc(table, 0) == is_named(argv, "table"));
    CHECK_EQUAL(memcmp(entry, gpu_free_entry_point(), sizeof entry) != 0, is_named(argv, "hook"));

    gpu_buffer_t survivor = gpu_alloc(GPU_DEVICE, LARGE_SIZE);
    int status = test_finish();
    CHECK(!is_open_mpis || !table_points_into_gpuipc(table, 0));
    /* A hook that pointed into an unloaded plugin would crash here. */
    gpu_free(survivor);
    return status;
}
