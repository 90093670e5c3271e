#include "transfer/blocks.h"

#include "transfer/blocking.h"
#include "transfer/offer.h"
#include "util/size.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_BLOCKS = 4096,
    /* A longer block is cut, so that no thread of the kernel has much more to do than another. */
    LONGEST_PIECE = 512,
    MOST_PIECES = MOST_BLOCKS + GPUIPC_BLOCKING_ROOM / LONGEST_PIECE,
    MOST_LANES = 32,
    /* Fewer blocks do not repay the kernel's wait for room on the card. */
    KERNEL_FROM = 16
};

static void *address_of(const gpuipc_piece_t *block)
{
    return (void *) (uintptr_t) block->address;
}

static void load_kernel(const gpuipc_env_t *env, gpuipc_gpu_t *gpu)
{
    gpuipc_module_t *kernel = &gpu->pieces_kernel;
    kernel->tried = true;
    kernel->usable =
        gpuipc_allocate_pinned_near(env, &gpu->info, MOST_PIECES * sizeof(*gpu->pieces),
                                    (void **) &gpu->pieces) == GPUIPC_OK &&
        env->device->kernels_load(&kernel->kernels) == GPUIPC_OK;
    if (!kernel->usable) {
        gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "blocks go one by one: %s", gpuipc_error());
    }
}

/* A kernel cannot see into another context. */
static bool suits_kernel(const gpuipc_env_t *env, const gpuipc_gpu_t *gpu,
                         const gpuipc_blocks_t *blocks)
{
    const gpuipc_buffer_t *buffer = &blocks->buffer;
    return blocks->count >= KERNEL_FROM && env->settings.batch_limit > 0 &&
           !env->settings.rings_only &&
           (buffer->context == NULL || buffer->context == gpu->home.handle);
}

static bool launch_kernel(const gpuipc_env_t *env, gpuipc_gpu_t *gpu, const gpuipc_blocks_t *blocks)
{
    if (!gpu->pieces_kernel.tried) {
        load_kernel(env, gpu);
    }
    if (!gpu->pieces_kernel.usable) {
        return false;
    }
    gpuipc_pieces_t job = {.table = (uintptr_t) gpu->pieces,
                           .packed = (uintptr_t) gpu->home.probe,
                           .threads_per_piece = 1,
                           .scatters = blocks->scatters};
    for (uint32_t i = 0; i < blocks->count; i++) {
        const gpuipc_piece_t *block = &blocks->waiting[i];
        for (uint32_t done = 0; done < block->size; done += LONGEST_PIECE) {
            gpu->pieces[job.count++] =
                (gpuipc_piece_t){.address = block->address + done,
                                 .offset = block->offset + done,
                                 .size = (uint32_t) gpuipc_min(block->size - done, LONGEST_PIECE)};
        }
    }
    while (job.threads_per_piece < MOST_LANES &&
           job.threads_per_piece * sizeof(uint64_t) * job.count < blocks->bytes) {
        job.threads_per_piece *= 2;
    }
    gpu->pieces_kernel.usable =
        env->device->launch(&gpu->pieces_kernel.kernels, GPUIPC_KERNEL_COPY_PIECES,
                            gpuipc_pieces_grid(&job), &job, gpu->blocking_stream) == GPUIPC_OK;
    return gpu->pieces_kernel.usable;
}

static void start_copies(const gpuipc_engine_t *engine, const gpuipc_gpu_t *gpu,
                         const gpuipc_blocks_t *blocks)
{
    const gpuipc_device_t *device = engine->env->device;
    bool shares = gpuipc_engine_shares(engine, gpu);
    void *stream = gpu->blocking_stream;
    for (uint32_t i = 0; i < blocks->count; i++) {
        const gpuipc_piece_t *block = &blocks->waiting[i];
        char *packed = (char *) gpu->home.probe + block->offset;
        gpuipc_must(engine->env,
                    !blocks->scatters ? device->copy(packed, address_of(block), block->size, stream)
                    : shares ? device->copy_in(address_of(block), packed, block->size, stream)
                             : device->copy(address_of(block), packed, block->size, stream),
                    "copy device memory");
    }
}

void gpuipc_blocks_flush(gpuipc_engine_t *engine, gpuipc_blocks_t *blocks)
{
    const gpuipc_env_t *env = engine->env;
    if (blocks->count == 0) {
        return;
    }
    gpuipc_blocking_finish(engine);
    gpuipc_gpu_t *gpu = gpuipc_blocking_lock(engine, &blocks->buffer);
    gpuipc_scope_t scope;
    gpuipc_enter(env, gpu->home.handle, &scope);
    if (blocks->scatters) {
        memcpy(gpu->home.probe, blocks->start, blocks->bytes);
    }
    bool launched = suits_kernel(env, gpu, blocks) && launch_kernel(env, gpu, blocks);
    if (!launched) {
        start_copies(engine, gpu, blocks);
    }
    gpuipc_must(env, env->device->stream_wait(gpu->blocking_stream), "finish a copy on the GPU");
    if (!blocks->scatters) {
        memcpy(blocks->start, gpu->home.probe, blocks->bytes);
    }
    gpuipc_leave(env, &scope);
    pthread_mutex_unlock(&gpu->lock);
    gpuipc_count(env->counters, launched ? GPUIPC_COUNT_KERNEL_BLOCKS : GPUIPC_COUNT_QUEUED_BLOCKS,
                 blocks->count);
    blocks->count = 0;
    blocks->bytes = 0;
}

static bool holds(const gpuipc_buffer_t *buffer, const char *address, size_t size)
{
    return buffer->kind != GPUIPC_MEMORY_HOST &&
           (uintptr_t) address - (uintptr_t) buffer->base < buffer->size &&
           gpuipc_buffer_covers(buffer, address, size);
}

/* A datatype may reach into any allocation. One batch takes those of one context. */
static bool find_allocation(gpuipc_engine_t *engine, gpuipc_blocks_t *blocks, const char *address,
                            size_t size)
{
    if (holds(&blocks->buffer, address, size)) {
        return true;
    }
    gpuipc_buffer_t buffer;
    gpuipc_query(engine->env, address, &buffer);
    if (!holds(&buffer, address, size)) {
        return false;
    }
    if (buffer.ordinal != blocks->buffer.ordinal || buffer.context != blocks->buffer.context) {
        gpuipc_blocks_flush(engine, blocks);
    }
    bool posted = blocks->scatters && gpuipc_delivering;
    gpuipc_fence_wait(engine->env, posted ? atomic_load(&engine->receive_posts) : NULL, &buffer);
    blocks->buffer = buffer;
    return true;
}

bool gpuipc_blocks_add(gpuipc_engine_t *engine, gpuipc_blocks_t *blocks, void *to, const void *from,
                       size_t size)
{
    const char *scattered = blocks->scatters ? to : from;
    size_t offset = (uintptr_t) (blocks->scatters ? from : to) - (uintptr_t) blocks->fragment;
    if (offset >= blocks->size || size == 0 ||
        size > gpuipc_min(blocks->size - offset, GPUIPC_BLOCKING_ROOM)) {
        return false;
    }
    char *packed = blocks->fragment + offset;
    bool is_last = offset + size == blocks->size;
    if (blocks->count == MOST_BLOCKS || blocks->bytes + size > GPUIPC_BLOCKING_ROOM ||
        (blocks->count > 0 && packed != blocks->start + blocks->bytes)) {
        gpuipc_blocks_flush(engine, blocks);
    }
    if ((is_last && blocks->count == 0) || !find_allocation(engine, blocks, scattered, size) ||
        (blocks->waiting == NULL &&
         (blocks->waiting = malloc(MOST_BLOCKS * sizeof(*blocks->waiting))) == NULL)) {
        return false;
    }
    if (blocks->count == 0) {
        blocks->start = packed;
    }
    blocks->waiting[blocks->count++] = (gpuipc_piece_t){
        .address = (uintptr_t) scattered, .offset = blocks->bytes, .size = (uint32_t) size};
    blocks->bytes += (uint32_t) size;
    if (is_last) {
        gpuipc_blocks_flush(engine, blocks);
    }
    return true;
}

void gpuipc_blocks_end(gpuipc_engine_t *engine, gpuipc_blocks_t *blocks)
{
    if (blocks->waiting != NULL) {
        gpuipc_blocks_flush(engine, blocks);
        free(blocks->waiting);
        blocks->waiting = NULL;
    }
}
