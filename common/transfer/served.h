/*
 * Accesses to a window that its owner helps with. A get is that of a message which nobody has
 * posted. A put asks the target to get the data from the origin, and to say when it has.
 */
#ifndef GPUIPC_TRANSFER_SERVED_H
#define GPUIPC_TRANSFER_SERVED_H

#include "transfer/access.h"

void gpuipc_served_start(gpuipc_engine_t *engine, gpuipc_access_t *access, bool from_host);

/* These take the body of a GPUIPC_TAG_PUT and of a GPUIPC_TAG_PUT_DONE record. */
void gpuipc_served_put(gpuipc_engine_t *engine, gpuipc_peer_t *origin, const void *body,
                       size_t size);
void gpuipc_served_put_done(const void *body);

/* Has the target export the allocation, and then starts the access again. */
void gpuipc_served_ask_for_region(gpuipc_engine_t *engine, gpuipc_access_t *access);
/* These take the body of a GPUIPC_TAG_EXPOSE and of a GPUIPC_TAG_EXPOSED record. */
void gpuipc_served_expose(gpuipc_engine_t *engine, gpuipc_peer_t *origin, const void *body);
void gpuipc_served_exposed(gpuipc_engine_t *engine, const void *body);

/* Not under the lock. Sends a record now, or keeps it until the inbox has room. */
void gpuipc_served_post(gpuipc_engine_t *engine, gpuipc_peer_t *peer, uint16_t tag,
                        const void *body, size_t size);
/* Under the lock. Tries again with the records that found an inbox full. */
void gpuipc_served_resend(gpuipc_engine_t *engine);
void gpuipc_served_abandon(gpuipc_engine_t *engine);

#endif
