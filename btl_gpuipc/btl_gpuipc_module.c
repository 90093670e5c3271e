/* The module: what it tells Open MPI that it can do, its start and its end. */
#include "btl_gpuipc.h"

#include "opal/mca/btl/base/base.h"

static int module_finalize(mca_btl_base_module_t *btl)
{
    (void) btl;
    mca_btl_gpuipc_module_t *module = &mca_btl_gpuipc;
    if (module->engine == NULL) {
        return OPAL_SUCCESS;
    }
    if (module->summary) {
        mca_btl_gpuipc_print_summary();
    }
    while (module->endpoints != NULL) {
        mca_btl_gpuipc_endpoint_remove(module->endpoints);
    }
    gpuipc_engine_destroy(module->engine);
    module->engine = NULL;
    module->error_callback = NULL;
    module->knows_strangers = false;
    module->super.btl_flags &=
        ~(uint32_t) (MCA_BTL_GPUIPC_HOST_WINDOWS | MCA_BTL_GPUIPC_DEVICE_WINDOWS);
    return OPAL_SUCCESS;
}

/*
 * The flags for windows come later (mca_btl_gpuipc_windows_review), and ob1 learns of device gets
 * endpoint by endpoint. Every large message is one get, never a pipeline.
 */
mca_btl_gpuipc_module_t mca_btl_gpuipc = {
    .super = {.btl_component = &mca_btl_gpuipc_component,
              .btl_flags = MCA_BTL_FLAGS_SEND | MCA_BTL_FLAGS_SEND_INPLACE | MCA_BTL_FLAGS_GET,
              .btl_latency = 1,
              .btl_bandwidth = 40000,
              .btl_get_limit = SIZE_MAX,
              .btl_put_limit = SIZE_MAX,
              .btl_get_local_registration_threshold = SIZE_MAX,
              .btl_put_local_registration_threshold = SIZE_MAX,
              .btl_atomic_flags = MCA_BTL_ATOMIC_SUPPORTS_ADD | MCA_BTL_ATOMIC_SUPPORTS_AND |
                                  MCA_BTL_ATOMIC_SUPPORTS_OR | MCA_BTL_ATOMIC_SUPPORTS_XOR |
                                  MCA_BTL_ATOMIC_SUPPORTS_SWAP | MCA_BTL_ATOMIC_SUPPORTS_32BIT |
                                  MCA_BTL_ATOMIC_SUPPORTS_CSWAP,
              .btl_rdma_pipeline_send_length = SIZE_MAX,
              .btl_rdma_pipeline_frag_size = SIZE_MAX,
              .btl_min_rdma_pipeline_size = SIZE_MAX,
#if OPAL_CUDA_GDR_SUPPORT
              .btl_accelerator_rdma_limit = SIZE_MAX,
#endif
              .btl_add_procs = mca_btl_gpuipc_add_procs,
              .btl_del_procs = mca_btl_gpuipc_del_procs,
              .btl_finalize = module_finalize,
              .btl_alloc = mca_btl_gpuipc_alloc,
              .btl_free = mca_btl_gpuipc_free,
              .btl_prepare_src = mca_btl_gpuipc_prepare_src,
              .btl_send = mca_btl_gpuipc_send,
              .btl_sendi = mca_btl_gpuipc_sendi,
              .btl_get = mca_btl_gpuipc_get,
              .btl_put = mca_btl_gpuipc_put,
              .btl_atomic_fop = mca_btl_gpuipc_fetch_and_op,
              .btl_atomic_cswap = mca_btl_gpuipc_compare_and_swap,
              .btl_dump = mca_btl_base_dump,
              .btl_register_mem = mca_btl_gpuipc_register_mem,
              .btl_deregister_mem = mca_btl_gpuipc_deregister_mem,
              .btl_register_error = mca_btl_gpuipc_register_error},
    .lock = PTHREAD_MUTEX_INITIALIZER,
};

bool mca_btl_gpuipc_module_start(void)
{
    mca_btl_gpuipc_module_t *module = &mca_btl_gpuipc;
    module->super.btl_registration_handle_size = mca_btl_gpuipc_handle_size;
    module->engine = gpuipc_engine_create(&module->env, mca_btl_gpuipc_deliver);
    if (module->engine == NULL) {
        return false;
    }
    module->engine->topology.source = mca_btl_gpuipc_series_topology;
    mca_btl_gpuipc_series_allow_copies();
    if (!mca_btl_gpuipc_publish_address()) {
        (void) module_finalize(&module->super);
        return false;
    }
    return true;
}
