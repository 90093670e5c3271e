#include "gpu/copy_stream.h"

#include "device/buffer.h"
#include "gpu/linger_queue.h"
#include "kernels/copy.h"
#include "util/hash.h"
#include "util/size.h"
#include "util/thread.h"

#define MARK_AFTER_BYTES (256 * GPUIPC_KIB)
/* With this much to do, the GPU had better start while we gather more. */
#define LAUNCH_AT_BYTES (16 * GPUIPC_MIB)
#define FULL_CARD_AFTER (GPUIPC_MILLISECOND / 4)
enum {
    MARK_AFTER_OPS = 16,
    MARK_AFTER_AWAITED_OPS = 4,
    MOST_THREAD_BLOCKS = 1024,
    SPARE_EVENTS = 64
};

typedef struct gpuipc_copy_stream {
    void *handle;
    gpuipc_fifo_t ops;
    /* Not yet in the stream. Copies are held back only behind others. */
    gpuipc_fifo_t held;
    gpuipc_batch_t batch;
    uint64_t held_bytes;
    gpuipc_fifo_t held_packings;
    gpuipc_layout_copies_t packings;
    gpuipc_linger_queue_t lingering;
    /* The only op in the stream suits that kernel, which hears of it when it has ended. */
    bool has_lone_copy;
    uint64_t unmarked_bytes;
    uint32_t unmarked_ops;
    uint32_t spare_count;
    void *spare[SPARE_EVENTS];
    /* The next sibling, and in a sibling the device that it is for. */
    struct gpuipc_copy_stream *sibling;
    gpuipc_device_info_t remote;
} stream_t;

static gpuipc_op_t *op_of(gpuipc_fifo_item_t *item)
{
    return GPUIPC_CONTAINER(item, gpuipc_op_t, item);
}

void gpuipc_copy_streams_create(gpuipc_workspace_t *workspace)
{
    const gpuipc_env_t *env = workspace->env;
    workspace->streams = gpuipc_must_allocate(env, workspace->stream_count * sizeof(stream_t));
    for (uint32_t i = 0; i < workspace->stream_count; i++) {
        gpuipc_must(env, env->device->stream_create(&workspace->streams[i].handle),
                    "create a stream");
    }
}

void gpuipc_copy_streams_destroy(gpuipc_workspace_t *workspace)
{
    const gpuipc_device_t *device = workspace->env->device;
    for (uint32_t i = 0; i < workspace->stream_count; i++) {
        for (stream_t *stream = &workspace->streams[i]; stream != NULL; stream = stream->sibling) {
            if (stream->ops.first != NULL) {
                (void) device->stream_wait(stream->handle);
            }
            while (stream->spare_count > 0) {
                device->event_destroy(stream->spare[--stream->spare_count]);
            }
            device->stream_destroy(stream->handle);
        }
    }
}

void gpuipc_copy_streams_free(gpuipc_workspace_t *workspace)
{
    for (uint32_t i = 0; i < workspace->stream_count; i++) {
        stream_t *first = &workspace->streams[i];
        for (stream_t *sibling = NULL; (sibling = first->sibling) != NULL; free(sibling)) {
            first->sibling = sibling->sibling;
        }
    }
    free(workspace->streams);
}

static stream_t *create_sibling(const gpuipc_workspace_t *workspace,
                                const gpuipc_device_info_t *remote)
{
    const gpuipc_env_t *env = workspace->env;
    stream_t *sibling = NULL;
    void *handle = NULL;
    gpuipc_scope_t scope;
    gpuipc_workspace_enter(workspace, &scope);
    if (env->device->stream_create(&handle) == GPUIPC_OK) {
        sibling = gpuipc_must_allocate(env, sizeof(*sibling));
        sibling->handle = handle;
        sibling->remote = *remote;
    }
    gpuipc_leave(env, &scope);
    return sibling;
}

/* Under the lock. Where the driver gives no more streams, the first one serves. */
static stream_t *stream_to(const gpuipc_workspace_t *workspace, stream_t *first,
                           const gpuipc_device_info_t *remote)
{
    if (remote == NULL || gpuipc_is_same_device(remote, &workspace->info)) {
        return first;
    }
    stream_t **link = &first->sibling;
    while (*link != NULL && !gpuipc_is_same_device(&(*link)->remote, remote)) {
        link = &(*link)->sibling;
    }
    if (*link == NULL) {
        *link = create_sibling(workspace, remote);
    }
    return *link != NULL ? *link : first;
}

/* A copy that gets no marker is only seen to end later. */
static void mark_if_due(const gpuipc_device_t *device, stream_t *stream)
{
    if (stream->unmarked_bytes < MARK_AFTER_BYTES && stream->unmarked_ops < MARK_AFTER_OPS) {
        return;
    }
    void *event = stream->spare_count > 0 ? stream->spare[--stream->spare_count] : NULL;
    if (event == NULL && device->event_create(&event) != GPUIPC_OK) {
        return;
    }
    if (device->event_record(event, stream->handle) != GPUIPC_OK) {
        device->event_destroy(event);
        return;
    }
    op_of(stream->ops.last)->marker = event;
    stream->unmarked_bytes = 0;
    stream->unmarked_ops = 0;
}

static void add_started(stream_t *stream, gpuipc_op_t *op, uint64_t size)
{
    op->marker = NULL;
    stream->has_lone_copy = false;
    gpuipc_fifo_push(&stream->ops, &op->item);
    stream->unmarked_bytes += size;
    stream->unmarked_ops++;
}

typedef struct {
    const gpuipc_device_t *device;
    void *stream;
    char *packed;
    bool scatters;
} block_copies_t;

static bool copy_block(void *state, uint64_t address, uint64_t size)
{
    block_copies_t *copies = state;
    char *block = (char *) (uintptr_t) address;
    char *packed = copies->packed;
    copies->packed += size;
    return copies->device->copy(copies->scatters ? block : packed,
                                copies->scatters ? packed : block, size,
                                copies->stream) == GPUIPC_OK;
}

static void copy_blocks(const gpuipc_env_t *env, const stream_t *stream,
                        const gpuipc_layout_copy_t *copy)
{
    bool scatters = gpuipc_layout_blocks(&copy->sides[GPUIPC_TO].layout) > 1;
    int with_gaps = scatters ? GPUIPC_TO : GPUIPC_FROM;
    uint64_t packed = copy->sides[scatters ? GPUIPC_FROM : GPUIPC_TO].address;
    block_copies_t copies = {env->device, stream->handle, (char *) (uintptr_t) packed, scatters};
    bool started =
        gpuipc_layout_walk(&copy->sides[with_gaps].layout, copy->sides[with_gaps].address,
                           copy->bytes, copy_block, &copies);
    gpuipc_must(env, started ? GPUIPC_OK : GPUIPC_FAILED, "copy device memory");
}

static void start_packings(gpuipc_workspace_t *workspace, stream_t *stream)
{
    gpuipc_layout_copies_t *job = &stream->packings;
    if (job->count == 0) {
        return;
    }
    mark_if_due(workspace->env->device, stream);
    bool launched = gpuipc_kernels_launch(workspace, GPUIPC_KERNEL_COPY_LAYOUTS,
                                          gpuipc_layout_copies_grid(job), job, stream->handle);
    for (uint32_t i = 0; i < job->count; i++) {
        if (!launched) {
            copy_blocks(workspace->env, stream, &job->copies[i]);
        }
        add_started(stream, op_of(gpuipc_fifo_pop(&stream->held_packings)), job->copies[i].bytes);
    }
    job->count = 0;
}

void gpuipc_workspace_submit_packing(gpuipc_workspace_t *workspace, uint32_t stream,
                                     gpuipc_op_t *op, const gpuipc_layout_copy_t *copy,
                                     const gpuipc_device_info_t *remote)
{
    gpuipc_scope_t scope;
    gpuipc_workspace_enter(workspace, &scope);
    gpuipc_lock(&workspace->streams_lock);
    stream_t *on = stream_to(workspace, &workspace->streams[stream], remote);
    gpuipc_layout_copies_add(&on->packings, copy);
    gpuipc_fifo_push(&on->held_packings, &op->item);
    /* Messages that have arrived together are scattered together, by the poll that follows. */
    if ((remote == NULL && on->ops.first == NULL) ||
        on->packings.count == GPUIPC_MOST_LAYOUT_COPIES) {
        start_packings(workspace, on);
    }
    atomic_fetch_add(&workspace->copies, 1);
    gpuipc_unlock(&workspace->streams_lock);
    gpuipc_leave(workspace->env, &scope);
}

static void start_entry(const gpuipc_env_t *env, const stream_t *stream,
                        const gpuipc_batch_entry_t *entry)
{
    gpuipc_must(env,
                env->device->copy((void *) (uintptr_t) entry->to, (void *) (uintptr_t) entry->from,
                                  entry->size, stream->handle),
                "copy device memory");
}

static void start_held(gpuipc_workspace_t *workspace, stream_t *stream)
{
    const gpuipc_env_t *env = workspace->env;
    if (stream->batch.count == 0) {
        return;
    }
    mark_if_due(env->device, stream);
    bool launched =
        gpuipc_kernels_copy(workspace, &stream->batch, MOST_THREAD_BLOCKS, stream->handle);
    gpuipc_count(env->counters, GPUIPC_COUNT_BATCHED_COPIES, launched ? stream->batch.count : 0);
    for (uint32_t i = 0; i < stream->batch.count; i++) {
        const gpuipc_batch_entry_t *entry = &stream->batch.entries[i];
        if (!launched) {
            start_entry(env, stream, entry);
        }
        add_started(stream, op_of(gpuipc_fifo_pop(&stream->held)), entry->size);
    }
    stream->batch.count = 0;
    stream->held_bytes = 0;
}

/* Entering the context costs more than all else here, so only a launch does. */
static void hold(gpuipc_workspace_t *workspace, stream_t *stream, gpuipc_op_t *op,
                 const gpuipc_batch_entry_t *copy)
{
    stream->batch.entries[stream->batch.count++] = *copy;
    gpuipc_fifo_push(&stream->held, &op->item);
    stream->held_bytes += copy->size;
    if (stream->batch.count == GPUIPC_BATCH_MAX ||
        (stream->held_bytes >= LAUNCH_AT_BYTES && stream->batch.count >= GPUIPC_LOAD_KERNELS_AT &&
         atomic_load(&workspace->kernels_state) == GPUIPC_KERNELS_USABLE)) {
        gpuipc_scope_t scope;
        gpuipc_workspace_enter(workspace, &scope);
        start_held(workspace, stream);
        gpuipc_leave(workspace->env, &scope);
    }
}

/* Loading waits for the program's kernels. It is put off while they keep even a copy from ending.
 */
static bool card_has_room(const gpuipc_device_t *device, const stream_t *stream)
{
    uint64_t deadline = gpuipc_now() + FULL_CARD_AFTER;
    gpuipc_status_t status = GPUIPC_PENDING;
    for (int queries = 0; status == GPUIPC_PENDING && (queries < 8 || gpuipc_now() < deadline);
         queries++) {
        status = device->stream_query(stream->handle);
    }
    return status == GPUIPC_OK;
}

static bool is_busy(const stream_t *stream)
{
    return stream->ops.first != NULL || stream->lingering.count > 0 || stream->packings.count > 0;
}

static bool may_hold(const gpuipc_workspace_t *workspace, const stream_t *on,
                     const gpuipc_copy_t *copy)
{
    const gpuipc_settings_t *settings = &workspace->env->settings;
    return is_busy(on) && copy->for_kernel && copy->size <= settings->batch_limit &&
           !settings->rings_only &&
           atomic_load(&workspace->kernels_state) != GPUIPC_KERNELS_UNUSABLE;
}

/* Under the lock, and inside the context. */
static gpuipc_status_t start_copy(gpuipc_workspace_t *workspace, stream_t *on, gpuipc_op_t *op,
                                  const gpuipc_copy_t *copy, const gpuipc_batch_entry_t *entry)
{
    const gpuipc_env_t *env = workspace->env;
    bool is_lone = !is_busy(on);
    bool suits = copy->may_linger && gpuipc_linger_suits(workspace, entry, 1);
    if (suits && gpuipc_linger_queue_add(workspace, &on->lingering, &op->item, entry)) {
        return GPUIPC_OK;
    }
    mark_if_due(env->device, on);
    gpuipc_status_t status =
        copy->avoid_turn ? env->device->copy_in(copy->to, copy->from, copy->size, on->handle)
                         : env->device->copy(copy->to, copy->from, copy->size, on->handle);
    if (status == GPUIPC_OK) {
        add_started(on, op, copy->size);
        on->unmarked_ops += copy->is_awaited ? MARK_AFTER_OPS / MARK_AFTER_AWAITED_OPS - 1 : 0;
        on->has_lone_copy = suits && is_lone;
        if (suits && !is_lone) {
            gpuipc_linger_note_copy(workspace);
        }
    }
    return status;
}

gpuipc_status_t gpuipc_workspace_submit(gpuipc_workspace_t *workspace, uint32_t stream,
                                        gpuipc_op_t *op, const gpuipc_copy_t *copy)
{
    const gpuipc_env_t *env = workspace->env;
    const gpuipc_batch_entry_t entry = {(uintptr_t) copy->to, (uintptr_t) copy->from, copy->size};
    gpuipc_status_t status = GPUIPC_OK;
    gpuipc_scope_t scope;
    gpuipc_lock(&workspace->streams_lock);
    stream_t *on = stream_to(workspace, &workspace->streams[stream], copy->remote);
    if (may_hold(workspace, on, copy)) {
        hold(workspace, on, op, &entry);
    } else {
        gpuipc_workspace_enter(workspace, &scope);
        status = start_copy(workspace, on, op, copy, &entry);
        gpuipc_leave(env, &scope);
    }
    bool wants_kernels = on->batch.count == GPUIPC_LOAD_KERNELS_AT &&
                         atomic_load(&workspace->kernels_state) == GPUIPC_KERNELS_UNTRIED;
    atomic_fetch_add(&workspace->copies, status == GPUIPC_OK);
    gpuipc_unlock(&workspace->streams_lock);
    if (wants_kernels) {
        gpuipc_workspace_enter(workspace, &scope);
        if (card_has_room(env->device, on)) {
            gpuipc_kernels_load_once(workspace);
        }
        gpuipc_leave(env, &scope);
    }
    return status;
}

static void take_ended(const gpuipc_env_t *env, stream_t *stream, gpuipc_fifo_t *ended)
{
    while (stream->ops.first != NULL) {
        gpuipc_op_t *last = op_of(stream->ops.first);
        while (last->marker == NULL && last->item.next != NULL) {
            last = op_of(last->item.next);
        }
        gpuipc_status_t status = last->marker != NULL ? env->device->event_query(last->marker)
                                                      : env->device->stream_query(stream->handle);
        if (status == GPUIPC_PENDING) {
            break;
        }
        gpuipc_must(env, status, "finish a copy on the GPU");
        if (last->marker == NULL) {
            stream->unmarked_bytes = 0;
            stream->unmarked_ops = 0;
        } else if (stream->spare_count < SPARE_EVENTS) {
            stream->spare[stream->spare_count++] = last->marker;
        } else {
            env->device->event_destroy(last->marker);
        }
        while (ended->last != &last->item) {
            gpuipc_fifo_push(ended, gpuipc_fifo_pop(&stream->ops));
        }
    }
}

static void advance_lingering(gpuipc_workspace_t *workspace, stream_t *stream, gpuipc_fifo_t *ended)
{
    gpuipc_linger_queue_t *queue = &stream->lingering;
    if (queue->count == 0 || gpuipc_linger_queue_advance(workspace, queue, ended)) {
        return;
    }
    for (uint32_t i = 0; i < queue->count; i++) {
        start_entry(workspace->env, stream, &queue->copies[i]);
        add_started(stream, op_of(gpuipc_fifo_pop(&queue->items)), queue->copies[i].size);
    }
    queue->count = 0;
}

static void advance(gpuipc_workspace_t *workspace, stream_t *stream, gpuipc_fifo_t *ended)
{
    gpuipc_scope_t scope;
    gpuipc_workspace_enter(workspace, &scope);
    start_held(workspace, stream);
    start_packings(workspace, stream);
    advance_lingering(workspace, stream, ended);
    take_ended(workspace->env, stream, ended);
    if (stream->has_lone_copy && stream->ops.first == NULL) {
        stream->has_lone_copy = false;
        gpuipc_linger_note_copy(workspace);
    }
    gpuipc_leave(workspace->env, &scope);
}

int gpuipc_workspace_poll(gpuipc_workspace_t *workspace, uint32_t streams)
{
    if (atomic_load_explicit(&workspace->copies, memory_order_relaxed) == 0 ||
        !gpuipc_try_lock(&workspace->streams_lock)) {
        return 0;
    }
    gpuipc_fifo_t ended = {0};
    for (uint32_t i = 0; i < workspace->stream_count; i++) {
        stream_t *stream = (streams >> i & 1) != 0 ? &workspace->streams[i] : NULL;
        for (; stream != NULL; stream = stream->sibling) {
            if (is_busy(stream)) {
                advance(workspace, stream, &ended);
            }
        }
    }
    gpuipc_unlock(&workspace->streams_lock);
    int count = 0;
    for (; ended.first != NULL; count++) {
        gpuipc_op_t *op = op_of(gpuipc_fifo_pop(&ended));
        atomic_fetch_sub(&workspace->copies, 1);
        op->ended(op);
    }
    return count;
}
