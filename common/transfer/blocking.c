#include "transfer/blocking.h"

#include "transfer/fence.h"
#include "util/size.h"

#include <stdlib.h>
#include <string.h>

#define MOVE_PIECE (4 * GPUIPC_MIB)

enum {
    DEFERRED_ALIGNMENT = 64,
    TINY = 64,
    UNWRITTEN = 0xa7,
    /* A query takes as long as the whole copy may, so it comes only when the bytes are overdue. */
    LOOKS_PER_QUERY = 16384
};

gpuipc_gpu_t *gpuipc_blocking_lock(gpuipc_engine_t *engine, const gpuipc_buffer_t *buffer)
{
    gpuipc_gpu_t *gpu = gpuipc_engine_gpu(engine, buffer);
    pthread_mutex_lock(&gpu->lock);
    if (!gpuipc_context_is_alive(engine->env->device, &gpu->home)) {
        pthread_mutex_unlock(&gpu->lock);
        pthread_mutex_lock(&engine->lock);
        gpuipc_engine_house(engine, gpu, buffer);
        pthread_mutex_unlock(&engine->lock);
        pthread_mutex_lock(&gpu->lock);
    }
    return gpu;
}

static void wait_for_stream(const gpuipc_env_t *env, const gpuipc_gpu_t *gpu)
{
    gpuipc_must(env, env->device->stream_wait(gpu->blocking_stream), "finish a copy on the GPU");
}

void gpuipc_blocking_finish(gpuipc_engine_t *engine)
{
    const gpuipc_gpu_t *gpu = engine->deferred_on;
    if (gpu != NULL) {
        gpuipc_scope_t scope;
        gpuipc_enter(engine->env, gpu->home.handle, &scope);
        wait_for_stream(engine->env, gpu);
        gpuipc_leave(engine->env, &scope);
        engine->deferred_on = NULL;
        engine->deferred_bytes = 0;
    }
}

static void start_copy(const gpuipc_env_t *env, const gpuipc_gpu_t *gpu, void *to, const void *from,
                       size_t size)
{
    gpuipc_must(env, env->device->copy(to, from, size, gpu->blocking_stream), "copy device memory");
}

static void bounce_in(gpuipc_engine_t *engine, gpuipc_gpu_t *gpu, void *to, const void *from,
                      size_t size)
{
    const gpuipc_env_t *env = engine->env;
    if (engine->deferred_on != gpu || engine->deferred_bytes + size > GPUIPC_BLOCKING_ROOM) {
        gpuipc_blocking_finish(engine);
    }
    char *bounce = (char *) gpu->home.probe + engine->deferred_bytes;
    memcpy(bounce, from, size);
    if (gpuipc_engine_shares(engine, gpu)) {
        gpuipc_must(env, env->device->copy_in(to, bounce, size, gpu->blocking_stream),
                    "copy device memory");
    } else {
        start_copy(env, gpu, to, bounce, size);
    }
    if (engine->may_defer) {
        engine->deferred_on = gpu;
        engine->deferred_bytes += gpuipc_round_up(size, DEFERRED_ALIGNMENT);
    } else {
        wait_for_stream(env, gpu);
    }
}

static bool all_written(const unsigned char *bytes, size_t size)
{
    for (size_t look = 0, written = 0; look < LOOKS_PER_QUERY; look++) {
        if (__atomic_load_n(&bytes[written], __ATOMIC_ACQUIRE) != UNWRITTEN && ++written == size) {
            return true;
        }
    }
    return false;
}

/*
 * The bytes are here some microseconds before the stream says so. Once each differs from what we
 * put there, the copy has read and written all that it will. If one never does, the stream tells.
 */
static void copy_tiny_out(const gpuipc_env_t *env, const gpuipc_gpu_t *gpu, const void *from,
                          size_t size)
{
    memset(gpu->home.probe, UNWRITTEN, size);
    start_copy(env, gpu, gpu->home.probe, from, size);
    gpuipc_status_t status = GPUIPC_PENDING;
    while (status == GPUIPC_PENDING) {
        status = all_written(gpu->home.probe, size)
                     ? GPUIPC_OK
                     : env->device->stream_query(gpu->blocking_stream);
    }
    gpuipc_must(env, status, "finish a copy on the GPU");
}

static void bounce_out(const gpuipc_env_t *env, const gpuipc_gpu_t *gpu, void *to, const void *from,
                       size_t size)
{
    if (size <= TINY) {
        copy_tiny_out(env, gpu, from, size);
    } else {
        start_copy(env, gpu, gpu->home.probe, from, size);
        wait_for_stream(env, gpu);
    }
    memcpy(to, gpu->home.probe, size);
}

static void copy_disjoint(gpuipc_engine_t *engine, void *to, const void *from, size_t size)
{
    const gpuipc_env_t *env = engine->env;
    gpuipc_buffer_t target;
    gpuipc_buffer_t source;
    gpuipc_query(env, to, &target);
    gpuipc_query(env, from, &source);
    bool to_host = target.kind == GPUIPC_MEMORY_HOST;
    bool from_host = source.kind == GPUIPC_MEMORY_HOST;
    if (size == 0 || (to_host && from_host)) {
        memcpy(to, from, size);
        return;
    }
    bool bounces = size <= GPUIPC_COPY_IN_ROOM && (to_host || from_host);
    if (!bounces || to_host) {
        gpuipc_blocking_finish(engine);
    }
    gpuipc_fence_wait(env, gpuipc_delivering ? atomic_load(&engine->receive_posts) : NULL, &target);
    gpuipc_fence_wait(env, NULL, &source);

    gpuipc_gpu_t *gpu = gpuipc_blocking_lock(engine, to_host ? &source : &target);
    gpuipc_scope_t scope;
    gpuipc_enter(env, gpu->home.handle, &scope);
    if (!bounces) {
        start_copy(env, gpu, to, from, size);
        wait_for_stream(env, gpu);
    } else if (to_host) {
        bounce_out(env, gpu, to, from, size);
    } else {
        bounce_in(engine, gpu, to, from, size);
    }
    gpuipc_leave(env, &scope);
    /* The processor can read managed memory, so a receiver may look at it without our help. */
    if (target.kind == GPUIPC_MEMORY_MANAGED) {
        gpuipc_blocking_finish(engine);
    }
    pthread_mutex_unlock(&gpu->lock);
}

void gpuipc_blocking_copy(gpuipc_engine_t *engine, void *to, const void *from, size_t size)
{
    bool upwards = (uintptr_t) to > (uintptr_t) from;
    size_t distance =
        upwards ? (uintptr_t) to - (uintptr_t) from : (uintptr_t) from - (uintptr_t) to;
    if (distance >= size) {
        copy_disjoint(engine, to, from, size);
        return;
    }
    void *between = malloc(gpuipc_min(size, MOVE_PIECE));
    if (between == NULL) {
        gpuipc_fatal(&engine->env->report, "out of memory");
    }
    for (size_t moved = 0; moved < size;) {
        size_t piece = gpuipc_min(size - moved, MOVE_PIECE);
        size_t offset = upwards ? size - moved - piece : moved;
        copy_disjoint(engine, between, (const char *) from + offset, piece);
        copy_disjoint(engine, (char *) to + offset, between, piece);
        moved += piece;
    }
    free(between);
}
