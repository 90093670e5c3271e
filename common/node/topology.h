/*
 * How the GPUs of this node are joined, as hwloc sees it. Its owner guards the object.
 * All zeroes is a valid start: nothing is loaded before the first question.
 *
 * hwloc is whichever copy the process has loaded. Without one, or with one older than 2.1, every
 * link is unknown.
 */
#ifndef GPUIPC_NODE_TOPOLOGY_H
#define GPUIPC_NODE_TOPOLOGY_H

#include "device/device.h"

struct hwloc_topology;

/* What the engine's caller already knows of the machine. Each may be NULL, and may return NULL. */
typedef struct {
    /* Stays the caller's, and outlives the engine. */
    struct hwloc_topology *(*loaded)(void);
    /* hwloc's XML, from malloc. */
    char *(*xml)(void);
} gpuipc_topology_source_t;

/* In the order in which they are asked. The first that has both devices answers. */
typedef enum {
    GPUIPC_TOPOLOGY_LOADED,
    GPUIPC_TOPOLOGY_XML,
    GPUIPC_TOPOLOGY_DISCOVERED,
    GPUIPC_TOPOLOGY_ORIGINS,
} gpuipc_topology_origin_t;

typedef struct {
    gpuipc_topology_source_t source;
    bool tried[GPUIPC_TOPOLOGY_ORIGINS];
    struct hwloc_topology *machines[GPUIPC_TOPOLOGY_ORIGINS];
} gpuipc_topology_t;

typedef struct {
    gpuipc_link_kind_t kind;
    /* hwloc has NVLink or XGMI figures for both devices. If not, `kind` tells of PCIe alone. */
    bool covers_fabric;
    /* GPUIPC_TOPOLOGY_ORIGINS if none has both devices. */
    gpuipc_topology_origin_t origin;
} gpuipc_topology_answer_t;

/* Calls no GPU driver. */
gpuipc_topology_answer_t gpuipc_topology_link(gpuipc_topology_t *topology, const gpuipc_pci_t *a,
                                              const gpuipc_pci_t *b);
void gpuipc_topology_destroy(gpuipc_topology_t *topology);

#endif
