/*
 * The wrap of the table through which Open MPI calls its PML. A device message with gaps becomes a
 * request of ours (pml_request.h), and so does a send that must follow one. All else is passed on.
 * Open MPI's monitoring replaces the same table. The switch is `wrap_pml`.
 */
#ifndef GPUIPC_WRAPS_PML_H
#define GPUIPC_WRAPS_PML_H

/* After the PML has been selected, and before any message. */
void gpuipc_pml_wrap(void);
/* After the PML's end. It may be called without the other. */
void gpuipc_pml_restore(void);

#endif
