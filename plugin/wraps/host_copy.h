/*
 * A device message in ordinary host memory, for a transport that may not take it from the device.
 * It serves where the message is not packed into a temporary, and its copy waits for the GPU. The
 * caller owns the object, and zeroes it once.
 */
#ifndef GPUIPC_WRAPS_HOST_COPY_H
#define GPUIPC_WRAPS_HOST_COPY_H

#include "wraps/pml_request.h"

typedef struct {
    /* NULL while there is none. */
    char *bytes;
    gpuipc_pml_message_t on_device;
    /* Of a receive under ob1, which lets a transport overrun a buffer that has none. */
    ompi_datatype_t *type_with_gap;
} gpuipc_host_copy_t;

/* Counts a message that needs the host, and gives the node's one warning if another PML would help.
 */
void gpuipc_host_copy_count(const gpuipc_pml_message_t *message, size_t size);

/* Turns the message, whose buffer argument is on the device, into one of bytes on the host. */
void gpuipc_host_copy_begin(gpuipc_host_copy_t *copy, gpuipc_pml_message_t *message);
/* Brings the received bytes to the device. It does nothing if there is no copy. */
void gpuipc_host_copy_end(gpuipc_host_copy_t *copy, size_t received);

#endif
