/*
 * A message with gaps, gathered into a temporary before it is sent or scattered from one after it
 * has arrived. One that is read directly is scattered as it is read. The caller owns the object,
 * and one thread at a time uses it.
 */
#ifndef GPUIPC_LAYOUT_PACKED_MESSAGE_H
#define GPUIPC_LAYOUT_PACKED_MESSAGE_H

#include "layout/table.h"

/* The caller sets the first six. */
typedef struct {
    gpuipc_temporaries_t *temporaries;
    uint64_t address;
    gpuipc_layout_t layout;
    uint64_t size;
    /* How much longer the temporary is. */
    uint64_t spare;
    bool scatters;

    gpuipc_workspace_t *workspace;
    gpuipc_temporary_t temporary;
    gpuipc_prior_work_t prior_work;
    gpuipc_scatter_t scatter;
    gpuipc_op_t op;
    _Atomic enum {
        GPUIPC_PACKED_WAITING,
        GPUIPC_PACKED_COPYING,
        GPUIPC_PACKED_COPIED,
    } state;
} gpuipc_packed_message_t;

/* Takes the temporary. False if the message cannot be packed, or is better off in fragments. */
bool gpuipc_packed_message_begin(gpuipc_packed_message_t *message, bool on_host);

/*
 * Starts the copy of the first `bytes` bytes when it can, and is true once a poll of the stream has
 * seen its end. It waits only to load the kernels, and without `may_load` puts that off.
 */
bool gpuipc_packed_message_copy(gpuipc_packed_message_t *message, uint64_t bytes, bool may_load);

bool gpuipc_packed_message_is_copying(const gpuipc_packed_message_t *message);

/* Not while it is being copied. */
void gpuipc_packed_message_end(gpuipc_packed_message_t *message);

#endif
