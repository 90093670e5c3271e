/* Puts the host memory that a GPU copies to and from near that GPU. */
#ifndef GPUIPC_GPU_PLACEMENT_H
#define GPUIPC_GPU_PLACEMENT_H

#include "device/env.h"
#include "node/segment.h"

/* Inside a context. */
gpuipc_status_t gpuipc_allocate_pinned_near(const gpuipc_env_t *env,
                                            const gpuipc_device_info_t *device, size_t size,
                                            void **address);

/* Best before the ring's pages are committed. */
void gpuipc_place_host_ring(const gpuipc_env_t *env, gpuipc_segment_t *segment,
                            const gpuipc_device_info_t *device);

#endif
