/*
 * The MCA component, which translates between Open MPI and the engine. It has one module. Open MPI
 * sets it up and takes it down from one thread; between the two, any thread may call the module.
 */
#ifndef MCA_BTL_GPUIPC_H
#define MCA_BTL_GPUIPC_H

#include "series/series.h"

#include "transfer/blocks.h"
#include "transfer/region.h"

/* A process on this node, ourselves included. */
typedef struct mca_btl_base_endpoint_t {
    opal_proc_t *proc;
    gpuipc_peer_t *peer;
    bool is_self;
    /* Added among many: Open MPI knows the endpoint by the time it registers its error callback. */
    bool added_eagerly;
    /* ob1 has been told that it may ask us to get device buffers. */
    _Atomic bool announced;

    /* The module's lock guards the rest. The atomic fields may be read without it. */
    _Atomic bool single_copy_tried;
    mca_btl_gpuipc_single_copy_t *single_copy;
    /* A copy to or from the peer's memory has failed, as it does where ptrace is forbidden. */
    _Atomic bool single_copy_failed;
    /* Fragments that found the peer's inbox full. */
    _Atomic bool has_backlog;
    gpuipc_fifo_t backlog;
    struct mca_btl_base_endpoint_t *next;
} mca_btl_gpuipc_endpoint_t;

typedef struct {
    mca_btl_base_module_t super;
    gpuipc_env_t env;
    gpuipc_counters_t counters;
    /* NULL leaves the choice to Open MPI. */
    const gpuipc_vendor_t *vendor;
    bool wrap_accelerator;
    bool summary;
    size_t device_eager_limit;

    /* NULL unless the component was selected. */
    gpuipc_engine_t *engine;
    mca_btl_base_module_error_cb_fn_t error_callback;

    pthread_mutex_t lock;
    mca_btl_gpuipc_endpoint_t *endpoints;
    /* Endpoints with a backlog. */
    _Atomic uint32_t backlogs;
    /* Open MPI has named a process that we do not reach. */
    bool knows_strangers;
    /* Puts, gets and atomic operations in windows that are under way. */
    _Atomic uint32_t accesses;
} mca_btl_gpuipc_module_t;

__attribute__((visibility("default"))) extern mca_btl_base_component_t mca_btl_gpuipc_component;
extern mca_btl_gpuipc_module_t mca_btl_gpuipc;

/* btl_gpuipc_params.c */
void mca_btl_gpuipc_params_register(void);
/* Fills the settings and the module's limits. Sets the error if a value makes no sense. */
bool mca_btl_gpuipc_params_read(void);
/* Through MPI_T. Once the parameters are read, a write would change nothing. */
void mca_btl_gpuipc_params_allow_writes(bool allowed);

/* btl_gpuipc_pvars.c */
void mca_btl_gpuipc_pvars_register(void);

/* btl_gpuipc_fit.c. Tells the user if not. */
bool mca_btl_gpuipc_fits(void);

/* btl_gpuipc_messages.c */
void mca_btl_gpuipc_report_init(gpuipc_report_t *report);
void mca_btl_gpuipc_print_summary(void);

/* btl_gpuipc_convertor.c. Whether the address is on a device; and a copy that may overlap. */
bool mca_btl_gpuipc_convertor_check(const void *address, gpuipc_buffer_t *buffer);
void mca_btl_gpuipc_convertor_copy(void *to, const void *from, size_t size);
/* The device address that this thread last had checked. */
const void *mca_btl_gpuipc_convertor_last_checked(void);

/* The copies for one fragment, on the stack of the thread that packs or delivers it. */
typedef struct mca_btl_gpuipc_batch {
    gpuipc_blocks_t blocks;
    /* Of a fragment that is delivered. */
    mca_btl_base_tag_t tag;
    const mca_btl_base_segment_t *segments;
    size_t segment_count;

    bool judged;
    bool defers;
    struct mca_btl_gpuipc_batch *outer;
} mca_btl_gpuipc_batch_t;

void mca_btl_gpuipc_batch_begin(mca_btl_gpuipc_batch_t *batch);
void mca_btl_gpuipc_batch_end(mca_btl_gpuipc_batch_t *batch);

/* btl_gpuipc_module.c. Sets the error on failure. */
bool mca_btl_gpuipc_module_start(void);

/* btl_gpuipc_endpoint.c */
bool mca_btl_gpuipc_publish_address(void);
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
/* Returns how many fragments it sent. */
int mca_btl_gpuipc_send_backlogs(void);
/* Waits until the backlog of an endpoint that is being removed has gone. */
void mca_btl_gpuipc_send_last(mca_btl_gpuipc_endpoint_t *endpoint);
gpuipc_deliver_t mca_btl_gpuipc_deliver;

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
                                 const gpuipc_region_t *region, size_t size, bool writes,
                                 const mca_btl_gpuipc_completion_t *completion);
__typeof__(*mca_btl_gpuipc.super.btl_atomic_fop) mca_btl_gpuipc_fetch_and_op;
__typeof__(*mca_btl_gpuipc.super.btl_atomic_cswap) mca_btl_gpuipc_compare_and_swap;
/* Under the module's lock, once ob1 sends through us. Tells osc/rdma which windows we can serve. */
void mca_btl_gpuipc_windows_review(void);

#endif
