/* Copies to and from the host memory of another process. Opening gives NULL if there is no way. */
#ifndef GPUIPC_COMPAT_SINGLE_COPY_H
#define GPUIPC_COMPAT_SINGLE_COPY_H

#include "opal_config.h"

#include "opal/util/proc.h"

typedef struct gpuipc_single_copy gpuipc_single_copy_t;

void gpuipc_single_copy_allow(void);
gpuipc_single_copy_t *gpuipc_single_copy_open(opal_proc_t *proc, pid_t pid);
void gpuipc_single_copy_close(gpuipc_single_copy_t *process);
bool gpuipc_single_copy(gpuipc_single_copy_t *process, void *local, uint64_t remote, size_t size,
                        bool writes);

#endif
