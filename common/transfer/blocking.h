/*
 * Copies between any two kinds of memory that are over when they return. They carry eager messages
 * and Open MPI's packing. Any thread may call them. A failure of the driver ends the job.
 *
 * In a process where one thread at a time is inside MPI, nobody can look at a receive buffer while
 * the engine delivers records. Small copies to the device are then only started, and waited for
 * together: before the delivery ends, and before anything else touches device memory.
 */
#ifndef GPUIPC_TRANSFER_BLOCKING_H
#define GPUIPC_TRANSFER_BLOCKING_H

#include "transfer/engine.h"

/* For deferred copies and batches. The bounce buffer's other half is for the device's `copy_in`. */
#define GPUIPC_BLOCKING_ROOM (GPUIPC_COPY_IN_ROOM / 2)

/* The two ranges may overlap. */
void gpuipc_blocking_copy(gpuipc_engine_t *engine, void *to, const void *from, size_t size);

/* Waits for the copies that were only started. */
void gpuipc_blocking_finish(gpuipc_engine_t *engine);

/* Returns the buffer's gpu, with its lock held and with a home. */
gpuipc_gpu_t *gpuipc_blocking_lock(gpuipc_engine_t *engine, const gpuipc_buffer_t *buffer);

#endif
