#include "compat/ucx.h"

#include "ompi/mca/pml/base/base.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* UCX loads a module for each vendor that it was built for, and whose driver is there. */
static bool has_module(const char *name)
{
    char file[64];
    (void) snprintf(file, sizeof(file), "libuct_%s.so.0", name);
    void *module = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    return module != NULL && dlclose(module) == 0;
}

/* Of a vendor's transports, UCX needs the one that copies. A list that starts with ^ leaves out. */
static bool may_use_module(const char *name)
{
    const char *list = getenv("UCX_TLS");
    if (list == NULL || list[0] == '\0' || strcmp(list, "all") == 0) {
        return true;
    }
    bool is_named = false;
    for (const char *at = strstr(list, name); at != NULL; at = strstr(at + 1, name)) {
        is_named |= strncmp(at + strlen(name), "_ipc", strlen("_ipc")) != 0;
    }
    return is_named != (list[0] == '^');
}

bool gpuipc_ucx_takes_memory_of(const gpuipc_vendor_t *vendor)
{
    return strcmp(mca_pml_base_selected_component.pmlm_version.mca_component_name, "ucx") == 0 &&
           has_module(vendor->accelerator) && may_use_module(vendor->accelerator);
}
