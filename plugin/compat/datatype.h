/* What we read of Open MPI's description of a datatype. Every type is committed, and has data. */
#ifndef GPUIPC_COMPAT_DATATYPE_H
#define GPUIPC_COMPAT_DATATYPE_H

#include "ompi_config.h"

#include "ompi/datatype/ompi_datatype.h"

#include "gpu/layout.h"

enum {
    GPUIPC_DATATYPE_SAMPLES = 64
};

/*
 * For `count` elements. `first` is from the buffer to the layout's address. The caller holds its
 * table, if it has one. False if that would be too long to keep.
 */
bool gpuipc_layout_of(ompi_datatype_t *type, size_t count, gpuipc_layout_t *layout, int64_t *first);

/* The places of the lowest block and of others all over the type. Returns how many. */
size_t gpuipc_datatype_sample(const opal_datatype_t *type, int64_t places[GPUIPC_DATATYPE_SAMPLES]);

/* A new type, of `count` elements that lie `distance` further. The caller releases it. */
ompi_datatype_t *gpuipc_datatype_move(const ompi_datatype_t *type, size_t count, int64_t distance);

/* A new type of `size` bytes, with a gap of one before the last. The caller releases it. */
ompi_datatype_t *gpuipc_datatype_with_gap(size_t size);

/* After a receive of such a type into `bytes`: joins the last byte to the others. */
static inline void gpuipc_datatype_close_gap(const ompi_datatype_t *with_gap, char *bytes)
{
    bytes[with_gap->super.size - 1] = bytes[with_gap->super.size];
}

#endif
