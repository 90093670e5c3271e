/*
 * Accesses to a window that its owner helps with. A get is that of a message which nobody has
 * posted. For a put the origin sends PUT, with the data or an offer of it; the target gets the
 * data, and answers PUT_DONE. Any thread may call it.
 */
#ifndef GPUIPC_WINDOW_SERVED_H
#define GPUIPC_WINDOW_SERVED_H

#include "message/get.h"

typedef struct gpuipc_served gpuipc_served_t;

gpuipc_served_t *gpuipc_served_add(gpuipc_engine_t *engine, gpuipc_messages_t *messages);

/* The get's copy describes the access, in either direction, and its `done` is called. */
void gpuipc_served_start(gpuipc_served_t *served, gpuipc_get_t *access);

/* Unlike a message, an access has no other way to go. */
void gpuipc_access_must_arrive(const gpuipc_env_t *env, const gpuipc_get_t *access, bool arrived);

#endif
