/* Staging, on the receiver's side: owns the rings and drains them. Any thread may call it. */
#ifndef GPUIPC_MESSAGE_PULL_H
#define GPUIPC_MESSAGE_PULL_H

#include "message/staging.h"

typedef struct gpuipc_pulls gpuipc_pulls_t;

/* The caller owns it. It sets the first two and the request's `unposted`, and zeroes the rest. */
typedef struct {
    gpuipc_pulls_t *pulls;
    /* Says what to move. Its workspace is NULL for the host, and its `ended` is called. */
    gpuipc_remote_copy_t *copy;
    gpuipc_pull_request_t request;
    _Atomic uint64_t drained;
    /* Some of it came through the host ring. */
    _Atomic bool through_host;
} gpuipc_pull_t;

gpuipc_pulls_t *gpuipc_pulls_add(gpuipc_staging_t *staging);

/* Each sees that there is such a ring for the pull, or sets the error. */
bool gpuipc_pull_prepare_device_ring(gpuipc_pull_t *pull);
bool gpuipc_pull_prepare_host_ring(const gpuipc_pull_t *pull);

void gpuipc_pull_start(gpuipc_pull_t *pull);

#endif
