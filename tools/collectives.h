/* Who serves collectives on device buffers, as the Open MPI that was examined would choose. */
#ifndef GPUIPC_TOOLS_COLLECTIVES_H
#define GPUIPC_TOOLS_COLLECTIVES_H

#include "gpus.h"

typedef enum {
    COLLECTIVES_SERVED,
    /* The plugin does not load, finds no GPU or stops the job. A finding of its own says so. */
    COLLECTIVES_NO_PLUGIN,
    COLLECTIVES_LINK_MISSING,
    COLLECTIVES_COPY,
    COLLECTIVES_TURNED_OFF,
    COLLECTIVES_DECLINED,
    COLLECTIVES_OUTRANKED,
} collectives_state_t;

typedef struct {
    collectives_state_t state;
    /* Where outranked: the component of the highest priority. */
    char rival[GPUIPC_TEXT_MAX / 4];
    uint64_t rival_priority;
    uint64_t priority;
} collectives_t;

collectives_t collectives_examine(const openmpi_t *mpi, const gpus_t *gpus);

/* A few words on why gpuipc does not serve them; NULL if it does. */
const char *collectives_obstacle(const collectives_t *collectives);

/*
 * The path of a large reduction of plain allocations between two ranks: "device" or "host-staged".
 * NULL if gpuipc does not serve it, or if it is not known.
 */
const char *collectives_path(const openmpi_t *mpi, const gpus_t *gpus, int from, int to);

#endif
