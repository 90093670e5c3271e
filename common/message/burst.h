/*
 * Small device messages that are sent many in a row. Each must be copied to the host before its
 * record can leave, and starting that copy takes a quarter as long as waiting for it. So from the
 * fifth send with no progress in between, the copy is only started, and the record leaves when a
 * poll sees its end. If the program has left MPI by then, a thread sends it.
 *
 * Later records to that peer wait behind it, and leave with it. The engine owns the object, and any
 * thread may call it.
 */
#ifndef GPUIPC_MESSAGE_BURST_H
#define GPUIPC_MESSAGE_BURST_H

#include "engine/engine.h"
#include "gpu/stream_watch.h"

typedef struct gpuipc_bursts gpuipc_bursts_t;

gpuipc_bursts_t *gpuipc_bursts_add(gpuipc_engine_t *engine, gpuipc_stream_watch_t *watch);

/* Counts one such send. True if it is part of a burst. */
bool gpuipc_burst_takes(gpuipc_bursts_t *bursts, const gpuipc_peer_t *peer, size_t size);

/*
 * Copies `size` bytes from the device to `to`, which is part of the record, and then sends that.
 * Progress calls its `sent`. After false, for a source on the host, nothing has happened.
 */
bool gpuipc_burst_send(gpuipc_bursts_t *bursts, gpuipc_peer_t *peer, gpuipc_outgoing_t *record,
                       void *to, void *from, size_t size);

#endif
