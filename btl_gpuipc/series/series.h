/*
 * All that differs between the series of Open MPI. The rest of the component is written with 5.0's
 * names and these functions, which v4_1.c and v5_0.c define, each for its own series alone.
 *
 * They refer weakly to symbols that another series lacks, so that the plugin loads there and can
 * say that it does not fit.
 */
#ifndef MCA_BTL_GPUIPC_SERIES_H
#define MCA_BTL_GPUIPC_SERIES_H

#include "opal_config.h"

#include "opal/mca/btl/btl.h"
#include "opal/util/proc.h"

#include "device/vendor.h"
#include "node/topology.h"

#if OPAL_MAJOR_VERSION == 4
#    define MCA_BTL_ERROR_FLAGS_ADD_ACCELERATOR_IPC MCA_BTL_ERROR_FLAGS_ADD_CUDA_IPC
#    define btl_accelerator_eager_limit btl_cuda_eager_limit
#    define btl_accelerator_rdma_limit btl_cuda_rdma_limit
/* A parameter that the framework gives a BTL only under OPAL_CUDA_GDR_SUPPORT. */
#    define MCA_BTL_GPUIPC_GDR_PARAMETER "cuda_eager_limit"
/* 4.1's osc/rdma refuses device memory, and locks around a compare-and-swap only if we refuse it.
 */
#    define MCA_BTL_GPUIPC_HOST_WINDOWS (MCA_BTL_FLAGS_PUT | MCA_BTL_FLAGS_ATOMIC_FOPS)
#    define MCA_BTL_GPUIPC_DEVICE_WINDOWS 0
#    define MCA_BTL_GPUIPC_SWAPS_ARE_LOCKED false

static inline bool opal_convertor_on_device(const opal_convertor_t *convertor)
{
    return (convertor->flags & CONVERTOR_CUDA) != 0;
}

static inline void mca_btl_gpuipc_series_deliver(mca_btl_base_module_t *btl,
                                                 struct mca_btl_base_endpoint_t *from,
                                                 mca_btl_base_tag_t tag,
                                                 mca_btl_base_segment_t *segments, size_t count)
{
    (void) from;
    const mca_btl_active_message_callback_t *receiver = &mca_btl_base_active_message_trigger[tag];
    mca_btl_base_descriptor_t descriptor = {.des_segments = segments, .des_segment_count = count};
    receiver->cbfunc(btl, tag, &descriptor, receiver->cbdata);
}
#else
#    define MCA_BTL_GPUIPC_GDR_PARAMETER "accelerator_eager_limit"
/* The flags with which osc/rdma drives a BTL directly, and with which it accepts device memory. */
#    define MCA_BTL_GPUIPC_HOST_WINDOWS                                                            \
        (MCA_BTL_FLAGS_PUT | MCA_BTL_FLAGS_ATOMIC_FOPS | MCA_BTL_FLAGS_RDMA_REMOTE_COMPLETION)
#    define MCA_BTL_GPUIPC_DEVICE_WINDOWS MCA_BTL_FLAGS_ACCELERATOR_GET
#    define MCA_BTL_GPUIPC_SWAPS_ARE_LOCKED true

static inline void mca_btl_gpuipc_series_deliver(mca_btl_base_module_t *btl,
                                                 struct mca_btl_base_endpoint_t *from,
                                                 mca_btl_base_tag_t tag,
                                                 mca_btl_base_segment_t *segments, size_t count)
{
    const mca_btl_active_message_callback_t *receiver = &mca_btl_base_active_message_trigger[tag];
    const mca_btl_base_receive_descriptor_t descriptor = {.endpoint = from,
                                                          .des_segments = segments,
                                                          .des_segment_count = count,
                                                          .tag = tag,
                                                          .cbdata = receiver->cbdata};
    receiver->cbfunc(btl, &descriptor);
}
#endif

/* The launcher. Publishing returns Open MPI's status. What a lookup finds comes from malloc. */
int mca_btl_gpuipc_series_publish(void *data, size_t size);
void *mca_btl_gpuipc_series_look_up(opal_proc_t *proc, size_t *size);
void mca_btl_gpuipc_series_abort(void);
uint32_t mca_btl_gpuipc_series_job_size(void);

/*
 * The topology that Open MPI has, or that its launcher has published. opal_hwloc_base_get_topology
 * is not called: it is not safe on any thread, and its last resort is a discovery with hwloc's GPU
 * components, which wakes every GPU.
 */
extern const gpuipc_topology_source_t mca_btl_gpuipc_series_topology;

/*
 * The driver whose buffers Open MPI hands to its transports, or NULL and the error. `wanted` is the
 * user's choice, or NULL.
 */
const gpuipc_device_t *mca_btl_gpuipc_series_driver(const gpuipc_vendor_t *wanted);

/*
 * Puts our functions in the table through which Open MPI recognizes and copies device memory. Its
 * own use one stream for good, which dies with its context; leave a context current on threads that
 * had none; and wait for a turn on a shared card. Both may be called more than once.
 */
void mca_btl_gpuipc_series_wrap(void);
void mca_btl_gpuipc_series_restore(void);

/* Copies to and from the host memory of another process. Opening gives NULL if there is no way. */
typedef struct mca_btl_gpuipc_single_copy mca_btl_gpuipc_single_copy_t;

void mca_btl_gpuipc_series_allow_copies(void);
mca_btl_gpuipc_single_copy_t *mca_btl_gpuipc_series_open_copies(opal_proc_t *proc, pid_t pid);
void mca_btl_gpuipc_series_close_copies(mca_btl_gpuipc_single_copy_t *process);
bool mca_btl_gpuipc_series_copy(mca_btl_gpuipc_single_copy_t *process, void *local, uint64_t remote,
                                size_t size, bool writes);

#endif
