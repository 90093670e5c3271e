/* The link between two devices: what joins them, as the driver and the topology tell. */
#ifndef GPUIPC_REMOTE_LINK_H
#define GPUIPC_REMOTE_LINK_H

#include "device/env.h"
#include "node/topology.h"

/*
 * The link to choose paths by. A route through a processor counts as unknown unless the driver or
 * hwloc rules NVLink and XGMI out: most builds of hwloc see neither.
 */
gpuipc_link_kind_t gpuipc_find_link(const gpuipc_env_t *env, gpuipc_topology_t *topology,
                                    const gpuipc_device_info_t *local,
                                    const gpuipc_device_info_t *remote);

#endif
