/* What the launcher and Open MPI's run-time layer know of the job and of the machine. */
#ifndef GPUIPC_COMPAT_LAUNCHER_H
#define GPUIPC_COMPAT_LAUNCHER_H

#include "opal_config.h"

#include "opal/mca/mca.h"
#include "opal/util/proc.h"

#include "node/topology.h"

/* Publishing returns Open MPI's status. What a lookup finds comes from malloc. */
int gpuipc_launcher_publish(const mca_base_component_t *key, void *data, size_t size,
                            bool to_every_node);
void *gpuipc_launcher_look_up(const mca_base_component_t *key, opal_proc_t *proc, size_t *size);
void gpuipc_launcher_abort(void);
uint32_t gpuipc_launcher_job_size(void);

/*
 * The topology that Open MPI has, or that its launcher has published. opal_hwloc_base_get_topology
 * is not called: it is not safe on any thread, and its last resort is a discovery with hwloc's GPU
 * components, which wakes every GPU.
 */
extern const gpuipc_topology_source_t gpuipc_launcher_topology;

#endif
