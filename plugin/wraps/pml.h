/*
 * The wrap of the table through which Open MPI calls its PML. A device message with gaps becomes a
 * request of ours (pml_request.h), and so does a send that must follow one. All else is passed on.
 *
 * Where accelerator/gpuipc brings the GPU support, no other transport is known to take device
 * memory, save a UCX that was built for it. So their contiguous device messages are ours too.
 *
 * Open MPI's monitoring replaces the same table. The switch is `wrap_pml`.
 */
#ifndef GPUIPC_WRAPS_PML_H
#define GPUIPC_WRAPS_PML_H

#include <stdbool.h>

/* After the PML has been selected, and before any message. */
void gpuipc_pml_wrap(void);
bool gpuipc_pml_is_wrapped(void);
/* After the PML's end. It may be called without the other. */
void gpuipc_pml_restore(void);

#endif
