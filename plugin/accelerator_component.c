#include "accelerator_component.h"

#include "runtime.h"

static const gpuipc_vendor_t *served;
static char reason[GPUIPC_TEXT_MAX] = "accelerator/gpuipc is not there, or is left out";

const gpuipc_vendor_t *gpuipc_accelerator_vendor(void)
{
    gpuipc_error_set("%s", reason);
    return served;
}

#if OPAL_MAJOR_VERSION == 4

void gpuipc_accelerator_claim_support(void)
{
}

#else

#    include "compat/accelerator.h"

#    include "opal/mca/accelerator/base/base.h"
#    include "opal/mca/installdirs/installdirs.h"
#    include "opal/runtime/opal_params.h"

#    include <limits.h>
#    include <stdio.h>
#    include <string.h>
#    include <unistd.h>

#    pragma weak opal_accelerator_base_framework
#    pragma weak opal_accelerator_base_selected_component
#    pragma weak opal_built_with_rocm_support
#    pragma weak opal_rocm_runtime_initialized

static bool has_claimed_rocm;

static void name_selected(const char *name)
{
    mca_base_component_t *selected = &opal_accelerator_base_selected_component.base_version;
    (void) snprintf(selected->mca_component_name, sizeof(selected->mca_component_name), "%s", name);
}

void gpuipc_accelerator_claim_support(void)
{
    if (served == NULL) {
        return;
    }
    name_selected(served->accelerator);
    if (served == gpuipc_vendor_named("hip") && !opal_built_with_rocm_support) {
        has_claimed_rocm = opal_built_with_rocm_support = opal_rocm_runtime_initialized = true;
    }
}

/* conda's package turns it off in Open MPI's own file, since most of its users have no GPU. */
static bool user_has_turned_cuda_off(void)
{
    mca_base_var_source_t source = MCA_BASE_VAR_SOURCE_DEFAULT;
    const char *file = NULL;
    char packaged[PATH_MAX];
    char conda[PATH_MAX];
    (void) mca_base_var_get_value(mca_base_var_find("opal", "opal", NULL, "cuda_support"), NULL,
                                  &source, &file);
    (void) snprintf(packaged, sizeof(packaged), "%s/openmpi-mca-params.conf",
                    opal_install_dirs.sysconfdir);
    (void) snprintf(conda, sizeof(conda), "%s/conda-meta", opal_install_dirs.prefix);
    bool is_condas = source == MCA_BASE_VAR_SOURCE_FILE && file != NULL &&
                     strcmp(file, packaged) == 0 && access(conda, F_OK) == 0;
    return !opal_cuda_support && source != MCA_BASE_VAR_SOURCE_DEFAULT && !is_condas;
}

static bool has_amd_gpu(void)
{
    const gpuipc_device_t *hip = gpuipc_vendor_load(gpuipc_vendor_named("hip"));
    gpuipc_driver_info_t info = {0};
    return hip == NULL || (hip->start(&info) == GPUIPC_OK && info.devices > 0);
}

/* Open MPI ends the job if two accelerators start. Its own for ROCm starts HIP anyway. */
static bool other_will_start(bool *has_rocm)
{
    mca_base_component_list_item_t *item = NULL;
    OPAL_LIST_FOREACH(item, &opal_accelerator_base_framework.framework_components,
                      mca_base_component_list_item_t)
    {
        const char *name = item->cli_component->mca_component_name;
        *has_rocm |= strcmp(name, "rocm") == 0;
        if (strcmp(name, "cuda") == 0 ? opal_cuda_support
            : strcmp(name, "rocm") == 0
                ? has_amd_gpu()
                : strcmp(name, "null") != 0 && strcmp(name, "gpuipc") != 0) {
            gpuipc_error_set("Open MPI has its own accelerator/%s", name);
            return true;
        }
    }
    return false;
}

/* Loading a vendor's library does not start it. */
static const gpuipc_vendor_t *choose_vendor(void)
{
    const gpuipc_vendor_t *cuda = gpuipc_vendor_named("cuda");
    const gpuipc_vendor_t *vendor = NULL;
    bool has_rocm = false;
    if (!gpuipc_params_read_early(&vendor) || other_will_start(&has_rocm)) {
        return NULL;
    }
    if (vendor == NULL && (vendor = has_rocm ? cuda : gpuipc_vendor_at_hand()) == NULL) {
        return NULL;
    }
    if (vendor == cuda ? user_has_turned_cuda_off() : has_rocm) {
        gpuipc_error_set(vendor == cuda ? "opal_cuda_support is off"
                                        : "accelerator/rocm finds no GPU");
        return NULL;
    }
    return gpuipc_vendor_load(vendor) != NULL ? vendor : NULL;
}

static opal_accelerator_base_module_t *component_init(void)
{
    served = choose_vendor();
    if (served == NULL) {
        (void) snprintf(reason, sizeof(reason), "%s", gpuipc_error());
        return NULL;
    }
    return gpuipc_accelerator_table(served);
}

static void component_finalize(opal_accelerator_base_module_t *module)
{
    (void) module;
    name_selected("gpuipc");
    if (has_claimed_rocm) {
        has_claimed_rocm = opal_built_with_rocm_support = opal_rocm_runtime_initialized = false;
    }
    served = NULL;
}

static int component_register(void)
{
    return gpuipc_runtime_register() ? OPAL_SUCCESS : OPAL_ERR_NOT_AVAILABLE;
}

__attribute__((visibility("default")))
opal_accelerator_base_component_t mca_accelerator_gpuipc_component = {
    .base_version = {OPAL_ACCELERATOR_BASE_VERSION_1_0_0, .mca_component_name = "gpuipc",
                     MCA_BASE_MAKE_VERSION(component, OPAL_MAJOR_VERSION, OPAL_MINOR_VERSION,
                                           OPAL_RELEASE_VERSION),
                     .mca_register_component_params = component_register},
    .accelerator_init = component_init,
    .accelerator_finalize = component_finalize,
};

#endif
