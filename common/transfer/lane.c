#include "transfer/lane.h"

#include "util/hash.h"
#include "util/size.h"

#define MARK_AFTER_BYTES (256 * GPUIPC_KIB)
/* With this much to do, the GPU had better start while we gather more. */
#define LAUNCH_AT_BYTES (16 * GPUIPC_MIB)
#define BYTES_PER_BLOCK (32 * GPUIPC_KIB)
enum {
    MARK_AFTER_OPS = 16,
    MOST_BLOCKS = 1024,
    /* Fewer copies at a time do not repay loading the kernel. */
    LOAD_KERNEL_AT = 8
};

static gpuipc_op_t *op_of(gpuipc_fifo_item_t *item)
{
    return GPUIPC_CONTAINER(item, gpuipc_op_t, item);
}

void gpuipc_lane_create(const gpuipc_env_t *env, gpuipc_lane_t *lane, gpuipc_module_t *kernel)
{
    *lane = (gpuipc_lane_t){.kernel = kernel};
    gpuipc_must(env, env->device->stream_create(&lane->stream), "create a stream");
}

void gpuipc_lane_destroy(const gpuipc_env_t *env, gpuipc_lane_t *lane)
{
    if (gpuipc_lane_is_busy(lane)) {
        (void) env->device->stream_wait(lane->stream);
    }
    while (lane->spare_count > 0) {
        env->device->event_destroy(lane->spare[--lane->spare_count]);
    }
    env->device->stream_destroy(lane->stream);
}

static void recycle(const gpuipc_env_t *env, gpuipc_lane_t *lane, void *event)
{
    if (lane->spare_count < GPUIPC_LANE_SPARE_EVENTS) {
        lane->spare[lane->spare_count++] = event;
    } else {
        env->device->event_destroy(event);
    }
}

/* A copy that gets no marker is only seen to end later. */
static void mark_last(const gpuipc_env_t *env, gpuipc_lane_t *lane)
{
    void *event = lane->spare_count > 0 ? lane->spare[--lane->spare_count] : NULL;
    if (event == NULL && env->device->event_create(&event) != GPUIPC_OK) {
        return;
    }
    if (env->device->event_record(event, lane->stream) != GPUIPC_OK) {
        env->device->event_destroy(event);
        return;
    }
    op_of(lane->ops.last)->marker = event;
    lane->unmarked_bytes = 0;
    lane->unmarked_ops = 0;
}

static void mark_if_due(const gpuipc_env_t *env, gpuipc_lane_t *lane)
{
    if (lane->unmarked_bytes >= MARK_AFTER_BYTES || lane->unmarked_ops >= MARK_AFTER_OPS) {
        mark_last(env, lane);
    }
}

static void add_started(gpuipc_lane_t *lane, gpuipc_op_t *op, uint64_t size)
{
    op->marker = NULL;
    gpuipc_fifo_push(&lane->ops, &op->item);
    lane->unmarked_bytes += size;
    lane->unmarked_ops++;
}

static bool launch_kernel(const gpuipc_env_t *env, gpuipc_lane_t *lane)
{
    gpuipc_module_t *kernel = lane->kernel;
    gpuipc_batch_t *batch = &lane->batch;
    if (batch->count < (kernel->tried ? 2 : LOAD_KERNEL_AT) || (kernel->tried && !kernel->usable)) {
        return false;
    }
    uint64_t longest = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        longest = gpuipc_max(longest, batch->entries[i].size);
    }
    batch->width = (uint32_t) gpuipc_min(
        gpuipc_round_up(longest, BYTES_PER_BLOCK) / BYTES_PER_BLOCK, MOST_BLOCKS / batch->count);
    kernel->usable =
        (kernel->tried || env->device->kernels_load(&kernel->kernels) == GPUIPC_OK) &&
        env->device->launch(&kernel->kernels, GPUIPC_KERNEL_COPY_MANY, gpuipc_batch_grid(batch),
                            batch, lane->stream) == GPUIPC_OK;
    kernel->tried = true;
    if (kernel->usable) {
        gpuipc_count(env->counters, GPUIPC_COUNT_BATCHED_COPIES, batch->count);
    } else {
        gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "copies go one by one: %s", gpuipc_error());
    }
    return kernel->usable;
}

static void start_held(const gpuipc_env_t *env, gpuipc_lane_t *lane)
{
    if (lane->batch.count == 0) {
        return;
    }
    mark_if_due(env, lane);
    bool launched = launch_kernel(env, lane);
    for (uint32_t i = 0; i < lane->batch.count; i++) {
        const gpuipc_batch_entry_t *entry = &lane->batch.entries[i];
        if (!launched) {
            gpuipc_must(env,
                        env->device->copy((void *) (uintptr_t) entry->to,
                                          (void *) (uintptr_t) entry->from, entry->size,
                                          lane->stream),
                        "copy device memory");
        }
        add_started(lane, op_of(gpuipc_fifo_pop(&lane->held)), entry->size);
    }
    lane->batch.count = 0;
    lane->held_bytes = 0;
}

static bool should_hold(const gpuipc_env_t *env, const gpuipc_lane_t *lane,
                        const gpuipc_copy_t *copy)
{
    return copy->for_kernel && gpuipc_lane_is_busy(lane) &&
           copy->size <= env->settings.batch_limit && !env->settings.rings_only &&
           (lane->kernel->usable || !lane->kernel->tried);
}

gpuipc_status_t gpuipc_lane_submit(const gpuipc_env_t *env, gpuipc_lane_t *lane, gpuipc_op_t *op,
                                   const gpuipc_copy_t *copy)
{
    if (should_hold(env, lane, copy)) {
        lane->batch.entries[lane->batch.count++] = (gpuipc_batch_entry_t){
            .to = (uintptr_t) copy->to, .from = (uintptr_t) copy->from, .size = copy->size};
        gpuipc_fifo_push(&lane->held, &op->item);
        lane->held_bytes += copy->size;
        if (lane->batch.count == GPUIPC_BATCH_MAX ||
            (lane->held_bytes >= LAUNCH_AT_BYTES && lane->batch.count >= LOAD_KERNEL_AT)) {
            start_held(env, lane);
        }
        return GPUIPC_OK;
    }
    mark_if_due(env, lane);
    gpuipc_status_t status =
        copy->avoid_turn ? env->device->copy_in(copy->to, copy->from, copy->size, lane->stream)
                         : env->device->copy(copy->to, copy->from, copy->size, lane->stream);
    if (status == GPUIPC_OK) {
        add_started(lane, op, copy->size);
    }
    return status;
}

gpuipc_fifo_t gpuipc_lane_poll(const gpuipc_env_t *env, gpuipc_lane_t *lane)
{
    gpuipc_fifo_t ended = {0};
    start_held(env, lane);
    while (gpuipc_lane_is_busy(lane)) {
        gpuipc_op_t *last = op_of(lane->ops.first);
        while (last->marker == NULL && last->item.next != NULL) {
            last = op_of(last->item.next);
        }
        gpuipc_status_t status = last->marker != NULL ? env->device->event_query(last->marker)
                                                      : env->device->stream_query(lane->stream);
        if (status == GPUIPC_PENDING) {
            break;
        }
        gpuipc_must(env, status, "finish a copy on the GPU");
        if (last->marker != NULL) {
            recycle(env, lane, last->marker);
        } else {
            lane->unmarked_bytes = 0;
            lane->unmarked_ops = 0;
        }
        gpuipc_fifo_item_t *item = NULL;
        while (item != &last->item) {
            item = gpuipc_fifo_pop(&lane->ops);
            gpuipc_fifo_push(&ended, item);
        }
    }
    return ended;
}
