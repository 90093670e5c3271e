#include "core/grid.h"

#include "core/driver.h"
#include "core/half.h"
#include "core/space.h"
#include "core/traffic.h"

#include <sched.h>
#include <setjmp.h>
#include <string.h>

/* A buffer that the running block has reached, and the count that its bytes add to. */
struct reached {
    uintptr_t base;
    size_t size;
    char *bytes;
    uint64_t *traffic;
};

/* The buffers of the last loads, or stores. Threads take them in turn, so a search begins at the
 * last one that it found. */
struct recent {
    unsigned count, last;
    struct reached buffers[16];
};

/* The block that runs now. There is one at a time, since it holds the driver lock. */
static struct block {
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
    /* Pinned allocations are mapped for every device. */
    if (buffer->context && buffer->context != block.context && buffer->memory != EMU_PINNED) {
        return "belongs to another context";
    }
    if (buffer->block && !emu_device_reaches(block.context->device, buffer->block->card)) {
        return "is on a device to which this one has no peer access";
    }
    uint32_t allowed = storing ? buffer->writers : buffer->readers;
    if (buffer->memory == EMU_MAPPED && !(allowed >> block.context->device & 1)) {
        return "is mapped without that access for this device";
    }
    return NULL;
}

static uint64_t *traffic_of(const struct emu_buffer *buffer, bool storing)
{
    static uint64_t with_host;
    if (!buffer->block) {
        return &with_host;
    }
    int here = emu_card_of(block.context->device);
    int there = buffer->block->card;
    return storing ? emu_traffic(here, there) : emu_traffic(there, here);
}

static struct reached look_up(uintptr_t address, size_t size, bool storing)
{
    const struct emu_buffer *buffer = emu_buffer_at(address);
    const char *why = objection(buffer, address, size, storing);
    if (why) {
        emu_say("%s, block (%u, %u), thread %u: the %s of %zu bytes at %#jx %s",
                gpuipc_kernel_name(block.kernel), block.x, block.y, block.thread,
                storing ? "store" : "load", size, (uintmax_t) address, why);
        longjmp(block.on_fault, 1);
    }
    return (struct reached){buffer->base, buffer->size, buffer->bytes, traffic_of(buffer, storing)};
}

static inline const struct reached *find(uintptr_t address, size_t size, bool storing)
{
    struct recent *recent = storing ? &block.stored : &block.loaded;
    for (unsigned tries = address % size ? 0 : recent->count; tries > 0; tries--) {
        const struct reached *buffer = &recent->buffers[recent->last];
        size_t offset = address - buffer->base;
        if (offset < buffer->size && size <= buffer->size - offset) {
            return buffer;
        }
        recent->last = recent->last + 1 < recent->count ? recent->last + 1 : 0;
    }
    if (recent->count < sizeof recent->buffers / sizeof *recent->buffers) {
        recent->last = recent->count++;
    }
    recent->buffers[recent->last] = look_up(address, size, storing);
    return &recent->buffers[recent->last];
}

static inline __attribute__((always_inline)) void *reach(uintptr_t address, size_t size,
                                                         bool storing)
{
    const struct reached *buffer = find(address, size, storing);
    *buffer->traffic += size;
    return buffer->bytes + (address - buffer->base);
}

/* A kernel that reads the clock waits for the host, which needs the lock meanwhile. */
static uint64_t pause_and_read_clock(void)
{
    struct block paused = block;
    emu_unlock();
    sched_yield();
    emu_lock();
    block = paused;
    block.loaded.count = block.stored.count = 0;
    return emu_now_ns();
}

/* A store takes time to reach the host, which may act on the former value meanwhile. */
static void publish(uintptr_t address, uint64_t value)
{
    const uint64_t on_the_way_ns = 40000;
    for (uint64_t end = emu_now_ns() + on_the_way_ns; pause_and_read_clock() < end;) {
    }
    __atomic_store_n((uint64_t *) reach(address, sizeof(uint64_t), true), value, __ATOMIC_RELEASE);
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
/* This uses up the row's threads, so that the code around it runs once. */
#define GPUIPC_EACH_THREAD                                                                         \
    for (block.thread = 0; block.thread < GPUIPC_KERNEL_THREADS; block.thread++)
#define GPUIPC_SHARED
#define GPUIPC_BARRIER() ((void) 0)
#define GPUIPC_CLOCK pause_and_read_clock
#define GPUIPC_LOAD_FRESH GPUIPC_LOAD
#define GPUIPC_POLL(address, i)                                                                    \
    __atomic_load_n(&GPUIPC_LOAD(uint64_t, address, i), __ATOMIC_ACQUIRE)
#define GPUIPC_PUBLISH publish
#define GPUIPC_HALF_TO_FLOAT emu_half_to_float
#define GPUIPC_FLOAT_TO_HALF emu_float_to_half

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

static void run_beside_host(struct emu_op *op)
{
    emu_lock();
    run_launch(op);
    emu_unlock();
}

enum emu_status emu_grid_submit(struct emu_stream *stream, gpuipc_kernel_t kernel,
                                struct emu_grid grid, const void *argument)
{
    size_t size = kernels[kernel].argument_size;
    bool lingers = kernel == GPUIPC_KERNEL_LINGER && ((const gpuipc_stay_t *) argument)->mailbox;
    struct launch_op *launch =
        emu_op_new(sizeof *launch + size, lingers ? run_beside_host : run_launch);
    launch->op.own_thread = lingers;
    launch->kernel = kernel;
    launch->grid = grid;
    memcpy(launch->argument, argument, size);
    return emu_stream_submit(stream, &launch->op);
}
