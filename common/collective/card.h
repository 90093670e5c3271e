/*
 * What collectives keep on one device: a stream, and scratch memory for buffers that cannot be
 * mapped. Both are made when first needed, and end with the workspace. Any thread may call it.
 */
#ifndef GPUIPC_COLLECTIVE_CARD_H
#define GPUIPC_COLLECTIVE_CARD_H

#include "collective/call.h"
#include "engine/engine.h"
#include "message/ring.h"

typedef struct {
    /* Taken to make the stream or the scratch. */
    gpuipc_lock_t lock;
    _Atomic(gpuipc_workspace_t *) workspace;
    void *stream;
    /* See gpuipc_descriptor_t; and when the latest collective here ended. */
    _Atomic uint64_t card_time;
    _Atomic uint64_t ended_at;

    _Atomic bool has_scratch;
    uint64_t retry_at;
    gpuipc_buffer_t scratch;
    /* Who holds which part of it. */
    gpuipc_ring_t *parts;
} gpuipc_card_t;

typedef struct {
    gpuipc_span_t span;
    /* NULL if none is held. */
    const gpuipc_chunk_t *chunk;
} gpuipc_scratch_t;

/* Makes the stream in that workspace, unless it is there. Sets the error on failure. */
bool gpuipc_card_open(gpuipc_card_t *card, gpuipc_workspace_t *workspace);
/* Frees what has not gone with its context. */
void gpuipc_card_close(gpuipc_card_t *card);

/*
 * Takes up to `wanted` bytes of a scratch of `size`. It never waits for a part, since two ranks
 * might each hold what the other's collective needs. Sets the error on failure.
 */
bool gpuipc_scratch_take(gpuipc_card_t *card, uint64_t size, uint64_t wanted,
                         gpuipc_scratch_t *scratch);
void gpuipc_scratch_return(gpuipc_card_t *card, gpuipc_scratch_t *scratch);

/*
 * Whether our kernels can be launched. Loading them would wait for the program's, which may be
 * waiting for this very call, so it is put off while the default stream is busy.
 */
bool gpuipc_card_has_kernels(gpuipc_card_t *card);

/* Inside the context, once there are kernels. A failure ends the job. */
void gpuipc_card_launch(gpuipc_card_t *card, gpuipc_kernel_t kernel, gpuipc_grid_t grid,
                        void *argument);
void gpuipc_card_reduce(gpuipc_card_t *card, gpuipc_action_t action, gpuipc_reduction_t *operands);

#endif
