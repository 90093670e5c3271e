/*
 * What differs between the series in the interface of a BTL. The rest of the plugin is written with
 * 5.0's names.
 *
 * The files of this folder refer weakly to symbols that another series lacks, so that the plugin
 * loads there and can say that it was built for another.
 */
#ifndef GPUIPC_COMPAT_BTL_H
#define GPUIPC_COMPAT_BTL_H

#include "opal_config.h"

#include "opal/mca/btl/btl.h"
#include "opal/util/proc.h"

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

static inline void gpuipc_btl_deliver(mca_btl_base_module_t *btl,
                                      struct mca_btl_base_endpoint_t *from, mca_btl_base_tag_t tag,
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

static inline void gpuipc_btl_deliver(mca_btl_base_module_t *btl,
                                      struct mca_btl_base_endpoint_t *from, mca_btl_base_tag_t tag,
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

#endif
