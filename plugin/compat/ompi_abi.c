/*
 * Every change of layout within 4.1 and 5.0 shows in the size of a class, whether a release made it
 * or an option such as --with-ft:
 *
 * - 4.1.2 added two types to the tables of an op and of its module.
 * - 5.0.7 added a member to the communicator, ahead of its groups and its collectives.
 * - 5.0.10 added a pointer to the coll module, and one to a communicator's table of collectives.
 *   Both come after the slots, so one build serves the releases on either side.
 *   6.0 has them from the start.
 *
 * A mutex is declared by headers that Open MPI does not install, and that may be another series's.
 */
#include "ompi_abi.h"

#include "ompi/runtime/params.h"
#include "opal/mca/dl/base/base.h"

#include "util/report.h"

static const mca_base_component_t *running(void)
{
    return &opal_dl_base_selected_component->base_version;
}

static size_t pointers_after_slots(void)
{
    return OMPI_MAJOR_VERSION >= 6 ||
           (OMPI_MAJOR_VERSION == 5 && running()->mca_component_release_version >= 10);
}

opal_list_t *gpuipc_coll_modules_of(const ompi_communicator_t *comm)
{
#if OMPI_MAJOR_VERSION == 4
    size_t last_slot = offsetof(mca_coll_base_comm_coll_t, coll_reduce_local_module);
#else
    size_t last_slot = offsetof(mca_coll_base_comm_coll_t, coll_iagree_module);
#endif
    opal_list_t *const *rest = (opal_list_t *const *) ((const char *) comm->c_coll + last_slot) + 1;
    return rest[pointers_after_slots()];
}

static bool has_size(const char *objects, const opal_class_t *class, size_t size)
{
    if (class->cls_sizeof != size) {
        gpuipc_error_set("it was built with the headers of Open MPI %d.%d.%d, and this build of "
                         "%d.%d.%d lays out its %s differently",
                         OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION,
                         running()->mca_component_major_version,
                         running()->mca_component_minor_version,
                         running()->mca_component_release_version, objects);
    }
    return class->cls_sizeof == size;
}

#define AGREES(objects, type) has_size(objects, OBJ_CLASS(type), sizeof(type))

static bool sizes_agree(void)
{
    /* The module ends with this slot, any later pointers, and `base_data`. */
    size_t module_size = offsetof(mca_coll_base_module_t, coll_reduce_local) +
                         (2 + pointers_after_slots()) * sizeof(void *);
    return AGREES("mutexes", opal_mutex_t) && AGREES("communicators", ompi_communicator_t) &&
           AGREES("groups", ompi_group_t) && AGREES("requests", ompi_request_t) &&
           AGREES("collective requests", ompi_coll_base_nbc_request_t) &&
           AGREES("operations", ompi_op_t) && AGREES("op modules", ompi_op_base_module_t) &&
           AGREES("datatypes", ompi_datatype_t) &&
           AGREES("lists of coll modules", mca_coll_base_avail_coll_t) &&
           has_size("coll modules", OBJ_CLASS(mca_coll_base_module_t), module_size);
}

bool gpuipc_ompi_abi_check(void)
{
    if (!sizes_agree()) {
        return false;
    }
    /* Such a group has the usual size, but no list of its members. */
    if (ompi_use_sparse_group_storage && !OMPI_GROUP_SPARSE) {
        gpuipc_error_set(
            "it was built for an Open MPI without sparse groups, and this one has them");
        return false;
    }
    return true;
}
