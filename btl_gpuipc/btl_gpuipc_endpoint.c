/* Which processes we serve. */
#include "btl_gpuipc.h"

#include <stdlib.h>

bool mca_btl_gpuipc_publish_address(void)
{
    gpuipc_address_t *address = &mca_btl_gpuipc.engine->node.address;
    int status = mca_btl_gpuipc_series_publish(address, sizeof(*address));
    if (status != OPAL_SUCCESS) {
        gpuipc_error_set("PMIx did not take this rank's address (error %d)", status);
    }
    return status == OPAL_SUCCESS;
}

/* NULL if the process does not run gpuipc, or runs one that we cannot talk to. */
static gpuipc_peer_t *find_peer(opal_proc_t *proc, bool is_self)
{
    gpuipc_engine_t *engine = mca_btl_gpuipc.engine;
    gpuipc_peer_t *peer = NULL;
    if (is_self) {
        peer = gpuipc_engine_add_peer(engine, &engine->node.address, sizeof(engine->node.address));
    } else {
        size_t size = 0;
        void *address = mca_btl_gpuipc_series_look_up(proc, &size);
        if (address == NULL) {
            return NULL;
        }
        peer = gpuipc_engine_add_peer(engine, address, size);
        free(address);
    }
    if (peer == NULL) {
        gpuipc_log(&mca_btl_gpuipc.env.report, GPUIPC_LOG_ALWAYS, "cannot serve rank %u: %s",
                   proc->proc_name.vpid, gpuipc_error());
    }
    return peer;
}

static mca_btl_gpuipc_endpoint_t *add(opal_proc_t *proc, bool eagerly)
{
    mca_btl_gpuipc_module_t *module = &mca_btl_gpuipc;
    bool is_self = proc == opal_proc_local_get();
    gpuipc_peer_t *peer =
        is_self || OPAL_PROC_ON_LOCAL_NODE(proc->proc_flags) ? find_peer(proc, is_self) : NULL;
    pthread_mutex_lock(&module->lock);
    if (peer == NULL) {
        module->knows_strangers = true;
        module->super.btl_flags &= ~(uint32_t) MCA_BTL_GPUIPC_DEVICE_WINDOWS;
        pthread_mutex_unlock(&module->lock);
        return NULL;
    }
    mca_btl_gpuipc_endpoint_t *endpoint = atomic_load(&peer->endpoint);
    if (endpoint == NULL && (endpoint = calloc(1, sizeof(*endpoint))) != NULL) {
        endpoint->proc = proc;
        endpoint->peer = peer;
        endpoint->is_self = is_self;
        endpoint->added_eagerly = eagerly;
        endpoint->next = module->endpoints;
        module->endpoints = endpoint;
        atomic_store(&peer->endpoint, endpoint);
    }
    pthread_mutex_unlock(&module->lock);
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
    pthread_mutex_lock(&module->lock);
    mca_btl_gpuipc_endpoint_t **place = &module->endpoints;
    while (*place != endpoint) {
        place = &(*place)->next;
    }
    *place = endpoint->next;
    atomic_store(&endpoint->peer->endpoint, NULL);
    atomic_fetch_sub(&module->backlogs, atomic_load(&endpoint->has_backlog));
    if (module->endpoints == NULL) {
        mca_btl_gpuipc_series_restore();
    }
    pthread_mutex_unlock(&module->lock);
    mca_btl_gpuipc_send_last(endpoint);
    if (endpoint->single_copy != NULL) {
        mca_btl_gpuipc_series_close_copies(endpoint->single_copy);
    }
    gpuipc_engine_drop_peer(module->engine, endpoint->peer);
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
        module->env.device != NULL) {
        mca_btl_gpuipc_series_wrap();
        module->error_callback(&module->super, MCA_BTL_ERROR_FLAGS_ADD_ACCELERATOR_IPC,
                               endpoint->proc, NULL);
    }
    atomic_store(&endpoint->announced, true);
}

void mca_btl_gpuipc_endpoint_announce(mca_btl_gpuipc_endpoint_t *endpoint)
{
    pthread_mutex_lock(&mca_btl_gpuipc.lock);
    announce(endpoint);
    mca_btl_gpuipc_windows_review();
    pthread_mutex_unlock(&mca_btl_gpuipc.lock);
}

/* ob1 calls this each time it has added processes, and has taken back those that others serve. */
int mca_btl_gpuipc_register_error(mca_btl_base_module_t *btl,
                                  mca_btl_base_module_error_cb_fn_t callback)
{
    (void) btl;
    mca_btl_gpuipc_module_t *module = &mca_btl_gpuipc;
    pthread_mutex_lock(&module->lock);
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
    pthread_mutex_unlock(&module->lock);
    return OPAL_SUCCESS;
}

/* A process is named by its number, which means another one in another PID namespace. */
static void open_copies(mca_btl_gpuipc_endpoint_t *endpoint)
{
    const gpuipc_address_t *address = &endpoint->peer->address;
    pthread_mutex_lock(&mca_btl_gpuipc.lock);
    if (!atomic_load(&endpoint->single_copy_tried) &&
        address->pid_namespace == mca_btl_gpuipc.engine->node.address.pid_namespace) {
        endpoint->single_copy =
            mca_btl_gpuipc_series_open_copies(endpoint->proc, (pid_t) address->pid);
    }
    atomic_store(&endpoint->single_copy_tried, true);
    pthread_mutex_unlock(&mca_btl_gpuipc.lock);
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
    bool copied = mca_btl_gpuipc_series_copy(endpoint->single_copy, local, remote, size, writes);
    if (!copied) {
        atomic_store(&endpoint->single_copy_failed, true);
    }
    return copied;
}
