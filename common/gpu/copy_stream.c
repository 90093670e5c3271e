#include "gpu/copy_stream.h"

#include "util/hash.h"
#include "util/size.h"

#define MARK_AFTER_BYTES (256 * GPUIPC_KIB)
/* With this much to do, the GPU had better start while we gather more. */
#define LAUNCH_AT_BYTES (16 * GPUIPC_MIB)
#define BYTES_PER_THREAD_BLOCK (32 * GPUIPC_KIB)
enum {
    MARK_AFTER_OPS = 16,
    MOST_THREAD_BLOCKS = 1024
};

static gpuipc_op_t *op_of(gpuipc_fifo_item_t *item)
{
    return GPUIPC_CONTAINER(item, gpuipc_op_t, item);
}

void gpuipc_copy_stream_create(const gpuipc_env_t *env, gpuipc_copy_stream_t *stream,
                               gpuipc_loaded_kernels_t *kernels)
{
    *stream = (gpuipc_copy_stream_t){.kernels = kernels};
    gpuipc_must(env, env->device->stream_create(&stream->handle), "create a stream");
}

void gpuipc_copy_stream_destroy(const gpuipc_env_t *env, gpuipc_copy_stream_t *stream)
{
    if (gpuipc_copy_stream_is_busy(stream)) {
        (void) env->device->stream_wait(stream->handle);
    }
    while (stream->spare_count > 0) {
        env->device->event_destroy(stream->spare[--stream->spare_count]);
    }
    env->device->stream_destroy(stream->handle);
}

static void recycle(const gpuipc_env_t *env, gpuipc_copy_stream_t *stream, void *event)
{
    if (stream->spare_count < GPUIPC_SPARE_EVENTS) {
        stream->spare[stream->spare_count++] = event;
    } else {
        env->device->event_destroy(event);
    }
}

/* A copy that gets no marker is only seen to end later. */
static void mark_last(const gpuipc_env_t *env, gpuipc_copy_stream_t *stream)
{
    void *event = stream->spare_count > 0 ? stream->spare[--stream->spare_count] : NULL;
    if (event == NULL && env->device->event_create(&event) != GPUIPC_OK) {
        return;
    }
    if (env->device->event_record(event, stream->handle) != GPUIPC_OK) {
        env->device->event_destroy(event);
        return;
    }
    op_of(stream->ops.last)->marker = event;
    stream->unmarked_bytes = 0;
    stream->unmarked_ops = 0;
}

static void mark_if_due(const gpuipc_env_t *env, gpuipc_copy_stream_t *stream)
{
    if (stream->unmarked_bytes >= MARK_AFTER_BYTES || stream->unmarked_ops >= MARK_AFTER_OPS) {
        mark_last(env, stream);
    }
}

static void add_started(gpuipc_copy_stream_t *stream, gpuipc_op_t *op, uint64_t size)
{
    op->marker = NULL;
    gpuipc_fifo_push(&stream->ops, &op->item);
    stream->unmarked_bytes += size;
    stream->unmarked_ops++;
}

static bool launch_kernel(const gpuipc_env_t *env, gpuipc_copy_stream_t *stream)
{
    gpuipc_batch_t *batch = &stream->batch;
    if (batch->count < 2) {
        return false;
    }
    uint64_t longest = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        longest = gpuipc_max(longest, batch->entries[i].size);
    }
    batch->width = (uint32_t) gpuipc_min(gpuipc_round_up(longest, BYTES_PER_THREAD_BLOCK) /
                                             BYTES_PER_THREAD_BLOCK,
                                         MOST_THREAD_BLOCKS / batch->count);
    bool launched = gpuipc_kernels_launch(env, stream->kernels, GPUIPC_KERNEL_COPY_MANY,
                                          gpuipc_batch_grid(batch), batch, stream->handle);
    gpuipc_count(env->counters, GPUIPC_COUNT_BATCHED_COPIES, launched ? batch->count : 0);
    return launched;
}

static void start_held(const gpuipc_env_t *env, gpuipc_copy_stream_t *stream)
{
    if (stream->batch.count == 0) {
        return;
    }
    mark_if_due(env, stream);
    bool launched = launch_kernel(env, stream);
    for (uint32_t i = 0; i < stream->batch.count; i++) {
        const gpuipc_batch_entry_t *entry = &stream->batch.entries[i];
        if (!launched) {
            gpuipc_must(env,
                        env->device->copy((void *) (uintptr_t) entry->to,
                                          (void *) (uintptr_t) entry->from, entry->size,
                                          stream->handle),
                        "copy device memory");
        }
        add_started(stream, op_of(gpuipc_fifo_pop(&stream->held)), entry->size);
    }
    stream->batch.count = 0;
    stream->held_bytes = 0;
}

static bool should_hold(const gpuipc_env_t *env, const gpuipc_copy_stream_t *stream,
                        const gpuipc_copy_t *copy)
{
    return copy->for_kernel && gpuipc_copy_stream_is_busy(stream) &&
           copy->size <= env->settings.batch_limit && !env->settings.rings_only &&
           atomic_load(&stream->kernels->state) != GPUIPC_KERNELS_UNUSABLE;
}

gpuipc_status_t gpuipc_copy_stream_submit(const gpuipc_env_t *env, gpuipc_copy_stream_t *stream,
                                          gpuipc_op_t *op, const gpuipc_copy_t *copy)
{
    if (should_hold(env, stream, copy)) {
        stream->batch.entries[stream->batch.count++] = (gpuipc_batch_entry_t){
            .to = (uintptr_t) copy->to, .from = (uintptr_t) copy->from, .size = copy->size};
        gpuipc_fifo_push(&stream->held, &op->item);
        stream->held_bytes += copy->size;
        if (stream->batch.count == GPUIPC_BATCH_MAX ||
            (stream->held_bytes >= LAUNCH_AT_BYTES && gpuipc_copy_stream_wants_kernels(stream) &&
             atomic_load(&stream->kernels->state) == GPUIPC_KERNELS_USABLE)) {
            start_held(env, stream);
        }
        return GPUIPC_OK;
    }
    mark_if_due(env, stream);
    gpuipc_status_t status =
        copy->avoid_turn ? env->device->copy_in(copy->to, copy->from, copy->size, stream->handle)
                         : env->device->copy(copy->to, copy->from, copy->size, stream->handle);
    if (status == GPUIPC_OK) {
        add_started(stream, op, copy->size);
    }
    return status;
}

gpuipc_fifo_t gpuipc_copy_stream_poll(const gpuipc_env_t *env, gpuipc_copy_stream_t *stream)
{
    gpuipc_fifo_t ended = {0};
    start_held(env, stream);
    while (gpuipc_copy_stream_is_busy(stream)) {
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
        if (last->marker != NULL) {
            recycle(env, stream, last->marker);
        } else {
            stream->unmarked_bytes = 0;
            stream->unmarked_ops = 0;
        }
        gpuipc_fifo_item_t *item = NULL;
        while (item != &last->item) {
            item = gpuipc_fifo_pop(&stream->ops);
            gpuipc_fifo_push(&ended, item);
        }
    }
    return ended;
}
