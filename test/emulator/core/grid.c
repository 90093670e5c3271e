#include "core/grid.h"

#include "core/driver.h"
#include "core/space.h"

#include <setjmp.h>
#include <string.h>

/* The buffer that the last load, or the last store, went to. */
struct recent {
    uintptr_t base;
    size_t size;
    char *bytes;
};

/* The block that runs now. There is one at a time, since it holds the driver lock. */
static struct {
    gpuipc_kernel_t kernel;
    const struct emu_context *context;
    uint32_t x, y, thread;
    struct recent loaded, stored;
    jmp_buf on_fault;
} block;

/* Unlike a copy, a kernel sees neither pageable memory nor another context's allocations. */
static const char *objection(const struct emu_buffer *buffer, uintptr_t address, size_t size,
                             bool storing)
{
    if (!buffer) {
        return "is in no allocation, or in one that was freed, closed or unmapped";
    }
    if (size > buffer->base + buffer->size - address) {
        return "crosses the end of its allocation";
    }
    if (address % size) {
        return "is misaligned";
    }
    if (buffer->context && buffer->context != block.context) {
        return "belongs to another context";
    }
    uint32_t allowed = storing ? buffer->writers : buffer->readers;
    if (buffer->memory == EMU_MAPPED && !(allowed >> block.context->device & 1)) {
        return "is mapped without that access for this device";
    }
    return NULL;
}

static struct recent look_up(uintptr_t address, size_t size, bool storing)
{
    const struct emu_buffer *buffer = emu_buffer_at(address);
    const char *why = objection(buffer, address, size, storing);
    if (why) {
        emu_say("%s, block (%u, %u), thread %u: the %s of %zu bytes at %#jx %s",
                gpuipc_kernel_name(block.kernel), block.x, block.y, block.thread,
                storing ? "store" : "load", size, (uintmax_t) address, why);
        longjmp(block.on_fault, 1);
    }
    return (struct recent){buffer->base, buffer->size, buffer->bytes};
}

static inline __attribute__((always_inline)) void *reach(uintptr_t address, size_t size,
                                                         bool storing)
{
    struct recent *recent = storing ? &block.stored : &block.loaded;
    size_t offset = address - recent->base;
    if (offset >= recent->size || size > recent->size - offset || address % size) {
        *recent = look_up(address, size, storing);
        offset = address - recent->base;
    }
    return recent->bytes + offset;
}

/* The words that kernels/kernels.h explains. */
#define GPUIPC_INLINE static inline __attribute__((always_inline))
#define GPUIPC_ENTRY(name, type, argument) GPUIPC_INLINE void name(const type *(argument))
#define GPUIPC_THREAD block.thread
#define GPUIPC_BLOCK_X block.x
#define GPUIPC_BLOCK_Y block.y
#define GPUIPC_LOAD(type, address, i)                                                              \
    (*(const type *) reach((address) + (i) * sizeof(type), sizeof(type), false))
#define GPUIPC_STORE(type, address, i, value)                                                      \
    (*(type *) reach((address) + (i) * sizeof(type), sizeof(type), true) = (value))

#include "kernels/kernels.h"

#define DEFINE_ROW(constant, function, type)                                                       \
    static void function##_row(const void *argument, uint32_t threads)                             \
    {                                                                                              \
        for (block.thread = 0; block.thread < threads; block.thread++) {                           \
            function(argument);                                                                    \
        }                                                                                          \
    }
GPUIPC_KERNELS(DEFINE_ROW)

#define DESCRIBE(constant, function, type) {function##_row, sizeof(type)},
static const struct {
    /* Runs the threads of a block that differ only in x. */
    void (*run_row)(const void *argument, uint32_t threads);
    size_t argument_size;
} kernels[] = {GPUIPC_KERNELS(DESCRIBE)};

struct launch_op {
    struct emu_op op;
    gpuipc_kernel_t kernel;
    struct emu_grid grid;
    max_align_t argument[];
};

/* Returns false after a fault. */
static bool run_block(const struct launch_op *launch, uint64_t index)
{
    const struct emu_grid *grid = &launch->grid;
    block.kernel = launch->kernel;
    block.context = launch->op.stream->context;
    block.x = (uint32_t) (index % grid->blocks.x);
    block.y = (uint32_t) (index / grid->blocks.x % grid->blocks.y);
    block.loaded = block.stored = (struct recent){0};
    if (setjmp(block.on_fault)) {
        return false;
    }
    for (uint32_t row = 0; row < grid->threads.y * grid->threads.z; row++) {
        kernels[launch->kernel].run_row(launch->argument, grid->threads.x);
    }
    return true;
}

/* Other threads may take the lock between two blocks. */
static void run_launch(struct emu_op *op)
{
    const struct launch_op *launch = (struct launch_op *) op;
    struct emu_extent blocks = launch->grid.blocks;
    for (uint64_t index = 0; index < (uint64_t) blocks.x * blocks.y * blocks.z; index++) {
        if (!run_block(launch, index)) {
            op->stream->context->faulted = true;
            return;
        }
        emu_unlock();
        emu_lock();
    }
}

enum emu_status emu_grid_submit(struct emu_stream *stream, gpuipc_kernel_t kernel,
                                struct emu_grid grid, const void *argument)
{
    size_t size = kernels[kernel].argument_size;
    struct launch_op *launch = emu_op_new(sizeof *launch + size, run_launch);
    launch->kernel = kernel;
    launch->grid = grid;
    memcpy(launch->argument, argument, size);
    return emu_stream_submit(stream, &launch->op);
}
