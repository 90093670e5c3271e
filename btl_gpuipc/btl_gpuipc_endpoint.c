/* Which processes we serve. */
#include "btl_gpuipc.h"

#include "wraps/device_copies.h"

static mca_btl_gpuipc_endpoint_t *add(opal_proc_t *proc, bool eagerly)
{
    mca_btl_gpuipc_module_t *module = &mca_btl_gpuipc;
    gpuipc_peer_t *peer = gpuipc_runtime_peer(&mca_btl_gpuipc_component.btl_version, proc);
    gpuipc_lock(&module->lock);
    if (peer == NULL) {
        module->knows_strangers = true;
        module->super.btl_flags &= ~(uint32_t) MCA_BTL_GPUIPC_DEVICE_WINDOWS;
        gpuipc_unlock(&module->lock);
        return NULL;
    }
    mca_btl_gpuipc_endpoint_t *endpoint = atomic_load(mca_btl_gpuipc_endpoint_of(peer));
    if (endpoint == NULL && (endpoint = calloc(1, sizeof(*endpoint))) != NULL) {
        endpoint->proc = proc;
        endpoint->peer = peer;
        endpoint->is_self = proc == opal_proc_local_get();
        endpoint->added_eagerly = eagerly;
        endpoint->next = module->endpoints;
        module->endpoints = endpoint;
        atomic_store(mca_btl_gpuipc_endpoint_of(peer), endpoint);
    }
    gpuipc_unlock(&module->lock);
    return endpoint;
}

int mca_btl_gpuipc_add_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs,
                             mca_btl_gpuipc_endpoint_t **endpoints, opal_bitmap_t *reachable)
{
    (void) btl;
    for (size_t i = 0; i < count; i++) {
        endpoints[i] = add(procs[i], reachable != NULL);
        if (endpoints[i] != NULL && reachable != NULL) {
            (void) opal_bitmap_set_bit(reachable, (int) i);
        }
    }
    return OPAL_SUCCESS;
}

void mca_btl_gpuipc_endpoint_remove(mca_btl_gpuipc_endpoint_t *endpoint)
{
    mca_btl_gpuipc_module_t *module = &mca_btl_gpuipc;
    gpuipc_lock(&module->lock);
    mca_btl_gpuipc_endpoint_t **place = &module->endpoints;
    while (*place != endpoint) {
        place = &(*place)->next;
    }
    *place = endpoint->next;
    atomic_store(mca_btl_gpuipc_endpoint_of(endpoint->peer), NULL);
    if (module->endpoints == NULL) {
        gpuipc_device_copies_restore();
    }
    gpuipc_unlock(&module->lock);
    if (endpoint->single_copy != NULL) {
        gpuipc_single_copy_close(endpoint->single_copy);
    }
    gpuipc_engine_drop_peer(gpuipc_runtime.engine, endpoint->peer);
    free(endpoint);
}

int mca_btl_gpuipc_del_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs,
                             mca_btl_gpuipc_endpoint_t **endpoints)
{
    (void) btl;
    (void) procs;
    for (size_t i = 0; i < count; i++) {
        if (endpoints[i] != NULL) {
            mca_btl_gpuipc_endpoint_remove(endpoints[i]);
        }
    }
    return OPAL_SUCCESS;
}

/* Under the lock. Only here is it certain that ob1 sends through us. */
static void announce(mca_btl_gpuipc_endpoint_t *endpoint)
{
    mca_btl_gpuipc_module_t *module = &mca_btl_gpuipc;
    if (!atomic_load(&endpoint->announced) && module->error_callback != NULL &&
        gpuipc_runtime.env.device != NULL) {
        gpuipc_device_copies_wrap();
        atomic_store(&gpuipc_runtime.env.carries_messages, true);
        module->error_callback(&module->super, MCA_BTL_ERROR_FLAGS_ADD_ACCELERATOR_IPC,
                               endpoint->proc, NULL);
    }
    atomic_store(&endpoint->announced, true);
}

void mca_btl_gpuipc_endpoint_announce(mca_btl_gpuipc_endpoint_t *endpoint)
{
    gpuipc_lock(&mca_btl_gpuipc.lock);
    announce(endpoint);
    mca_btl_gpuipc_windows_review();
    gpuipc_unlock(&mca_btl_gpuipc.lock);
}

/* ob1 calls this each time it has added processes, and has taken back those that others serve. */
int mca_btl_gpuipc_register_error(mca_btl_base_module_t *btl,
                                  mca_btl_base_module_error_cb_fn_t callback)
{
    (void) btl;
    mca_btl_gpuipc_module_t *module = &mca_btl_gpuipc;
    gpuipc_lock(&module->lock);
    module->error_callback = callback;
    for (mca_btl_gpuipc_endpoint_t *endpoint = module->endpoints; endpoint != NULL;
         endpoint = endpoint->next) {
        if (endpoint->added_eagerly) {
            announce(endpoint);
        }
    }
    if (module->endpoints != NULL) {
        mca_btl_gpuipc_windows_review();
    }
    gpuipc_unlock(&module->lock);
    return OPAL_SUCCESS;
}

/* A process is named by its number, which means another one in another PID namespace. */
static void open_copies(mca_btl_gpuipc_endpoint_t *endpoint)
{
    const gpuipc_address_t *address = &endpoint->peer->address;
    gpuipc_single_copy_t *none = NULL;
    gpuipc_single_copy_t *opened =
        address->pid_namespace == gpuipc_runtime.engine->node.address.pid_namespace
            ? gpuipc_single_copy_open(endpoint->proc, (pid_t) address->pid)
            : NULL;
    if (opened != NULL && !atomic_compare_exchange_strong(&endpoint->single_copy, &none, opened)) {
        gpuipc_single_copy_close(opened);
    }
    atomic_store(&endpoint->single_copy_tried, true);
}

bool mca_btl_gpuipc_endpoint_copy(mca_btl_gpuipc_endpoint_t *endpoint, void *local, uint64_t remote,
                                  size_t size, bool writes)
{
    if (!atomic_load(&endpoint->single_copy_tried)) {
        open_copies(endpoint);
    }
    if (endpoint->single_copy == NULL || atomic_load(&endpoint->single_copy_failed)) {
        return false;
    }
    bool copied = gpuipc_single_copy(endpoint->single_copy, local, remote, size, writes);
    if (!copied) {
        atomic_store(&endpoint->single_copy_failed, true);
    }
    return copied;
}
