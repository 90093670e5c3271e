#include "remote/link.h"

#include "device/buffer.h"
#include "util/lock.h"

gpuipc_link_kind_t gpuipc_find_link(const gpuipc_env_t *env, gpuipc_topology_t *topology,
                                    const gpuipc_device_info_t *local,
                                    const gpuipc_device_info_t *remote)
{
    static const char *const origins[] = {[GPUIPC_TOPOLOGY_LOADED] = "the MPI library's topology",
                                          [GPUIPC_TOPOLOGY_XML] = "the launcher's topology",
                                          [GPUIPC_TOPOLOGY_DISCOVERED] = "a topology of our own",
                                          [GPUIPC_TOPOLOGY_ORIGINS] = "no topology has both"};
    if (gpuipc_is_same_device(local, remote)) {
        return GPUIPC_LINK_SAME_DEVICE;
    }
    gpuipc_expect_slow_call("discovery");
    gpuipc_fabric_t fabric = env->device->fabric != NULL
                                 ? env->device->fabric(&local->uuid, &remote->uuid)
                                 : GPUIPC_FABRIC_UNKNOWN;
    gpuipc_link_kind_t kind = fabric == GPUIPC_FABRIC_XGMI ? GPUIPC_LINK_XGMI : GPUIPC_LINK_NVLINK;
    const char *basis = "the driver";
    if (fabric == GPUIPC_FABRIC_UNKNOWN || fabric == GPUIPC_FABRIC_NONE) {
        gpuipc_topology_answer_t answer = gpuipc_topology_link(topology, &local->pci, &remote->pci);
        kind = answer.kind;
        basis = origins[answer.origin];
        if ((kind == GPUIPC_LINK_HOST_BRIDGE || kind == GPUIPC_LINK_ACROSS_SOCKETS) &&
            fabric == GPUIPC_FABRIC_UNKNOWN && !answer.covers_fabric) {
            kind = GPUIPC_LINK_UNKNOWN;
            basis = "NVLink or XGMI cannot be ruled out";
        }
    }
    char near[GPUIPC_PCI_TEXT_SIZE];
    char far[GPUIPC_PCI_TEXT_SIZE];
    gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "link between GPUs %s and %s: %s (%s)",
               gpuipc_pci_format(&local->pci, near), gpuipc_pci_format(&remote->pci, far),
               gpuipc_link_kind_name(kind), basis);
    return kind;
}
