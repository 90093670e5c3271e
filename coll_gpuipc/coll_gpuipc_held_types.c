/*
 * The datatypes of a call that may go below. Open MPI does not hold them for a persistent request.
 * It also copies a rank's own block with the processor unless the buffer argument lies on a device,
 * so a buffer such as MPI_BOTTOM is moved to its data, and its types the other way.
 */
#include "coll_gpuipc.h"

#include "compat/datatype.h"

static ompi_datatype_t *hold(ompi_datatype_t *type, int64_t shift)
{
    if (shift != 0 && type->super.size > 0) {
        return gpuipc_datatype_move(type, 1, -shift);
    }
    OBJ_RETAIN(type);
    return type;
}

void mca_coll_gpuipc_hold_types(mca_coll_gpuipc_held_types_t *held, mca_coll_gpuipc_args_t *args)
{
    const mca_coll_gpuipc_args_t given = *args;
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        mca_coll_gpuipc_buffer_t *buffer = side == GPUIPC_SEND ? &args->send : &args->receive;
        held->counts[side] = 0;
        if (!mca_coll_gpuipc_uses_buffer(&given, side)) {
            continue;
        }
        int64_t shift = mca_coll_gpuipc_find_shift(&given, side);
        buffer->buffer = (void *) ((uintptr_t) buffer->buffer + (uintptr_t) shift);
        held->counts[side] = buffer->types != NULL ? ompi_comm_size(args->comm) : 1;
        for (int i = 0; i < held->counts[side]; i++) {
            held->types[side][i] =
                hold(buffer->types != NULL ? buffer->types[i] : buffer->type, shift);
        }
        if (buffer->types != NULL) {
            buffer->types = held->types[side];
        } else {
            buffer->type = held->types[side][0];
        }
    }
}

void mca_coll_gpuipc_release_types(mca_coll_gpuipc_held_types_t *held)
{
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        for (int i = 0; i < held->counts[side]; i++) {
            OBJ_RELEASE(held->types[side][i]);
        }
    }
}
