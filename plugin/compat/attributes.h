/*
 * Attributes that gpuipc keeps on the program's types and communicators, and which no copy
 * inherits. Each function is true if it succeeds.
 *
 * From Open MPI 6.0 on, a name such as PMPI_Type_set_attr may belong to the library of the standard
 * ABI, whose handles are not the ones that a component has. So the inner functions serve there.
 */
#ifndef GPUIPC_COMPAT_ATTRIBUTES_H
#define GPUIPC_COMPAT_ATTRIBUTES_H

#include "ompi_config.h"

#include "ompi/attribute/attribute.h"
#include "ompi/communicator/communicator.h"
#include "ompi/datatype/ompi_datatype.h"

#if OMPI_MAJOR_VERSION >= 6

#    pragma weak ompi_attr_get_c
#    pragma weak ompi_attr_set_c

static inline bool gpuipc_type_key_create(MPI_Type_delete_attr_function *forget, int *key)
{
    return ompi_attr_create_keyval(
               TYPE_ATTR,
               (ompi_attribute_fn_ptr_union_t){.attr_datatype_copy_fn = MPI_TYPE_NULL_COPY_FN},
               (ompi_attribute_fn_ptr_union_t){.attr_datatype_delete_fn = forget}, key, NULL, 0,
               NULL) == OMPI_SUCCESS;
}

static inline bool gpuipc_type_set(ompi_datatype_t *type, int key, void *value)
{
    return ompi_attr_set_c(TYPE_ATTR, type, &type->d_keyhash, key, value, false) == OMPI_SUCCESS;
}

static inline bool gpuipc_type_get(ompi_datatype_t *type, int key, void **value)
{
    int found = 0;
    return ompi_attr_get_c(type->d_keyhash, key, value, &found) == OMPI_SUCCESS && found != 0;
}

static inline bool gpuipc_call_at_free(ompi_communicator_t *comm,
                                       MPI_Comm_delete_attr_function *call, void *value)
{
    int key = MPI_KEYVAL_INVALID;
    if (ompi_attr_create_keyval(
            COMM_ATTR,
            (ompi_attribute_fn_ptr_union_t){.attr_communicator_copy_fn = MPI_COMM_NULL_COPY_FN},
            (ompi_attribute_fn_ptr_union_t){.attr_communicator_delete_fn = call}, &key, NULL, 0,
            NULL) != OMPI_SUCCESS) {
        return false;
    }
    int status = ompi_attr_set_c(COMM_ATTR, comm, &comm->c_keyhash, key, value, false);
    (void) ompi_attr_free_keyval(COMM_ATTR, &key, false);
    return status == OMPI_SUCCESS;
}

#else

static inline bool gpuipc_type_key_create(MPI_Type_delete_attr_function *forget, int *key)
{
    return PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget, key, NULL) == MPI_SUCCESS;
}

static inline bool gpuipc_type_set(ompi_datatype_t *type, int key, void *value)
{
    return PMPI_Type_set_attr(type, key, value) == MPI_SUCCESS;
}

static inline bool gpuipc_type_get(ompi_datatype_t *type, int key, void **value)
{
    int found = 0;
    return PMPI_Type_get_attr(type, key, (void *) value, &found) == MPI_SUCCESS && found != 0;
}

static inline bool gpuipc_call_at_free(ompi_communicator_t *comm,
                                       MPI_Comm_delete_attr_function *call, void *value)
{
    int key = MPI_KEYVAL_INVALID;
    if (PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, call, &key, NULL) != MPI_SUCCESS) {
        return false;
    }
    int status = PMPI_Comm_set_attr(comm, key, value);
    (void) PMPI_Comm_free_keyval(&key);
    return status == MPI_SUCCESS;
}

#endif

#endif
