/*
 * Orders our copies after the program's blocking copies and memsets, which may return before their
 * data is in place. Most buffers can be made synchronous once and for all. Those of pools and VMM
 * cannot, and wait for the default stream.
 */
#ifndef GPUIPC_GPU_DEFAULT_STREAM_H
#define GPUIPC_GPU_DEFAULT_STREAM_H

#include "gpu/gpu.h"

/* What one transfer has to wait for. Zeroes stand for nothing. */
typedef struct {
    void *event;
    void *context;
} gpuipc_prior_work_t;

/*
 * What the default stream was doing when sends and receives were posted. If it has been idle since
 * the latest, no transfer waits for it, and so none waits for a kernel that was launched after the
 * post. Looking costs as much as a small message, so posts of other memory go unseen while pools
 * and VMM are not in use. The engine owns the object, and any thread may use it.
 */
typedef struct {
    gpuipc_gpus_t *gpus;
    gpuipc_lock_t lock;
    /* A bit for each device on which posts are noted: those where pools or VMM were met. */
    _Atomic uint64_t noted;
    /* For each device, the context whose default stream was busy, or NULL. */
    _Atomic(void *) busy[GPUIPC_MAX_DEVICES];
    /* How many more posts of other memory are looked at. */
    _Atomic int32_t looks_left;
    /* The posts that went unseen, and for each device how many of them its latest look followed. */
    _Atomic uint64_t unseen;
    _Atomic uint64_t covered[GPUIPC_MAX_DEVICES];
} gpuipc_posts_t;

/* For the very buffer that a message is sent from. */
void gpuipc_posts_note(gpuipc_posts_t *posts, const gpuipc_buffer_t *buffer);
/* For the buffer argument of an MPI call, from which a datatype may reach any other allocation. */
void gpuipc_posts_note_argument(gpuipc_posts_t *posts, const gpuipc_buffer_t *buffer);

/* The buffer may be used once the work is done. `posts` is NULL unless its post was noted. */
void gpuipc_prior_work_find(const gpuipc_env_t *env, const gpuipc_posts_t *posts,
                            const gpuipc_buffer_t *buffer, gpuipc_prior_work_t *work);
bool gpuipc_prior_work_is_done(const gpuipc_env_t *env, gpuipc_prior_work_t *work);
/* For a transfer that is given up. */
void gpuipc_prior_work_forget(const gpuipc_env_t *env, gpuipc_prior_work_t *work);

/* Finds it and waits for it. */
void gpuipc_prior_work_wait(const gpuipc_env_t *env, const gpuipc_posts_t *posts,
                            const gpuipc_buffer_t *buffer);

/* Waits for all that is on the default stream now, whatever the kind of the device buffer. */
void gpuipc_default_stream_wait(const gpuipc_env_t *env, const gpuipc_buffer_t *buffer);

#endif
