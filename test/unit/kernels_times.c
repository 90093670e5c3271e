/* How long the kernel that reduces takes. It checks nothing, and means something only on a GPU. */
#include "kernels_test.h"
#include "util/thread.h"

#include <stdio.h>

enum {
    OPERANDS = 4,
    BYTES = 64 << 20,
    SLOT = BYTES + 256,
    LAUNCHES = 20
};

static void time_sum(const char *memory, const char *name, gpuipc_reduce_type_t type, size_t skew)
{
    gpuipc_reduction_t job = {.bytes = BYTES, .count = OPERANDS, .op = GPUIPC_OP_SUM, .type = type};
    for (size_t i = 0; i < OPERANDS; i++) {
        job.inputs[i] = (uintptr_t) memory + 2 * i * SLOT + skew;
        job.outputs[i] = job.inputs[i] + SLOT;
    }
    gpuipc_grid_t grid = gpuipc_reduction_grid(&job);
    MUST(launch(&kernels, GPUIPC_KERNEL_REDUCE, grid, &job, stream));
    MUST(stream_wait(stream));
    uint64_t start = gpuipc_now();
    for (int i = 0; i < LAUNCHES; i++) {
        MUST(launch(&kernels, GPUIPC_KERNEL_REDUCE, grid, &job, stream));
    }
    MUST(stream_wait(stream));
    double nanoseconds = (double) (gpuipc_now() - start) / LAUNCHES;
    printf("%-6s at offset %zu: %8.1f us, %6.0f GB/s\n", name, skew, nanoseconds / 1e3,
           2.0 * OPERANDS * BYTES / nanoseconds);
}

void time_reduce(void)
{
    char *memory = NULL;
    MUST(allocate((size_t) 2 * OPERANDS * SLOT, (void **) &memory));
    printf("Sums of %d MiB from %d inputs to %d outputs:\n", BYTES >> 20, OPERANDS, OPERANDS);
    time_sum(memory, "float", GPUIPC_TYPE_FLOAT, 0);
    time_sum(memory, "int32", GPUIPC_TYPE_INT32, 0);
    time_sum(memory, "double", GPUIPC_TYPE_DOUBLE, 0);
    time_sum(memory, "half", GPUIPC_TYPE_HALF, 0);
    time_sum(memory, "double", GPUIPC_TYPE_DOUBLE, 8);
    time_sum(memory, "float", GPUIPC_TYPE_FLOAT, 4);
    time_sum(memory, "int8", GPUIPC_TYPE_INT8, 1);
    device->deallocate(memory);
}
