#include "gpu/pinned.h"

#include "node/numa.h"

#include <sys/mman.h>

typedef struct gpuipc_pin {
    int ordinal;
    char *address;
    size_t size;
    bool has_own_mapping;
    /* If the driver refused, copies take longer. */
    bool pinned;
    gpuipc_context_t context;
    /* The id of that context, set last. */
    _Atomic uint64_t tried_in;
    struct gpuipc_pin *next;
} pin_t;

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

static pin_t *find_pin(gpuipc_pins_t *pins, int ordinal)
{
    pin_t *pin = atomic_load(pins);
    while (pin != NULL && pin->ordinal != ordinal) {
        pin = pin->next;
    }
    return pin;
}

static pin_t *add_pin(const gpuipc_env_t *env, gpuipc_pins_t *pins, gpuipc_segment_t *segment,
                      int ordinal)
{
    pin_t *pin = gpuipc_must_allocate(env, sizeof(*pin));
    *pin = (pin_t){.ordinal = ordinal,
                   .address = gpuipc_segment_host_slots(segment),
                   .size = segment->size - segment->host_ring_offset,
                   .next = atomic_load(pins)};
    void *own = pin->next != NULL ? mremap(pin->address, 0, pin->size, MREMAP_MAYMOVE) : MAP_FAILED;
    if (own != MAP_FAILED) {
        pin->address = own;
        pin->has_own_mapping = true;
    }
    atomic_store(pins, pin);
    return pin;
}

char *gpuipc_pin_host_ring(const gpuipc_workspace_t *workspace, gpuipc_pins_t *pins,
                           gpuipc_lock_t *lock, gpuipc_segment_t *segment)
{
    const gpuipc_env_t *env = workspace->env;
    const gpuipc_context_t *context = &workspace->context;
    int ordinal = workspace->ordinal;
    pin_t *pin = find_pin(pins, ordinal);
    if (pin != NULL && atomic_load(&pin->tried_in) == context->id) {
        return pin->address;
    }
    gpuipc_lock(lock);
    if ((pin = find_pin(pins, ordinal)) == NULL) {
        pin = add_pin(env, pins, segment, ordinal);
    }
    if (atomic_load(&pin->tried_in) != context->id) {
        gpuipc_scope_t scope;
        gpuipc_enter(env, context->handle, &scope);
        pin->context = *context;
        pin->pinned = env->device->pin(pin->address, pin->size) == GPUIPC_OK;
        if (!pin->pinned) {
            gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "a host ring stays pageable: %s",
                       gpuipc_error());
        }
        gpuipc_leave(env, &scope);
        atomic_store(&pin->tried_in, context->id);
    }
    gpuipc_unlock(lock);
    return pin->address;
}

void gpuipc_unpin_host_ring(const gpuipc_env_t *env, gpuipc_pins_t *pins)
{
    for (pin_t *pin = NULL; (pin = atomic_load(pins)) != NULL; free(pin)) {
        atomic_store(pins, pin->next);
        gpuipc_scope_t scope;
        if (pin->pinned && gpuipc_context_enter_if_alive(env->device, &pin->context, &scope)) {
            env->device->unpin(pin->address);
            (void) env->device->leave(&scope);
        }
        if (pin->has_own_mapping) {
            munmap(pin->address, pin->size);
        }
    }
}
