#include "remote/route.h"

#include "util/thread.h"

/* In each peer. */
typedef _Atomic(gpuipc_route_t *) list_t;

void gpuipc_routes_init(gpuipc_routes_t *routes, const gpuipc_env_t *env, gpuipc_node_t *node)
{
    *routes = (gpuipc_routes_t){.env = env,
                                .node = node,
                                .in_peers = gpuipc_node_reserve_in_peers(node, sizeof(list_t)),
                                .topology_lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_SETUP)};
}

void gpuipc_routes_destroy(gpuipc_routes_t *routes)
{
    for (gpuipc_peer_t *peer = gpuipc_node_walk(routes->node, NULL); peer != NULL;
         peer = gpuipc_node_walk(routes->node, peer)) {
        list_t *list = gpuipc_peer_room(peer, routes->in_peers);
        for (gpuipc_route_t *route = NULL; (route = atomic_load(list)) != NULL; free(route)) {
            atomic_store(list, route->next);
        }
    }
    gpuipc_topology_destroy(&routes->topology);
}

/* Two threads may each add the route. Later calls all find the same one. */
gpuipc_route_t *gpuipc_route_to(gpuipc_routes_t *routes, gpuipc_peer_t *peer,
                                const gpuipc_workspace_t *local, const gpuipc_device_info_t *remote)
{
    list_t *list = gpuipc_peer_room(peer, routes->in_peers);
    for (gpuipc_route_t *route = atomic_load(list); route != NULL; route = route->next) {
        if (route->ordinal == local->ordinal &&
            memcmp(&route->remote, &remote->uuid, sizeof(route->remote)) == 0) {
            return route;
        }
    }
    gpuipc_route_t *route = gpuipc_must_allocate(routes->env, sizeof(*route));
    *route = (gpuipc_route_t){
        .ordinal = local->ordinal, .remote = remote->uuid, .link = GPUIPC_LINK_SAME_DEVICE};
    while (!atomic_compare_exchange_weak(list, &route->next, route)) {
    }
    return route;
}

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

gpuipc_link_kind_t gpuipc_route_link(gpuipc_routes_t *routes, gpuipc_route_t *route,
                                     const gpuipc_device_info_t *local,
                                     const gpuipc_device_info_t *remote)
{
    if (atomic_load(&route->link) == GPUIPC_LINK_SAME_DEVICE &&
        !gpuipc_is_same_device(local, remote)) {
        gpuipc_lock(&routes->topology_lock);
        atomic_store(&route->link, gpuipc_find_link(routes->env, &routes->topology, local, remote));
        gpuipc_unlock(&routes->topology_lock);
    }
    return atomic_load(&route->link);
}

bool gpuipc_route_is_refused(const gpuipc_route_t *route)
{
    uint64_t until = atomic_load(&route->refused_until);
    return until != 0 && !atomic_load(&route->has_worked) && gpuipc_now() < until;
}
