/* What Open MPI loads: registration and selection. */
#include "btl_gpuipc.h"

#include "opal/mca/btl/base/base.h"

#include <stdlib.h>
#include <string.h>

static int component_register(void)
{
    return gpuipc_runtime_register() ? OPAL_SUCCESS : OPAL_ERR_NOT_AVAILABLE;
}

static int component_close(void)
{
    gpuipc_params_allow_writes(gpuipc_runtime.users == 0);
    return OPAL_SUCCESS;
}

/* A list of components to leave out starts with a caret, and does not have us if we run. */
static bool is_asked_for_by_name(const char *component)
{
    const char *list = opal_btl_base_framework.framework_selection;
    return list != NULL && list[0] != '^' && strstr(list, component) != NULL;
}

static mca_btl_base_module_t **component_init(int *count, bool progress_threads, bool mpi_threads)
{
    (void) progress_threads;
    (void) mpi_threads;
    const gpuipc_env_t *env = &gpuipc_runtime.env;
    *count = 0;
    bool has_driver = gpuipc_runtime_configure();
    bool named = gpuipc_runtime.options.enable && is_asked_for_by_name("gpuipc");
    /* gpuipc also does the work of btl/self, and Open MPI 4.1 crashes with no transport at all. */
    if (!gpuipc_runtime.options.enable && is_asked_for_by_name("gpuipc") &&
        !is_asked_for_by_name("self")) {
        gpuipc_error_set("btl_gpuipc_enable is off, but the parameter btl relies on gpuipc; "
                         "unset btl");
        gpuipc_runtime_stop_job("bad parameter");
    }
    if (!has_driver) {
        bool wants_to_know =
            gpuipc_runtime.options.vendor != NULL || gpuipc_runtime.options.summary;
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
            gpuipc_runtime_stop_job("cannot start");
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

mca_btl_base_component_t mca_btl_gpuipc_component = {
    .btl_version = {MCA_BTL_DEFAULT_VERSION("gpuipc"), .mca_close_component = component_close,
                    .mca_register_component_params = component_register},
    .btl_init = component_init,
};
