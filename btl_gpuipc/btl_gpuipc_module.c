/* The module: what it tells Open MPI that it can do, its start and its end. */
#include "btl_gpuipc.h"

#include "accelerator_component.h"
#include "util/size.h"

#include "opal/mca/btl/base/base.h"

static int module_finalize(mca_btl_base_module_t *btl)
{
    (void) btl;
    mca_btl_gpuipc_module_t *module = &mca_btl_gpuipc;
    if (!module->started) {
        return OPAL_SUCCESS;
    }
    while (module->endpoints != NULL) {
        mca_btl_gpuipc_endpoint_remove(module->endpoints);
    }
    gpuipc_runtime_release();
    gpuipc_runtime.end_job = NULL;
    module->started = false;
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
    .lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_COMPONENT),
};

static void end_job(void)
{
    static char source[] = "btl/gpuipc";
    if (mca_btl_gpuipc.error_callback != NULL) {
        mca_btl_gpuipc.error_callback(&mca_btl_gpuipc.super, MCA_BTL_ERROR_FLAGS_FATAL, NULL,
                                      source);
    }
}

static void set_limits(mca_btl_gpuipc_module_t *module, const gpuipc_options_t *options)
{
    mca_btl_base_module_t *btl = &module->super;
    btl->btl_registration_handle_size = mca_btl_gpuipc_handle_size;
    btl->btl_exclusivity = (uint32_t) options->exclusivity;
    btl->btl_eager_limit = options->eager_limit;
    btl->btl_max_send_size = options->max_send_size;
#if OPAL_CUDA_GDR_SUPPORT
    /* To ob1, 0 means the host's limit, and SIZE_MAX means none. */
    btl->btl_accelerator_eager_limit =
        options->device_eager_limit > 0 ? options->device_eager_limit : SIZE_MAX;
    module->device_eager_limit = options->device_eager_limit;
#else
    /* ob1 then has one limit for all memory. Where we bring the GPU support, the lower one holds.
     */
    if (gpuipc_accelerator_vendor() != NULL && options->device_eager_limit > 0) {
        btl->btl_eager_limit = gpuipc_min(options->eager_limit, options->device_eager_limit);
    }
    module->device_eager_limit = btl->btl_eager_limit;
#endif
}

bool mca_btl_gpuipc_module_start(void)
{
    mca_btl_gpuipc_module_t *module = &mca_btl_gpuipc;
    if (!gpuipc_runtime_acquire(&mca_btl_gpuipc_component.btl_version)) {
        return false;
    }
    gpuipc_engine_t *engine = gpuipc_runtime.engine;
    module->started = true;
    module->in_peers = gpuipc_node_reserve_in_peers(&engine->node, sizeof(void *));
    engine->channel.mpi_handler.receive = mca_btl_gpuipc_receive;
    gpuipc_runtime.end_job = end_job;
    set_limits(module, &gpuipc_runtime.options);
    gpuipc_single_copy_allow();
    return true;
}
