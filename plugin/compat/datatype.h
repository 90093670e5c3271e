/* Reads a layout out of Open MPI's description of a datatype. That is too quick to need a cache. */
#ifndef GPUIPC_COMPAT_DATATYPE_H
#define GPUIPC_COMPAT_DATATYPE_H

#include "opal_config.h"

#include "opal/datatype/opal_datatype.h"

#include "layout/layout.h"

/*
 * For `count` elements of a committed type with data. `first` is from the buffer to byte 0. False
 * if the blocks differ in size, or do not lie at a few nested strides.
 */
bool gpuipc_layout_of(const opal_datatype_t *type, size_t count, gpuipc_layout_t *layout,
                      int64_t *first);

#endif
