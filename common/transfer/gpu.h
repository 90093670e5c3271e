/*
 * One device that the program has used, and what we made for it. All of that lies in one of the
 * program's contexts, the home, and goes with it; the next buffer then brings a new home.
 *
 * The engine owns the gpus, and its lock guards the lanes and the ring. `lock` guards the blocking
 * stream, the bounce buffer and the pieces. Changing the home takes both, in that order.
 */
#ifndef GPUIPC_TRANSFER_GPU_H
#define GPUIPC_TRANSFER_GPU_H

#include "device/context.h"
#include "transfer/inlet.h"
#include "transfer/lane.h"

#include <pthread.h>

typedef enum {
    GPUIPC_LANE_DIRECT,
    /* Out of our rings. */
    GPUIPC_LANE_DRAIN,
    /* Into our peers' rings. */
    GPUIPC_LANE_FILL,
    /* To and from our peers' windows. */
    GPUIPC_LANE_WINDOW,
    GPUIPC_LANE_COUNT,
} gpuipc_lane_kind_t;

typedef struct {
    gpuipc_inlet_t inlet;
    gpuipc_buffer_t buffer;
    /* Of its table in the segment; negative until it has one. */
    int32_t index;
    /* No attempt to make a ring comes before this time. */
    uint64_t retry_at;
    bool unexportable;
} gpuipc_device_ring_t;

/* A mark is a device's UUID, cut short to fit every record that its user sends. Never 0. */
enum {
    GPUIPC_MARKS = 4096
};

typedef struct gpuipc_gpu {
    int ordinal;
    gpuipc_device_info_t info;
    uint16_t mark;

    pthread_mutex_t lock;
    /* Its probe is the bounce buffer: GPUIPC_COPY_IN_ROOM bytes of pinned memory. */
    gpuipc_context_t home;
    void *blocking_stream;
    /* For blocks.c: the kernel, and its table in pinned memory. */
    gpuipc_module_t pieces_kernel;
    gpuipc_piece_t *pieces;

    gpuipc_lane_t lanes[GPUIPC_LANE_COUNT];
    gpuipc_module_t kernel;
    gpuipc_device_ring_t ring;
    /* Receives and accesses that rely on the home. */
    uint32_t users;
    struct gpuipc_gpu *next;
} gpuipc_gpu_t;

/* Makes nothing on the device. */
gpuipc_gpu_t *gpuipc_gpu_create(const gpuipc_env_t *env, int ordinal);
void gpuipc_gpu_destroy(const gpuipc_env_t *env, gpuipc_gpu_t *gpu);

/* Under the engine's lock. Forgets the home, which is gone, and takes the context of `buffer`. */
void gpuipc_gpu_move_home(const gpuipc_env_t *env, gpuipc_gpu_t *gpu,
                          const gpuipc_buffer_t *buffer);

/* These two enter the home, and end the job if it is gone. */
gpuipc_status_t gpuipc_gpu_submit(const gpuipc_env_t *env, gpuipc_gpu_t *gpu,
                                  gpuipc_lane_kind_t lane, gpuipc_op_t *op,
                                  const gpuipc_copy_t *copy);
gpuipc_fifo_t gpuipc_gpu_poll(const gpuipc_env_t *env, gpuipc_gpu_t *gpu, gpuipc_lane_kind_t lane);

/* Makes the ring as large as the settings and the card allow. Sets the error on failure. */
bool gpuipc_gpu_make_ring(const gpuipc_env_t *env, gpuipc_gpu_t *gpu);
void gpuipc_gpu_free_ring(const gpuipc_env_t *env, gpuipc_gpu_t *gpu);

/* Whether the gpu's kernel may copy between `buffer` and memory mapped from the device `other`. */
bool gpuipc_gpu_kernel_reaches(const gpuipc_env_t *env, const gpuipc_gpu_t *gpu,
                               const gpuipc_buffer_t *buffer, const gpuipc_device_info_t *other);

/* Whether a process on `other` must wait for its turn on this gpu. */
bool gpuipc_gpu_alternates_with(const gpuipc_gpu_t *gpu, const gpuipc_device_info_t *other);

#endif
