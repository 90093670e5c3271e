#include "remote/path.h"

/* Processors may forward PCIe traffic between devices more slowly than they serve their memory. */
bool gpuipc_path_avoids_link(const gpuipc_settings_t *settings, const gpuipc_facts_t *facts)
{
    return (facts->link == GPUIPC_LINK_HOST_BRIDGE && facts->size > settings->host_bridge_limit) ||
           (facts->link == GPUIPC_LINK_ACROSS_SOCKETS &&
            facts->size > settings->across_sockets_limit);
}

/* A copy between devices waits for the process's turn; the copy engine, to and from the host, does
 * not. One turn serves a whole batch of messages, so only a lone one gains, and not if its
 * scatter needs a turn anyway. */
bool gpuipc_path_bounces(const gpuipc_settings_t *settings, const gpuipc_facts_t *facts)
{
    return (facts->takes_turns && facts->alone && !facts->is_scattered &&
            facts->size <= settings->bounce_limit) ||
           gpuipc_path_avoids_link(settings, facts);
}

gpuipc_path_t gpuipc_choose_path(const gpuipc_settings_t *settings, const gpuipc_facts_t *facts)
{
    bool from_device = facts->source != GPUIPC_SOURCE_HOST;
    if (!from_device && !facts->to_device) {
        return GPUIPC_PATH_HOST;
    }
    if (facts->to_self) {
        return GPUIPC_PATH_DIRECT;
    }
    if (!from_device || !settings->use_ipc || facts->source == GPUIPC_SOURCE_NO_IPC ||
        facts->no_peer_access ||
        (!facts->one_sided && (!facts->to_device || gpuipc_path_bounces(settings, facts)))) {
        return GPUIPC_PATH_HOST_STAGED;
    }
    if (facts->source == GPUIPC_SOURCE_EXPORTED && !settings->rings_only && !facts->unmappable) {
        return GPUIPC_PATH_DIRECT;
    }
    return facts->no_ring ? GPUIPC_PATH_HOST_STAGED : GPUIPC_PATH_STAGED;
}

bool gpuipc_path_is_written(const gpuipc_settings_t *settings, const gpuipc_facts_t *facts)
{
    bool over_pcie = facts->link == GPUIPC_LINK_PCIE_SWITCH ||
                     facts->link == GPUIPC_LINK_HOST_BRIDGE ||
                     facts->link == GPUIPC_LINK_ACROSS_SOCKETS;
    return !facts->to_self && (settings->direct_copy == GPUIPC_DIRECT_WRITE ||
                               (settings->direct_copy == GPUIPC_DIRECT_AUTO && over_pcie));
}

const char *gpuipc_path_name(gpuipc_path_t path)
{
    static const char *const names[] = {[GPUIPC_PATH_HOST] = "host",
                                        [GPUIPC_PATH_DIRECT] = "direct",
                                        [GPUIPC_PATH_STAGED] = "staged",
                                        [GPUIPC_PATH_HOST_STAGED] = "host-staged"};
    return names[path];
}
