#include "layout/packing.h"

#include "gpu/pinned.h"
#include "util/size.h"

enum {
    MOST_BLOCKS = 4096,
    /* A longer block is cut, so that no thread of the kernel has much more to do than another. */
    LONGEST_PIECE = 512,
    MOST_PIECES = MOST_BLOCKS + GPUIPC_BOUNCE_ROOM / LONGEST_PIECE,
    MOST_THREADS_PER_PIECE = 32
};

static bool launch_kernel(const gpuipc_env_t *env, gpuipc_workspace_t *workspace,
                          const gpuipc_packing_t *packing)
{
    void *table = workspace->table;
    if (atomic_load(&workspace->kernels_state) != GPUIPC_KERNELS_USABLE ||
        (table == NULL &&
         gpuipc_allocate_pinned_near(env, &workspace->info, MOST_PIECES * sizeof(gpuipc_piece_t),
                                     &table) != GPUIPC_OK)) {
        return false;
    }
    workspace->table = table;
    gpuipc_piece_t *pieces = table;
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
    return gpuipc_kernels_launch(workspace, GPUIPC_KERNEL_COPY_PIECES, gpuipc_pieces_grid(&job),
                                 &job, workspace->sync_stream);
}

/* Equal blocks at a rising stride are one copy for the driver. */
static bool copy_as_rows(const gpuipc_device_t *device, const gpuipc_workspace_t *workspace,
                         const gpuipc_packing_t *packing)
{
    const gpuipc_piece_t *blocks = packing->waiting;
    if (device->copy_rows == NULL || packing->count < 2 ||
        packing->buffer.kind != GPUIPC_MEMORY_PLAIN ||
        blocks[1].address < blocks->address + blocks->size) {
        return false;
    }
    char *first = (char *) (uintptr_t) blocks->address;
    uint64_t stride = blocks[1].address - blocks->address;
    uint32_t width = blocks->size;
    for (uint32_t i = 1; i < packing->count; i++) {
        if (blocks[i].size != width || blocks[i].address != blocks->address + i * stride) {
            return false;
        }
    }
    return gpuipc_buffer_covers(&packing->buffer, first, (packing->count - 1) * stride + width) &&
           (packing->scatters
                ? device->copy_rows(first, stride, workspace->bounce, width, width, packing->count,
                                    workspace->sync_stream)
                : device->copy_rows(workspace->bounce, width, first, stride, width, packing->count,
                                    workspace->sync_stream)) == GPUIPC_OK;
}

/* False if the blocks do not suit the kernel that lingers. */
static bool make_job(const gpuipc_workspace_t *workspace, const gpuipc_packing_t *packing,
                     gpuipc_batch_entry_t job[GPUIPC_JOB_MOST_COPIES])
{
    bool suits =
        packing->count <= GPUIPC_JOB_MOST_COPIES &&
        gpuipc_workspace_kernel_reaches(workspace, &packing->buffer, &workspace->info, true);
    for (uint32_t i = 0; suits && i < packing->count; i++) {
        const gpuipc_piece_t *block = &packing->waiting[i];
        uint64_t packed = (uintptr_t) workspace->bounce + block->offset;
        job[i] = packing->scatters ? (gpuipc_batch_entry_t){block->address, packed, block->size}
                                   : (gpuipc_batch_entry_t){packed, block->address, block->size};
        suits = gpuipc_linger_suits(workspace, &job[i], packing->count);
    }
    return suits;
}

static void copy_plainly(const gpuipc_workspace_t *workspace, const gpuipc_packing_t *packing)
{
    bool avoid_turn = packing->scatters && gpuipc_workspace_takes_turns(workspace);
    bool started = !avoid_turn && copy_as_rows(workspace->env->device, workspace, packing);
    for (uint32_t i = 0; !started && i < packing->count; i++) {
        char *block = (char *) (uintptr_t) packing->waiting[i].address;
        char *packed = workspace->bounce + packing->waiting[i].offset;
        gpuipc_sync_stream_copy(workspace, packing->scatters ? block : packed,
                                packing->scatters ? packed : block, packing->waiting[i].size,
                                avoid_turn);
    }
}

/* Between the blocks and the bounce buffer. True if a kernel did it. */
static bool copy_blocks(gpuipc_workspace_t *workspace, const gpuipc_packing_t *packing,
                        bool may_launch)
{
    gpuipc_batch_entry_t job[GPUIPC_JOB_MOST_COPIES];
    bool suits = make_job(workspace, packing, job);
    if (suits && gpuipc_linger_copy(workspace, job, packing->count)) {
        return true;
    }
    bool launched = may_launch && launch_kernel(workspace->env, workspace, packing);
    if (!launched) {
        copy_plainly(workspace, packing);
    }
    gpuipc_sync_stream_wait(workspace);
    if (suits) {
        gpuipc_linger_note_copy(workspace);
    }
    return launched;
}

void gpuipc_packing_flush(gpuipc_packing_t *packing)
{
    gpuipc_engine_t *engine = packing->engine;
    const gpuipc_env_t *env = engine->env;
    if (packing->count == 0) {
        return;
    }
    gpuipc_sync_copies_finish(&engine->sync_copies);
    gpuipc_workspace_t *workspace = gpuipc_ensure_workspace(&engine->gpus, &packing->buffer);
    gpuipc_scope_t scope;
    gpuipc_enter(env, workspace->context.handle, &scope);
    /* A kernel cannot see into another context. */
    const void *context = packing->buffer.context;
    bool by_kernel = packing->count >= GPUIPC_BLOCKS_FOR_KERNEL && env->settings.batch_limit > 0 &&
                     !env->settings.rings_only &&
                     (context == NULL || context == workspace->context.handle);
    if (by_kernel) {
        gpuipc_kernels_load_once(workspace);
    }
    gpuipc_lock(&workspace->sync_lock);
    if (packing->scatters) {
        memcpy(workspace->bounce, packing->start, packing->bytes);
    }
    bool launched = copy_blocks(workspace, packing, by_kernel);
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
    const gpuipc_env_t *env = packing->engine->env;
    if (gpuipc_buffer_covers(&packing->buffer, address, size)) {
        return true;
    }
    gpuipc_buffer_t buffer = {0};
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
