/*
 * Direct messages that the sender copies, since PCIe carries several writes at once better than
 * several reads. The receiver exports its buffer and sends WRITE. A word in the receiver's segment
 * settles who copies: either the sender takes the request, or the receiver withdraws it after a
 * short wait and reads. So a sender that is outside MPI holds nothing up. Any thread may call.
 */
#ifndef GPUIPC_MESSAGE_WRITE_H
#define GPUIPC_MESSAGE_WRITE_H

#include "engine/engine.h"
#include "gpu/stream_watch.h"

typedef struct gpuipc_writes gpuipc_writes_t;

/* The receiver's side of one request. */
typedef struct {
    gpuipc_peer_t *peer;
    _Atomic uint64_t *word;
    uint64_t ticket;
    uint64_t deadline;
} gpuipc_write_t;

typedef enum {
    GPUIPC_WRITE_PENDING,
    /* These two end the request. */
    GPUIPC_WRITE_ARRIVED,
    GPUIPC_WRITE_LEFT_TO_READ,
} gpuipc_write_outcome_t;

/* The sender's copies go on the watched stream, so that they end while it is outside MPI. */
gpuipc_writes_t *gpuipc_writes_add(gpuipc_engine_t *engine, gpuipc_stream_watch_t *watch);

/* Asks the peer to do in its process what the read `copy` would. False if it is not asked. */
bool gpuipc_write_ask(gpuipc_writes_t *writes, const gpuipc_remote_copy_t *copy,
                      gpuipc_write_t *write);
/* Never waits. */
gpuipc_write_outcome_t gpuipc_write_look(gpuipc_writes_t *writes, const gpuipc_write_t *write);

#endif
