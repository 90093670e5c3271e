/*
 * The BTL, which translates between ob1 or osc/rdma and the runtime. It has one module. Open MPI
 * sets it up and takes it down from one thread; between the two, any thread may call the module.
 */
#ifndef MCA_BTL_GPUIPC_H
#define MCA_BTL_GPUIPC_H

#include "compat/btl.h"
#include "compat/single_copy.h"
#include "runtime.h"

/* A process on this node, ourselves included. */
typedef struct mca_btl_base_endpoint_t {
    opal_proc_t *proc;
    gpuipc_peer_t *peer;
    bool is_self;
    /* Added among many: Open MPI knows the endpoint by the time it registers its error callback. */
    bool added_eagerly;
    /* ob1 has been told that it may ask us to get device buffers. */
    _Atomic bool announced;

    _Atomic bool single_copy_tried;
    _Atomic(gpuipc_single_copy_t *) single_copy;
    /* A copy to or from the peer's memory has failed, as it does where ptrace is forbidden. */
    _Atomic bool single_copy_failed;
    struct mca_btl_base_endpoint_t *next;
} mca_btl_gpuipc_endpoint_t;

typedef struct {
    mca_btl_base_module_t super;
    /* The component was selected, and is a user of the runtime. */
    bool started;
    /* Of the endpoint in each peer. */
    size_t in_peers;
    size_t device_eager_limit;
    mca_btl_base_module_error_cb_fn_t error_callback;

    /* Guards the list of endpoints, and the flags. */
    gpuipc_lock_t lock;
    mca_btl_gpuipc_endpoint_t *endpoints;
    /* Open MPI has named a process that we do not reach. */
    bool knows_strangers;
    /* Puts, gets and atomic operations in windows that are under way. */
    _Atomic uint32_t accesses;
} mca_btl_gpuipc_module_t;

__attribute__((visibility("default"))) extern mca_btl_base_component_t mca_btl_gpuipc_component;
extern mca_btl_gpuipc_module_t mca_btl_gpuipc;

/* btl_gpuipc_module.c. Sets the error on failure. */
bool mca_btl_gpuipc_module_start(void);

/* btl_gpuipc_endpoint.c */
static inline _Atomic(mca_btl_gpuipc_endpoint_t *) *mca_btl_gpuipc_endpoint_of(gpuipc_peer_t *peer)
{
    return gpuipc_peer_room(peer, mca_btl_gpuipc.in_peers);
}

int mca_btl_gpuipc_add_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs,
                             mca_btl_gpuipc_endpoint_t **endpoints, opal_bitmap_t *reachable);
int mca_btl_gpuipc_del_procs(mca_btl_base_module_t *btl, size_t count, opal_proc_t **procs,
                             mca_btl_gpuipc_endpoint_t **endpoints);
int mca_btl_gpuipc_register_error(mca_btl_base_module_t *btl,
                                  mca_btl_base_module_error_cb_fn_t callback);
void mca_btl_gpuipc_endpoint_remove(mca_btl_gpuipc_endpoint_t *endpoint);
void mca_btl_gpuipc_endpoint_announce(mca_btl_gpuipc_endpoint_t *endpoint);
/* Between host memory here and there. False if the peer's cannot be reached. */
bool mca_btl_gpuipc_endpoint_copy(mca_btl_gpuipc_endpoint_t *endpoint, void *local, uint64_t remote,
                                  size_t size, bool writes);

/* btl_gpuipc_send.c */
mca_btl_base_descriptor_t *mca_btl_gpuipc_alloc(mca_btl_base_module_t *btl,
                                                mca_btl_gpuipc_endpoint_t *endpoint, uint8_t order,
                                                size_t size, uint32_t flags);
int mca_btl_gpuipc_free(mca_btl_base_module_t *btl, mca_btl_base_descriptor_t *descriptor);
mca_btl_base_descriptor_t *mca_btl_gpuipc_prepare_src(mca_btl_base_module_t *btl,
                                                      mca_btl_gpuipc_endpoint_t *endpoint,
                                                      opal_convertor_t *convertor, uint8_t order,
                                                      size_t reserve, size_t *size, uint32_t flags);
int mca_btl_gpuipc_send(mca_btl_base_module_t *btl, mca_btl_gpuipc_endpoint_t *endpoint,
                        mca_btl_base_descriptor_t *descriptor, mca_btl_base_tag_t tag);
int mca_btl_gpuipc_sendi(mca_btl_base_module_t *btl, mca_btl_gpuipc_endpoint_t *endpoint,
                         opal_convertor_t *convertor, void *header, size_t header_size,
                         size_t payload_size, uint8_t order, uint32_t flags, mca_btl_base_tag_t tag,
                         mca_btl_base_descriptor_t **descriptor);
void mca_btl_gpuipc_receive(void *state, const gpuipc_received_t *record);

/* btl_gpuipc_rdma.c */
typedef struct {
    void *local;
    mca_btl_base_registration_handle_t *local_handle;
    mca_btl_base_rdma_completion_fn_t callback;
    void *context;
    void *data;
} mca_btl_gpuipc_completion_t;

void mca_btl_gpuipc_complete(const mca_btl_gpuipc_completion_t *completion,
                             mca_btl_gpuipc_endpoint_t *endpoint, int status);
extern const size_t mca_btl_gpuipc_handle_size;
mca_btl_base_registration_handle_t *mca_btl_gpuipc_register_mem(mca_btl_base_module_t *btl,
                                                                mca_btl_gpuipc_endpoint_t *endpoint,
                                                                void *base, size_t size,
                                                                uint32_t flags);
int mca_btl_gpuipc_deregister_mem(mca_btl_base_module_t *btl,
                                  mca_btl_base_registration_handle_t *handle);
__typeof__(*mca_btl_gpuipc.super.btl_get) mca_btl_gpuipc_get;
__typeof__(*mca_btl_gpuipc.super.btl_put) mca_btl_gpuipc_put;

/* btl_gpuipc_window.c */
int mca_btl_gpuipc_window_access(mca_btl_gpuipc_endpoint_t *endpoint, uint64_t remote,
                                 const gpuipc_offer_t *offer, size_t size, bool writes,
                                 const mca_btl_gpuipc_completion_t *completion);
__typeof__(*mca_btl_gpuipc.super.btl_atomic_fop) mca_btl_gpuipc_fetch_and_op;
__typeof__(*mca_btl_gpuipc.super.btl_atomic_cswap) mca_btl_gpuipc_compare_and_swap;
/* Under the module's lock, once ob1 sends through us. Tells osc/rdma which windows we can serve. */
void mca_btl_gpuipc_windows_review(void);

#endif
