#include "abi_check.h"

#include "compat/btl.h"

#include "opal/mca/btl/base/base.h"
#include "opal/mca/dl/base/base.h"
#include "opal/runtime/opal_params.h"

#include "util/report.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/*
 * The framework has a parameter for the first of the members that the setting adds. So it is asked
 * to register those of a module that does not exist, and then to forget them.
 */
static bool has_gdr_layout(void)
{
    static mca_base_component_t probe = {
        .mca_project_name = "opal", .mca_type_name = "btl", .mca_component_name = "layout"};
    static mca_btl_base_module_t room[2];
    (void) mca_btl_base_param_register(&probe, room);
    bool found = mca_base_var_find("opal", "btl", "layout", MCA_BTL_GPUIPC_GDR_PARAMETER) >= 0;
    (void) mca_base_var_group_deregister(mca_base_var_group_find("opal", "btl", "layout"));
    return found;
}

static const char *with(bool has)
{
    return has ? "with" : "without";
}

static bool agree(const char *setting, bool built, bool running)
{
    if (built != running) {
        gpuipc_error_set("it was built for an Open MPI %s %s, and this is one %s", with(built),
                         setting, with(running));
    }
    return built == running;
}

static bool matches(void)
{
    /* Every component has the version of its Open MPI, and this one has just loaded us. */
    const mca_base_component_t *running = &opal_dl_base_selected_component->base_version;
    if (running->mca_component_major_version != OPAL_MAJOR_VERSION ||
        running->mca_component_minor_version != OPAL_MINOR_VERSION) {
        gpuipc_error_set("it was built for Open MPI %d.%d, and this is %d.%d", OPAL_MAJOR_VERSION,
                         OPAL_MINOR_VERSION, running->mca_component_major_version,
                         running->mca_component_minor_version);
        return false;
    }
    bool debugging = opal_object_t_class.cls_sizeof > 2 * sizeof(void *);
    return agree("--enable-debug", OPAL_ENABLE_DEBUG, debugging) &&
           agree("CUDA support", OPAL_CUDA_SUPPORT, opal_built_with_cuda_support) &&
           agree("GPUDirect support", OPAL_CUDA_GDR_SUPPORT, has_gdr_layout());
}

/* Two copies would run two caches and two sets of hooks. MCA loads components globally. */
static bool is_first_copy(void)
{
    static const char here = 0;
    Dl_info first;
    Dl_info own;
    const void *component = dlsym(RTLD_DEFAULT, "mca_btl_gpuipc_component");
    if (component == NULL || dladdr(component, &first) == 0 || dladdr(&here, &own) == 0 ||
        first.dli_fbase == own.dli_fbase) {
        return true;
    }
    (void) fprintf(stderr,
                   "gpuipc: %s is not used, since another copy is loaded already: %s.\n"
                   "  Remove one of the two, or make it a symbolic link to the other.\n",
                   own.dli_fname, first.dli_fname);
    return false;
}

static bool check_and_tell(void)
{
    if (matches()) {
        return is_first_copy();
    }
    const char *local_rank = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    if (local_rank == NULL || strcmp(local_rank, "0") == 0) {
        (void) fprintf(stderr,
                       "gpuipc: not used: %s.\n"
                       "  Build gpuipc for this Open MPI (configure --with-ompi=DIR), or take\n"
                       "  mca_btl_gpuipc.so out of its component path.\n",
                       gpuipc_error());
    }
    return false;
}

/* Each component asks, and the user is told once. */
bool gpuipc_abi_check(void)
{
    static bool failed;
    failed = failed || !check_and_tell();
    return !failed;
}
