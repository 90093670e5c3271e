#include "abi_check.h"

#include "compat/btl.h"

#include "opal/mca/base/mca_base_component_repository.h"
#include "opal/mca/btl/base/base.h"
#include "opal/mca/dl/base/base.h"
#include "opal/runtime/opal_params.h"

#include "util/report.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

/* The file that Open MPI opens for btl/gpuipc: the first of that name in its path. */
static bool find_btl_file(char file[PATH_MAX])
{
    opal_list_t *items = NULL;
    if (mca_base_component_repository_get_components(&opal_btl_base_framework, &items) !=
        OPAL_SUCCESS) {
        return false;
    }
    mca_base_component_repository_item_t *item = NULL;
    OPAL_LIST_FOREACH(item, items, mca_base_component_repository_item_t)
    {
        if (strcmp(item->ri_name, "gpuipc") == 0) {
            return snprintf(file, PATH_MAX, "%s.so", item->ri_path) < PATH_MAX;
        }
    }
    return false;
}

/* Two copies would run two caches and two sets of hooks, so only the BTL's file may be used. */
static bool is_other_copy(const char **own_file, char btl_file[PATH_MAX])
{
    static const char here = 0;
    Dl_info own;
    struct stat ours;
    struct stat btls;
    if (dladdr(&here, &own) == 0 || !find_btl_file(btl_file) || stat(own.dli_fname, &ours) != 0 ||
        stat(btl_file, &btls) != 0) {
        return false;
    }
    *own_file = own.dli_fname;
    return ours.st_dev != btls.st_dev || ours.st_ino != btls.st_ino;
}

static bool check_and_tell(void)
{
    const char *local_rank = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    bool tells = local_rank == NULL || strcmp(local_rank, "0") == 0;
    if (!matches()) {
        if (tells) {
            (void) fprintf(stderr,
                           "gpuipc: not used: %s.\n"
                           "  Build gpuipc for this Open MPI (configure --with-ompi=DIR), or take\n"
                           "  the files mca_*_gpuipc.so out of its component path.\n",
                           gpuipc_error());
        }
        return false;
    }
    const char *own_file = NULL;
    char btl_file[PATH_MAX];
    bool is_copy = is_other_copy(&own_file, btl_file);
    if (is_copy && tells) {
        (void) fprintf(stderr,
                       "gpuipc: %s is not used, since it is not the same file as %s.\n"
                       "  Make it a symbolic link to that one.\n",
                       own_file, btl_file);
    }
    return !is_copy;
}

/* Each component asks, and the user is told once. */
bool gpuipc_abi_check(void)
{
    static bool failed;
    failed = failed || !check_and_tell();
    return !failed;
}
