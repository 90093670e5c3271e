/*
 * Pins a host ring. A pin ends with its context, even under another context's copies. So each
 * device pins the ring for itself, and all but the first through a mapping of their own.
 */
#ifndef GPUIPC_GPU_PIN_H
#define GPUIPC_GPU_PIN_H

#include "gpu/workspace.h"
#include "node/segment.h"

/* Those of one ring. Zeroes make an empty list. */
typedef _Atomic(struct gpuipc_pin *) gpuipc_pins_t;

/* Returns where the workspace finds the ring. `lock` is taken for a new pin. */
char *gpuipc_pin_host_ring(const gpuipc_workspace_t *workspace, gpuipc_pins_t *pins,
                           gpuipc_lock_t *lock, gpuipc_segment_t *segment);
void gpuipc_unpin_host_ring(const gpuipc_env_t *env, gpuipc_pins_t *pins);

#endif
