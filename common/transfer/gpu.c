#include "transfer/gpu.h"

#include "transfer/locality.h"
#include "util/size.h"
#include "util/thread.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SMALLEST_RING (2 * GPUIPC_MIB)
#define RING_RETRY_INTERVAL (1000 * GPUIPC_MILLISECOND)

gpuipc_gpu_t *gpuipc_gpu_create(const gpuipc_env_t *env, int ordinal)
{
    gpuipc_gpu_t *gpu = calloc(1, sizeof(*gpu));
    if (gpu == NULL) {
        gpuipc_fatal(&env->report, "out of memory");
    }
    gpu->ordinal = ordinal;
    gpu->ring.index = -1;
    gpuipc_must(env, env->device->describe(ordinal, &gpu->info), "identify a GPU");
    uint32_t sum = 0;
    for (size_t i = 0; i < sizeof(gpu->info.uuid.bytes); i++) {
        sum = sum * 31 + gpu->info.uuid.bytes[i];
    }
    gpu->mark = (uint16_t) (sum % (GPUIPC_MARKS - 1) + 1);
    pthread_mutex_init(&gpu->lock, NULL);
    return gpu;
}

static void forget_ring(const gpuipc_env_t *env, gpuipc_device_ring_t *ring)
{
    if (ring->inlet.slots != NULL) {
        gpuipc_count(env->counters, GPUIPC_COUNT_RING_BYTES,
                     -(ring->inlet.slot_size * GPUIPC_RING_SLOTS));
        ring->inlet.slots = NULL;
    }
}

void gpuipc_gpu_destroy(const gpuipc_env_t *env, gpuipc_gpu_t *gpu)
{
    const gpuipc_device_t *device = env->device;
    gpuipc_scope_t scope;
    if (gpuipc_context_is_alive(device, &gpu->home) &&
        device->enter(gpu->home.handle, &scope) == GPUIPC_OK) {
        for (int lane = 0; lane < GPUIPC_LANE_COUNT; lane++) {
            gpuipc_lane_destroy(env, &gpu->lanes[lane]);
        }
        device->stream_destroy(gpu->blocking_stream);
        if (gpu->kernel.kernels.module != NULL) {
            device->kernels_unload(&gpu->kernel.kernels);
        }
        if (gpu->pieces_kernel.kernels.module != NULL) {
            device->kernels_unload(&gpu->pieces_kernel.kernels);
        }
        if (gpu->pieces != NULL) {
            device->deallocate_pinned(gpu->pieces);
        }
        if (gpu->ring.inlet.slots != NULL) {
            device->deallocate(gpu->ring.inlet.slots);
        }
        device->deallocate_pinned(gpu->home.probe);
        (void) device->leave(&scope);
    }
    forget_ring(env, &gpu->ring);
    pthread_mutex_destroy(&gpu->lock);
    free(gpu);
}

static _Noreturn void home_is_gone(const gpuipc_env_t *env, const gpuipc_gpu_t *gpu)
{
    gpuipc_fatal(&env->report,
                 "a context on device %d was destroyed or reset while a message was under way on "
                 "that device; complete the requests first",
                 gpu->ordinal);
}

void gpuipc_gpu_move_home(const gpuipc_env_t *env, gpuipc_gpu_t *gpu, const gpuipc_buffer_t *buffer)
{
    const gpuipc_device_t *device = env->device;
    if (gpu->users > 0) {
        home_is_gone(env, gpu);
    }
    pthread_mutex_lock(&gpu->lock);
    forget_ring(env, &gpu->ring);
    gpu->ring.retry_at = 0;
    gpu->ring.unexportable = false;
    gpu->kernel = (gpuipc_module_t){0};
    gpu->pieces_kernel = (gpuipc_module_t){0};
    gpu->pieces = NULL;

    gpuipc_context_t *home = &gpu->home;
    gpuipc_scope_t scope;
    gpuipc_must(env, device->find_context(buffer, &home->handle), "find a buffer's context");
    gpuipc_enter(env, home->handle, &scope);
    gpuipc_must(env,
                gpuipc_allocate_pinned_near(env, &gpu->info, GPUIPC_COPY_IN_ROOM, &home->probe),
                "allocate pinned memory");
    gpuipc_must(env, device->identify(home->probe, &home->id), "identify pinned memory");
    gpuipc_must(env, device->stream_create(&gpu->blocking_stream), "create a stream");
    for (int lane = 0; lane < GPUIPC_LANE_COUNT; lane++) {
        gpuipc_lane_create(env, &gpu->lanes[lane], &gpu->kernel);
    }
    gpuipc_leave(env, &scope);
    pthread_mutex_unlock(&gpu->lock);
    gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "working in context %p on device %d%s",
               home->handle, gpu->ordinal, gpu->info.takes_turns ? "" : ", without taking turns");
}

static void enter_home(const gpuipc_env_t *env, const gpuipc_gpu_t *gpu, gpuipc_scope_t *scope)
{
    if (!gpuipc_context_is_alive(env->device, &gpu->home)) {
        home_is_gone(env, gpu);
    }
    gpuipc_enter(env, gpu->home.handle, scope);
}

gpuipc_status_t gpuipc_gpu_submit(const gpuipc_env_t *env, gpuipc_gpu_t *gpu,
                                  gpuipc_lane_kind_t lane, gpuipc_op_t *op,
                                  const gpuipc_copy_t *copy)
{
    gpuipc_scope_t scope;
    enter_home(env, gpu, &scope);
    gpuipc_status_t status = gpuipc_lane_submit(env, &gpu->lanes[lane], op, copy);
    gpuipc_leave(env, &scope);
    return status;
}

gpuipc_fifo_t gpuipc_gpu_poll(const gpuipc_env_t *env, gpuipc_gpu_t *gpu, gpuipc_lane_kind_t lane)
{
    gpuipc_fifo_t ended = {0};
    if (gpuipc_lane_is_busy(&gpu->lanes[lane])) {
        gpuipc_scope_t scope;
        enter_home(env, gpu, &scope);
        ended = gpuipc_lane_poll(env, &gpu->lanes[lane]);
        gpuipc_leave(env, &scope);
    }
    return ended;
}

bool gpuipc_gpu_make_ring(const gpuipc_env_t *env, gpuipc_gpu_t *gpu)
{
    gpuipc_device_ring_t *ring = &gpu->ring;
    if (gpuipc_now() < ring->retry_at) {
        gpuipc_error_set("the card had no room for a staging ring");
        return false;
    }
    uint64_t size = env->settings.ring_size;
    void *slots = NULL;
    gpuipc_scope_t scope;
    enter_home(env, gpu, &scope);
    gpuipc_status_t status = GPUIPC_OK;
    while ((status = env->device->allocate(size, &slots)) == GPUIPC_NO_MEMORY &&
           size > SMALLEST_RING) {
        size = gpuipc_round_up(size / 2, SMALLEST_RING);
    }
    gpuipc_leave(env, &scope);
    if (status != GPUIPC_OK) {
        gpuipc_error_set("there is no staging ring on device %d (%s)", gpu->ordinal,
                         gpuipc_error());
        ring->retry_at = gpuipc_now() + RING_RETRY_INTERVAL;
        return false;
    }
    gpuipc_query(env, slots, &ring->buffer);
    ring->inlet.slots = slots;
    ring->inlet.slot_size = size / GPUIPC_RING_SLOTS;
    gpuipc_count(env->counters, GPUIPC_COUNT_RING_BYTES, size);
    gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "made a ring of %" PRIu64 " MiB on device %d",
               size / GPUIPC_MIB, gpu->ordinal);
    return true;
}

void gpuipc_gpu_free_ring(const gpuipc_env_t *env, gpuipc_gpu_t *gpu)
{
    gpuipc_scope_t scope;
    enter_home(env, gpu, &scope);
    env->device->deallocate(gpu->ring.inlet.slots);
    gpuipc_leave(env, &scope);
    forget_ring(env, &gpu->ring);
}

static bool is_same_device(const gpuipc_gpu_t *gpu, const gpuipc_device_info_t *other)
{
    return memcmp(&gpu->info.uuid, &other->uuid, sizeof(other->uuid)) == 0;
}

/*
 * Within a device a plain copy is a kernel too. Between two it runs on a copy engine, however full
 * the card is. A kernel would also move managed pages, and cannot see into another context.
 */
bool gpuipc_gpu_kernel_reaches(const gpuipc_env_t *env, const gpuipc_gpu_t *gpu,
                               const gpuipc_buffer_t *buffer, const gpuipc_device_info_t *other)
{
    return (env->settings.batch_between_devices || is_same_device(gpu, other)) &&
           (buffer->kind == GPUIPC_MEMORY_POOL || buffer->kind == GPUIPC_MEMORY_VIRTUAL ||
            (buffer->kind == GPUIPC_MEMORY_PLAIN && buffer->context == gpu->home.handle));
}

bool gpuipc_gpu_alternates_with(const gpuipc_gpu_t *gpu, const gpuipc_device_info_t *other)
{
    return (gpu->info.takes_turns || other->takes_turns) && is_same_device(gpu, other);
}
