/* What Open MPI loads: registration, selection and progress. */
#include "btl_gpuipc.h"

#include "opal/mca/btl/base/base.h"

#include <stdlib.h>
#include <string.h>

static int component_register(void)
{
    if (!mca_btl_gpuipc_fits()) {
        return OPAL_ERR_NOT_AVAILABLE;
    }
    mca_btl_gpuipc_params_register();
    mca_btl_gpuipc_pvars_register();
    return OPAL_SUCCESS;
}

static int component_close(void)
{
    mca_btl_gpuipc_params_allow_writes(true);
    return OPAL_SUCCESS;
}

/* A list of components to leave out starts with a caret, and does not have us if we run. */
static bool is_asked_for_by_name(void)
{
    const char *list = opal_btl_base_framework.framework_selection;
    return list != NULL && list[0] != '^' && strstr(list, "gpuipc") != NULL;
}

/* No error callback exists yet. After a bare exit this early, mpirun sometimes hangs. */
static _Noreturn void stop_job(const char *what)
{
    gpuipc_log(&mca_btl_gpuipc.env.report, GPUIPC_LOG_ALWAYS, "%s: %s", what, gpuipc_error());
    mca_btl_gpuipc_series_abort();
    _Exit(EXIT_FAILURE);
}

static mca_btl_base_module_t **component_init(int *count, bool progress_threads, bool mpi_threads)
{
    (void) progress_threads;
    (void) mpi_threads;
    gpuipc_env_t *env = &mca_btl_gpuipc.env;
    *count = 0;
    env->counters = &mca_btl_gpuipc.counters;
    mca_btl_gpuipc_report_init(&env->report);
    if (!mca_btl_gpuipc_params_read()) {
        stop_job("bad parameter");
    }
    mca_btl_gpuipc_params_allow_writes(false);
    bool named = is_asked_for_by_name();
    env->device = mca_btl_gpuipc_series_driver(mca_btl_gpuipc.vendor);
    if (env->device == NULL) {
        bool wants_to_know = mca_btl_gpuipc.vendor != NULL || mca_btl_gpuipc.summary;
        gpuipc_log(&env->report, wants_to_know ? GPUIPC_LOG_ALWAYS : GPUIPC_LOG_DECISION, "%s: %s",
                   named ? "carrying host memory only" : "stepping aside", gpuipc_error());
        if (!named) {
            return NULL;
        }
    }
    mca_btl_base_module_t **modules = malloc(sizeof(mca_btl_base_module_t *));
    gpuipc_error_set("out of memory");
    if (modules == NULL || !mca_btl_gpuipc_module_start()) {
        if (named) {
            stop_job("cannot start");
        }
        gpuipc_log(&env->report, GPUIPC_LOG_ALWAYS,
                   "cannot start, so other transports will carry device buffers: %s",
                   gpuipc_error());
        free(modules);
        return NULL;
    }
    modules[0] = &mca_btl_gpuipc.super;
    *count = 1;
    return modules;
}

static int component_progress(void)
{
    if (mca_btl_gpuipc.engine == NULL) {
        return 0;
    }
    int events = gpuipc_engine_progress(mca_btl_gpuipc.engine, !opal_using_threads());
    if (atomic_load_explicit(&mca_btl_gpuipc.backlogs, memory_order_relaxed) != 0) {
        events += mca_btl_gpuipc_send_backlogs();
    }
    return events;
}

mca_btl_base_component_t mca_btl_gpuipc_component = {
    .btl_version = {MCA_BTL_DEFAULT_VERSION("gpuipc"), .mca_close_component = component_close,
                    .mca_register_component_params = component_register},
    .btl_init = component_init,
    .btl_progress = component_progress,
};
