/*
 * The host memory that a GPU copies to and from, which is pinned and lies near that GPU.
 *
 * A pin ends with its context, even under another context's copies. So each device pins a host ring
 * for itself, and all but the first through a mapping of their own.
 */
#ifndef GPUIPC_GPU_PINNED_H
#define GPUIPC_GPU_PINNED_H

#include "gpu/workspace.h"
#include "node/segment.h"

/* Inside a context. */
gpuipc_status_t gpuipc_allocate_pinned_near(const gpuipc_env_t *env,
                                            const gpuipc_device_info_t *device, size_t size,
                                            void **address);

/* Best before the ring's pages are committed. */
void gpuipc_place_host_ring(const gpuipc_env_t *env, gpuipc_segment_t *segment,
                            const gpuipc_device_info_t *device);

/* Those of one ring. Zeroes make an empty list. */
typedef _Atomic(struct gpuipc_pin *) gpuipc_pins_t;

/* Returns where the workspace finds the ring. `lock` is taken for a new pin. */
char *gpuipc_pin_host_ring(const gpuipc_workspace_t *workspace, gpuipc_pins_t *pins,
                           gpuipc_lock_t *lock, gpuipc_segment_t *segment);
void gpuipc_unpin_host_ring(const gpuipc_env_t *env, gpuipc_pins_t *pins);

#endif
