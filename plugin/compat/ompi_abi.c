/*
 * Every change of layout within 4.1 and 5.0 shows in the size of a class, whether a release made it
 * or an option such as --with-ft:
 *
 * - 4.1.2 added two types to the tables of an op and of its module.
 * - 5.0.7 added a member to the communicator, ahead of its groups and its collectives.
 * - 5.0.10 added a member to the coll module, after the slots that we fill. That one does no harm.
 */
#include "ompi_abi.h"

#include "ompi/runtime/params.h"
#include "opal/mca/dl/base/base.h"

#include "util/report.h"

typedef struct {
    const char *name;
    const opal_class_t *class;
    size_t least;
    size_t most;
} layout_t;

#define EXACTLY(name, type)                                                                        \
    {                                                                                              \
        name, OBJ_CLASS(type), sizeof(type), sizeof(type)                                          \
    }

static const layout_t layouts[] = {
    EXACTLY("communicators", ompi_communicator_t),
    EXACTLY("groups", ompi_group_t),
    EXACTLY("requests", ompi_request_t),
    EXACTLY("collective requests", ompi_coll_base_nbc_request_t),
    EXACTLY("operations", ompi_op_t),
    EXACTLY("op modules", ompi_op_base_module_t),
    EXACTLY("datatypes", ompi_datatype_t),
    {"coll modules", OBJ_CLASS(mca_coll_base_module_t),
     offsetof(mca_coll_base_module_t, coll_reduce_local) + 2 * sizeof(void *),
     sizeof(mca_coll_base_module_t) + GPUIPC_COLL_MODULE_SPARE},
};

bool gpuipc_ompi_abi_check(void)
{
    const mca_base_component_t *running = &opal_dl_base_selected_component->base_version;
    for (size_t i = 0; i < sizeof(layouts) / sizeof(layouts[0]); i++) {
        const layout_t *layout = &layouts[i];
        size_t size = layout->class != NULL ? layout->class->cls_sizeof : 0;
        if (size < layout->least || size > layout->most) {
            gpuipc_error_set("it was built with the headers of Open MPI %d.%d.%d, and this build "
                             "of %d.%d.%d lays out its %s differently",
                             OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION,
                             running->mca_component_major_version,
                             running->mca_component_minor_version,
                             running->mca_component_release_version, layout->name);
            return false;
        }
    }
    /* Such a group has the usual size, but no list of its members. */
    if (ompi_use_sparse_group_storage && !OMPI_GROUP_SPARSE) {
        gpuipc_error_set(
            "it was built for an Open MPI without sparse groups, and this one has them");
        return false;
    }
    return true;
}
