/*
 * Requests that stand for one of the PML's. A send is gathered, and then posted as bytes. A receive
 * is posted as bytes, and scattered when it has ended. One that is not packed is posted as it is,
 * unless it needs the host (host_copy.h).
 *
 * The PML orders sends as they are posted. So those that we hold are posted in their order, and a
 * later send to the same peer is held behind them. Any thread may call these.
 */
#ifndef GPUIPC_WRAPS_PML_REQUEST_H
#define GPUIPC_WRAPS_PML_REQUEST_H

#include "ompi_config.h"

#include "ompi/communicator/communicator.h"
#include "ompi/datatype/ompi_datatype.h"
#include "ompi/mca/pml/pml.h"

#include <stdatomic.h>

typedef struct {
    char *buffer;
    size_t count;
    ompi_datatype_t *type;
    int peer;
    int tag;
    ompi_communicator_t *comm;
    bool sends;
    mca_pml_base_send_mode_t mode;
    /* For a matched receive. */
    struct ompi_message_t **matched;
    /* Of one of its blocks. NULL if it has not been found on a device. */
    char *device_address;
    /* Its transport must get a copy on the host, even if it is not packed. */
    bool needs_host;
} gpuipc_pml_message_t;

/* The table as it was before the wrap. */
extern mca_pml_base_module_t gpuipc_pml_below;
extern _Atomic uint32_t gpuipc_pml_held_sends;

static inline bool gpuipc_pml_holds_sends(void)
{
    return atomic_load_explicit(&gpuipc_pml_held_sends, memory_order_acquire) > 0;
}

/* Whether gpuipc's own transport carries messages to and from that peer, which may be any source.
 */
bool gpuipc_pml_is_carried_by_us(ompi_communicator_t *comm, int peer);

/* Whether a send to that peer is held. A NULL communicator stands for every peer. */
bool gpuipc_pml_must_follow(const ompi_communicator_t *comm, int peer);
/* Waits until none is. Those that the card keeps waiting are posted unpacked. */
void gpuipc_pml_post_sends(const ompi_communicator_t *comm, int peer);

int gpuipc_pml_request_start(const gpuipc_pml_message_t *message, ompi_request_t **made);
/* Makes a persistent one. */
int gpuipc_pml_request_init(const gpuipc_pml_message_t *message, ompi_request_t **made);

/* Forgets those that the program has left unfinished. */
void gpuipc_pml_requests_close(void);

#endif
