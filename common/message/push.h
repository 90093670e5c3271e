/*
 * Staging, on the sender's side: fills the ring that a receiver's PULL names.
 *
 * A chunk's slots are claimed when its copy starts, and published when that has ended. Progress
 * does not wait in between. If the program has left MPI by then, a thread publishes them, so that a
 * sender that is away holds nothing that a third rank needs.
 */
#ifndef GPUIPC_MESSAGE_PUSH_H
#define GPUIPC_MESSAGE_PUSH_H

#include "message/staging.h"

/* Registers the tag of PULL. */
void gpuipc_pushes_add(gpuipc_staging_t *staging);

#endif
