#include "layout/packing.h"

#include "gpu/placement.h"
#include "util/size.h"

enum {
    MOST_BLOCKS = 4096,
    /* A longer block is cut, so that no thread of the kernel has much more to do than another. */
    LONGEST_PIECE = 512,
    MOST_PIECES = MOST_BLOCKS + GPUIPC_BOUNCE_ROOM / LONGEST_PIECE,
    MOST_THREADS_PER_PIECE = 32,
    /* Fewer blocks do not repay the kernel's wait for room on the card. */
    KERNEL_FROM = 16
};

struct gpuipc_packer {
    gpuipc_engine_t *engine;
    /* By ordinal: the kernel's table in pinned memory, under the workspace's lock for sync copies.
     */
    void *pieces[GPUIPC_MAX_DEVICES];
};

static void *address_of(const gpuipc_piece_t *block)
{
    return (void *) (uintptr_t) block->address;
}

/* A kernel cannot see into another context. */
static bool suits_kernel(const gpuipc_env_t *env, const gpuipc_workspace_t *workspace,
                         const gpuipc_packing_t *packing)
{
    const gpuipc_buffer_t *buffer = &packing->buffer;
    return packing->count >= KERNEL_FROM && env->settings.batch_limit > 0 &&
           !env->settings.rings_only &&
           (buffer->context == NULL || buffer->context == workspace->context.handle);
}

static bool launch_kernel(const gpuipc_env_t *env, gpuipc_workspace_t *workspace,
                          const gpuipc_packing_t *packing)
{
    void **table = &packing->packer->pieces[workspace->ordinal];
    if (atomic_load(&workspace->kernels.state) != GPUIPC_KERNELS_USABLE ||
        (*table == NULL &&
         gpuipc_allocate_pinned_near(env, &workspace->info, MOST_PIECES * sizeof(gpuipc_piece_t),
                                     table) != GPUIPC_OK)) {
        return false;
    }
    gpuipc_piece_t *pieces = *table;
    gpuipc_pieces_t job = {.table = (uintptr_t) pieces,
                           .packed = (uintptr_t) workspace->bounce,
                           .threads_per_piece = 1,
                           .scatters = packing->scatters};
    for (uint32_t i = 0; i < packing->count; i++) {
        const gpuipc_piece_t *block = &packing->waiting[i];
        for (uint32_t done = 0; done < block->size; done += LONGEST_PIECE) {
            pieces[job.count++] =
                (gpuipc_piece_t){.address = block->address + done,
                                 .offset = block->offset + done,
                                 .size = (uint32_t) gpuipc_min(block->size - done, LONGEST_PIECE)};
        }
    }
    while (job.threads_per_piece < MOST_THREADS_PER_PIECE &&
           job.threads_per_piece * sizeof(uint64_t) * job.count < packing->bytes) {
        job.threads_per_piece *= 2;
    }
    return gpuipc_kernels_launch(env, &workspace->kernels, GPUIPC_KERNEL_COPY_PIECES,
                                 gpuipc_pieces_grid(&job), &job, workspace->sync_stream);
}

static void start_copies(const gpuipc_engine_t *engine, const gpuipc_workspace_t *workspace,
                         const gpuipc_packing_t *packing)
{
    const gpuipc_device_t *device = engine->env->device;
    bool shares = gpuipc_gpu_is_shared(&engine->gpus, workspace);
    void *stream = workspace->sync_stream;
    for (uint32_t i = 0; i < packing->count; i++) {
        const gpuipc_piece_t *block = &packing->waiting[i];
        char *packed = workspace->bounce + block->offset;
        gpuipc_must(engine->env,
                    !packing->scatters
                        ? device->copy(packed, address_of(block), block->size, stream)
                    : shares ? device->copy_in(address_of(block), packed, block->size, stream)
                             : device->copy(address_of(block), packed, block->size, stream),
                    "copy device memory");
    }
}

void gpuipc_packing_flush(gpuipc_packing_t *packing)
{
    gpuipc_engine_t *engine = packing->packer->engine;
    const gpuipc_env_t *env = engine->env;
    if (packing->count == 0) {
        return;
    }
    gpuipc_sync_copies_finish(&engine->sync_copies);
    gpuipc_workspace_t *workspace = gpuipc_ensure_workspace(&engine->gpus, &packing->buffer);
    gpuipc_scope_t scope;
    gpuipc_enter(env, workspace->context.handle, &scope);
    bool by_kernel = suits_kernel(env, workspace, packing);
    if (by_kernel) {
        gpuipc_kernels_load_once(env, &workspace->kernels);
    }
    gpuipc_lock(&workspace->sync_lock);
    if (packing->scatters) {
        memcpy(workspace->bounce, packing->start, packing->bytes);
    }
    bool launched = by_kernel && launch_kernel(env, workspace, packing);
    if (!launched) {
        start_copies(engine, workspace, packing);
    }
    gpuipc_must(env, env->device->stream_wait(workspace->sync_stream), "finish a copy on the GPU");
    if (!packing->scatters) {
        memcpy(packing->start, workspace->bounce, packing->bytes);
    }
    gpuipc_leave(env, &scope);
    gpuipc_unlock(&workspace->sync_lock);
    gpuipc_count(env->counters, launched ? GPUIPC_COUNT_KERNEL_BLOCKS : GPUIPC_COUNT_QUEUED_BLOCKS,
                 packing->count);
    packing->count = 0;
    packing->bytes = 0;
}

/* A datatype may reach into any allocation. One launch takes those of one context. */
static bool find_allocation(gpuipc_packing_t *packing, const char *address, size_t size)
{
    const gpuipc_env_t *env = packing->packer->engine->env;
    if (gpuipc_buffer_covers(&packing->buffer, address, size)) {
        return true;
    }
    gpuipc_buffer_t buffer;
    gpuipc_query(env, address, &buffer);
    if (!gpuipc_buffer_covers(&buffer, address, size)) {
        return false;
    }
    if (buffer.ordinal != packing->buffer.ordinal || buffer.context != packing->buffer.context) {
        gpuipc_packing_flush(packing);
    }
    gpuipc_prior_work_wait(env, packing->posts, &buffer);
    packing->buffer = buffer;
    return true;
}

bool gpuipc_packing_take(gpuipc_packing_t *packing, void *to, const void *from, size_t size)
{
    const char *scattered = packing->scatters ? to : from;
    size_t offset = (uintptr_t) (packing->scatters ? from : to) - (uintptr_t) packing->fragment;
    if (offset >= packing->size || size == 0 ||
        size > gpuipc_min(packing->size - offset, GPUIPC_BOUNCE_ROOM)) {
        return false;
    }
    char *packed = packing->fragment + offset;
    bool is_last = offset + size == packing->size;
    if (packing->count == MOST_BLOCKS || packing->bytes + size > GPUIPC_BOUNCE_ROOM ||
        (packing->count > 0 && packed != packing->start + packing->bytes)) {
        gpuipc_packing_flush(packing);
    }
    if ((is_last && packing->count == 0) || !find_allocation(packing, scattered, size) ||
        (packing->waiting == NULL &&
         (packing->waiting = malloc(MOST_BLOCKS * sizeof(*packing->waiting))) == NULL)) {
        return false;
    }
    if (packing->count == 0) {
        packing->start = packed;
    }
    packing->waiting[packing->count++] = (gpuipc_piece_t){
        .address = (uintptr_t) scattered, .offset = packing->bytes, .size = (uint32_t) size};
    packing->bytes += (uint32_t) size;
    if (is_last) {
        gpuipc_packing_flush(packing);
    }
    return true;
}

void gpuipc_packing_end(gpuipc_packing_t *packing)
{
    if (packing->waiting != NULL) {
        gpuipc_packing_flush(packing);
        free(packing->waiting);
        packing->waiting = NULL;
    }
}

static void context_ended(void *state, int ordinal)
{
    ((gpuipc_packer_t *) state)->pieces[ordinal] = NULL;
}

static void destroy(void *state)
{
    const gpuipc_packer_t *packer = state;
    const gpuipc_device_t *device = packer->engine->env->device;
    for (const gpuipc_gpu_t *gpu = packer->engine->gpus.first; gpu != NULL; gpu = gpu->next) {
        const gpuipc_workspace_t *workspace = gpu->workspace;
        gpuipc_scope_t scope;
        if (workspace != NULL && packer->pieces[workspace->ordinal] != NULL &&
            gpuipc_context_enter_if_alive(device, &workspace->context, &scope)) {
            device->deallocate_pinned(packer->pieces[workspace->ordinal]);
            (void) device->leave(&scope);
        }
    }
}

gpuipc_packer_t *gpuipc_packer_add(gpuipc_engine_t *engine)
{
    const gpuipc_feature_t feature = {.context_ended = context_ended, .destroy = destroy};
    gpuipc_packer_t *packer = gpuipc_engine_add_feature(engine, feature, sizeof(*packer));
    packer->engine = engine;
    return packer;
}
