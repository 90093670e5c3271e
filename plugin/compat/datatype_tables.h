/*
 * The tables of irregular datatypes. Each is made once and kept, by an attribute, until its type is
 * freed or others need its room. Any thread may call it.
 */
#ifndef GPUIPC_COMPAT_DATATYPE_TABLES_H
#define GPUIPC_COMPAT_DATATYPE_TABLES_H

#include "ompi_config.h"

#include "ompi/datatype/ompi_datatype.h"

#include "layout/table.h"

/* Of one element. The caller holds it. NULL if it would be too long to keep. */
gpuipc_table_t *gpuipc_table_of(ompi_datatype_t *type);

/* At the end of MPI, while the runtime still runs. */
void gpuipc_datatype_tables_close(void);

#endif
