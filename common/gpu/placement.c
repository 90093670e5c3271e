#include "gpu/placement.h"

#include "node/numa.h"

gpuipc_status_t gpuipc_allocate_pinned_near(const gpuipc_env_t *env,
                                            const gpuipc_device_info_t *device, size_t size,
                                            void **address)
{
    int node = gpuipc_numa_node_of(&device->pci);
    bool preferred = gpuipc_numa_prefer(node);
    gpuipc_status_t status = env->device->allocate_pinned(size, address);
    if (preferred) {
        gpuipc_numa_reset();
        gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "pinned memory prefers NUMA node %d", node);
    }
    return status;
}

void gpuipc_place_host_ring(const gpuipc_env_t *env, gpuipc_segment_t *segment,
                            const gpuipc_device_info_t *device)
{
    int node = gpuipc_numa_node_of(&device->pci);
    if (gpuipc_numa_place(gpuipc_segment_host_slots(segment),
                          segment->size - segment->host_ring_offset, node)) {
        gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "the host ring prefers NUMA node %d", node);
    }
}
