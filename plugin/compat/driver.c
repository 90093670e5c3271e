#include "compat/driver.h"

#include "opal_config.h"

#include "accelerator_component.h"
#include "util/report.h"

#if OPAL_MAJOR_VERSION == 4

#    include "opal/runtime/opal_params.h"

const gpuipc_device_t *gpuipc_find_driver(const gpuipc_vendor_t *wanted)
{
    const gpuipc_vendor_t *cuda = gpuipc_vendor_named("cuda");
    if (wanted != NULL && wanted != cuda) {
        gpuipc_error_set("Open MPI 4.1 knows no %s buffers", wanted->name);
        return NULL;
    }
    if (!opal_cuda_support) {
        gpuipc_error_set(OPAL_CUDA_SUPPORT ? "opal_cuda_support is off"
                                           : "this Open MPI was built without CUDA");
        return NULL;
    }
    return gpuipc_vendor_load(cuda);
}

#else

#    include "opal/mca/accelerator/base/base.h"

#    pragma weak opal_accelerator_base_selected_component

/* Open MPI has chosen the vendor whose GPUs it found, so following it starts nothing new. */
const gpuipc_device_t *gpuipc_find_driver(const gpuipc_vendor_t *wanted)
{
    const char *selected = opal_accelerator_base_selected_component.base_version.mca_component_name;
    const gpuipc_vendor_t *ours = gpuipc_accelerator_vendor();
    if (ours != NULL) {
        return gpuipc_vendor_load(ours);
    }
    const gpuipc_vendor_t *found = gpuipc_vendor_of_accelerator(selected);
    const gpuipc_vendor_t *vendor = wanted != NULL ? wanted : found;
    if (vendor == NULL) {
        gpuipc_error_set(
            "Open MPI's accelerator component is \"%s\", not \"cuda\" or \"rocm\" (%s)", selected,
            gpuipc_error());
        return NULL;
    }
    const gpuipc_device_t *device = gpuipc_vendor_load(vendor);
    if (device != NULL && vendor != found) {
        gpuipc_error_set("%s is loaded, but Open MPI's accelerator component is \"%s\", not \"%s\"",
                         vendor->name, selected, vendor->accelerator);
        return NULL;
    }
    return device;
}

#endif
