/* What Open MPI loads: registration, and selection for each communicator. */
#include "coll_gpuipc.h"

#include "accelerator_component.h"
#include "compat/datatype_tables.h"
#include "compat/launcher.h"
#include "compat/ompi_abi.h"
#include "wraps/pml.h"

static bool started;
mca_base_component_t mca_coll_gpuipc_key;
mca_base_component_t mca_coll_gpuipc_job_key;

static int component_register(void)
{
    if (!gpuipc_runtime_register()) {
        return OMPI_ERR_NOT_AVAILABLE;
    }
    gpuipc_params_register_collectives(&mca_coll_gpuipc_component.collm_version);
    return OMPI_SUCCESS;
}

static void make_key(mca_base_component_t *key, const char *name)
{
    *key = mca_coll_gpuipc_component.collm_version;
    (void) snprintf(key->mca_component_name, sizeof(key->mca_component_name), "%s-%d", name,
                    (int) gpuipc_runtime.options.coll_priority);
}

/* The address is published here, since a component is queried only after the launcher's exchange.
 */
static int component_open(void)
{
    if (!gpuipc_runtime_configure()) {
        return OMPI_ERR_NOT_AVAILABLE;
    }
    if (!gpuipc_params_read_collectives(&gpuipc_runtime.env.report, &gpuipc_runtime.options)) {
        gpuipc_runtime_stop_job("bad parameter");
    }
    make_key(&mca_coll_gpuipc_key, "gpuipc");
    make_key(&mca_coll_gpuipc_job_key, "gpuipc-job");
    started = gpuipc_ompi_abi_check() && gpuipc_runtime_acquire(&mca_coll_gpuipc_key);
    if (!started) {
        if (opal_process_info.my_local_rank == 0) {
            gpuipc_log(&gpuipc_runtime.env.report, GPUIPC_LOG_ALWAYS,
                       "collectives are left to Open MPI: %s", gpuipc_error());
        }
        return OMPI_ERR_NOT_AVAILABLE;
    }
    gpuipc_runtime.collectives->settings = gpuipc_runtime.options.collectives;
    /* Without it, rank 0 leaves all-reduces across nodes whole. */
    (void) gpuipc_launcher_publish(&mca_coll_gpuipc_job_key, &started, sizeof(started), true);
    return OMPI_SUCCESS;
}

static int component_close(void)
{
    if (started) {
        started = false;
        gpuipc_pml_restore();
        gpuipc_datatype_tables_close();
        mca_coll_gpuipc_requests_close();
        mca_coll_gpuipc_staging_close();
        mca_coll_gpuipc_forget_ranks();
        gpuipc_runtime_release();
    }
    return OMPI_SUCCESS;
}

/* No other component's start comes after the choice of the PML, whichever that is. */
static int init_query(bool progress_threads, bool mpi_threads)
{
    (void) progress_threads;
    (void) mpi_threads;
    if (started) {
        gpuipc_pml_wrap();
    }
    return started ? OMPI_SUCCESS : OMPI_ERR_NOT_AVAILABLE;
}

static mca_coll_base_module_t *comm_query(ompi_communicator_t *comm, int *priority)
{
    /* The transports have added their peers by now. */
    if (gpuipc_pml_is_wrapped()) {
        gpuipc_accelerator_claim_support();
    }
    *priority = (int) gpuipc_runtime.options.coll_priority;
    return mca_coll_gpuipc_module_create(comm);
}

mca_coll_base_component_t mca_coll_gpuipc_component = {
    .collm_version = {GPUIPC_COLL_BASE_VERSION, .mca_component_name = "gpuipc",
                      MCA_BASE_MAKE_VERSION(component, OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION,
                                            OMPI_RELEASE_VERSION),
                      .mca_open_component = component_open, .mca_close_component = component_close,
                      .mca_register_component_params = component_register},
    .collm_init_query = init_query,
    .collm_comm_query = comm_query,
};
