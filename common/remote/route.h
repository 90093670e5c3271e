/*
 * What we have learned about reaching one of a peer's devices from one of ours. The engine owns the
 * routes, which last as long as it does. Any thread may call them.
 */
#ifndef GPUIPC_REMOTE_ROUTE_H
#define GPUIPC_REMOTE_ROUTE_H

#include "gpu/workspace.h"
#include "node/node.h"
#include "node/topology.h"

typedef struct gpuipc_route {
    int ordinal;
    gpuipc_uuid_t remote;
    _Atomic bool has_worked;
    _Atomic uint64_t refused_until;
    /* Says that the two are the same device until the first large message has it looked up. */
    _Atomic gpuipc_link_kind_t link;
    struct gpuipc_route *next;
} gpuipc_route_t;

typedef struct {
    const gpuipc_env_t *env;
    gpuipc_node_t *node;
    size_t in_peers;
    /* Guards the topology, whose source the engine's caller may set before the first transfer. */
    gpuipc_lock_t topology_lock;
    gpuipc_topology_t topology;
} gpuipc_routes_t;

void gpuipc_routes_init(gpuipc_routes_t *routes, const gpuipc_env_t *env, gpuipc_node_t *node);
void gpuipc_routes_destroy(gpuipc_routes_t *routes);

gpuipc_route_t *gpuipc_route_to(gpuipc_routes_t *routes, gpuipc_peer_t *peer,
                                const gpuipc_workspace_t *local,
                                const gpuipc_device_info_t *remote);

/*
 * The link to choose paths by. A route through a processor counts as unknown unless the driver or
 * hwloc rules NVLink and XGMI out: most builds of hwloc see neither.
 */
gpuipc_link_kind_t gpuipc_find_link(const gpuipc_env_t *env, gpuipc_topology_t *topology,
                                    const gpuipc_device_info_t *local,
                                    const gpuipc_device_info_t *remote);
/* The same, looked up once for each route. */
gpuipc_link_kind_t gpuipc_route_link(gpuipc_routes_t *routes, gpuipc_route_t *route,
                                     const gpuipc_device_info_t *local,
                                     const gpuipc_device_info_t *remote);

/* Whether the driver has lately refused to map along it, and has never agreed to. */
bool gpuipc_route_is_refused(const gpuipc_route_t *route);

#endif
