/*
 * Makes a communicator of some ranks of another, inside a collective of the program's.
 *
 * MPI's own calls will not do. Open MPI gives out ids in the order of the parents' ids, so ours
 * could wait for an MPI_Comm_idup that the other ranks call only after this collective. It orders
 * by the tag too, in such a way that a negative one comes before all. MPI_Comm_create_group refuses
 * such a tag, and would copy the program's attributes.
 */
#ifndef GPUIPC_COMPAT_SUBCOMMUNICATOR_H
#define GPUIPC_COMPAT_SUBCOMMUNICATOR_H

#include "ompi_config.h"

#include "ompi/communicator/communicator.h"

/* Collective over `ranks`, with messages of the negative `tag` on the parent. NULL on failure. */
static inline ompi_communicator_t *gpuipc_subcommunicator(ompi_communicator_t *parent, int *ranks,
                                                          int count, int tag)
{
    ompi_communicator_t *made = NULL;
#if OMPI_MAJOR_VERSION == 4
    int status = ompi_comm_set(&made, parent, count, ranks, 0, NULL, NULL, parent->error_handler,
                               false, NULL, NULL);
#else
    int status = ompi_comm_set(&made, parent, count, ranks, 0, NULL, NULL, parent->error_handler,
                               NULL, NULL, 0);
#endif
    if (status != OMPI_SUCCESS) {
        return NULL;
    }
    if (ompi_comm_nextcid(made, parent, NULL, &tag, NULL, false, OMPI_COMM_CID_GROUP) !=
        OMPI_SUCCESS) {
        OBJ_RELEASE(made);
        return NULL;
    }
    status = ompi_comm_activate(&made, parent, NULL, &tag, NULL, false, OMPI_COMM_CID_GROUP);
    return status == OMPI_SUCCESS ? made : NULL;
}

#endif
