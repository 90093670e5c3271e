/*
 * Another process's device buffer, mapped here by the driver's IPC, with a stream for its copies.
 * It belongs to the thread that opened it. A driver error ends the process, as in gpu.h.
 */
#ifndef GPUIPC_BENCH_PEER_BUFFER_H
#define GPUIPC_BENCH_PEER_BUFFER_H

#include "gpu.h"

typedef struct peer_buffer peer_buffer_t;

typedef struct {
    char bytes[64];
} peer_handle_t;

/* Of a whole allocation of GPU_DEVICE memory, which must outlive every mapping. */
peer_handle_t peer_buffer_export(gpu_buffer_t buffer);
/* NULL if the driver does not map it here. */
peer_buffer_t *peer_buffer_try_open(const peer_handle_t *handle);
/* Each starts one asynchronous copy. A read is from the start of the peer's buffer. */
void peer_buffer_start_read(const peer_buffer_t *peer, gpu_buffer_t destination);
void peer_buffer_start_write(const peer_buffer_t *peer, size_t offset, gpu_buffer_t source);
bool peer_buffer_is_idle(const peer_buffer_t *peer);
void peer_buffer_wait(const peer_buffer_t *peer);
void peer_buffer_close(peer_buffer_t *peer);

#endif
