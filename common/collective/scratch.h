/* How the spans that peers cannot work on go through a rank's scratch, a chunk in each round. */
#ifndef GPUIPC_COLLECTIVE_SCRATCH_H
#define GPUIPC_COLLECTIVE_SCRATCH_H

#include "collective/work.h"

/*
 * Takes a part of a scratch of `size` bytes for the sides that `own` has in scratch, and writes the
 * places of their spans there. Sets the error on failure.
 */
bool gpuipc_scratch_lay_out(const gpuipc_call_t *call, const gpuipc_work_t *work, uint64_t size,
                            gpuipc_scratch_t *scratch, gpuipc_descriptor_t *own);

/* Starts one round's copies between the program's buffer and the scratch. A failure ends the job.
 */
void gpuipc_scratch_copy(const gpuipc_call_t *call, const gpuipc_work_t *work, int side,
                         uint64_t round);

#endif
