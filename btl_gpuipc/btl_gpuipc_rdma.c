/*
 * Registrations, gets and puts. For a large message the sender's registration is an offer, and the
 * receiver gets. One that any peer may use is a window's, and btl_gpuipc_window.c has the rest.
 */
#include "btl_gpuipc.h"

#include "compat/ob1.h"
#include "wraps/device_copies.h"
#include "wraps/receive_lengths.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

struct mca_btl_base_registration_handle_t {
    gpuipc_offer_t offer;
};

static_assert(sizeof(mca_btl_base_registration_handle_t) <= MCA_BTL_REG_HANDLE_MAX_SIZE,
              "the handle fits in ob1's header");
const size_t mca_btl_gpuipc_handle_size = sizeof(mca_btl_base_registration_handle_t);

/* For memory that is only written to: the get finds out what it is. */
static mca_btl_base_registration_handle_t destination;

typedef struct {
    gpuipc_get_t super;
    mca_btl_gpuipc_endpoint_t *endpoint;
    mca_btl_gpuipc_completion_t completion;
} get_t;

void mca_btl_gpuipc_complete(const mca_btl_gpuipc_completion_t *completion,
                             mca_btl_gpuipc_endpoint_t *endpoint, int status)
{
    completion->callback(&mca_btl_gpuipc.super, endpoint, completion->local,
                         completion->local_handle, completion->context, completion->data, status);
}

mca_btl_base_registration_handle_t *mca_btl_gpuipc_register_mem(mca_btl_base_module_t *btl,
                                                                mca_btl_gpuipc_endpoint_t *endpoint,
                                                                void *base, size_t size,
                                                                uint32_t flags)
{
    (void) btl;
    if ((flags & MCA_BTL_REG_FLAG_REMOTE_READ) == 0) {
        return &destination;
    }
    mca_btl_base_registration_handle_t *handle = malloc(sizeof(*handle));
    if (handle != NULL && endpoint == MCA_BTL_ENDPOINT_ANY) {
        /* osc/rdma has just had the program's own address checked, and may then have rounded it. */
        gpuipc_offer_window(&gpuipc_runtime.engine->cache, &gpuipc_runtime.engine->gpus, base, size,
                            gpuipc_last_checked_address(), &handle->offer);
    } else if (handle != NULL) {
        gpuipc_message_offer(gpuipc_runtime.engine, endpoint->peer, base, size, &handle->offer);
        gpuipc_count(&gpuipc_runtime.counters, GPUIPC_COUNT_LARGE_SENDS, 1);
        gpuipc_count(&gpuipc_runtime.counters, GPUIPC_COUNT_LARGE_SEND_BYTES, size);
    }
    return handle;
}

int mca_btl_gpuipc_deregister_mem(mca_btl_base_module_t *btl,
                                  mca_btl_base_registration_handle_t *handle)
{
    (void) btl;
    if (handle != &destination) {
        free(handle);
    }
    return OPAL_SUCCESS;
}

static bool copy_host(gpuipc_get_t *get, void *local, uint64_t remote, size_t size)
{
    return mca_btl_gpuipc_endpoint_copy(((get_t *) get)->endpoint, local, remote, size, false);
}

static void done(gpuipc_get_t *finished, bool arrived)
{
    get_t *get = (get_t *) finished;
    if (!arrived && !gpuipc_ob1_survives_failed_get()) {
        gpuipc_fatal(&gpuipc_runtime.engine->env->report,
                     "cannot receive a large message: %s. From Open MPI 5.0.6 on it would be sent "
                     "in fragments",
                     gpuipc_error());
    }
    mca_btl_gpuipc_complete(&get->completion, get->endpoint, arrived ? OPAL_SUCCESS : OPAL_ERROR);
    free(get);
}

/* On an error, here or in the callback, ob1 has the message sent in fragments, and truncates it. */
int mca_btl_gpuipc_get(mca_btl_base_module_t *btl, mca_btl_gpuipc_endpoint_t *endpoint,
                       void *local_address, uint64_t remote_address,
                       mca_btl_base_registration_handle_t *local_handle,
                       mca_btl_base_registration_handle_t *remote_handle, size_t size, int flags,
                       int order, mca_btl_base_rdma_completion_fn_t callback, void *context,
                       void *data)
{
    (void) btl;
    (void) flags;
    (void) order;
    const mca_btl_gpuipc_completion_t completion = {local_address, local_handle, callback, context,
                                                    data};
    /* The handle may lie in a header, at any alignment. */
    gpuipc_offer_t offer;
    memcpy(&offer, (const void *) remote_handle, sizeof(offer));
    if (offer.for_window) {
        return mca_btl_gpuipc_window_access(endpoint, remote_address, &offer, size, false,
                                            &completion);
    }
    /* An overrun of a temporary would spoil other messages, so its length is never in doubt. */
    const gpuipc_temporary_t *temporary =
        gpuipc_temporary_at(gpuipc_runtime.temporaries, local_address);
    uint64_t room = temporary != NULL ? temporary->size : gpuipc_receive_length_at(local_address);
    get_t *get = size <= room ? malloc(sizeof(*get)) : NULL;
    if (get == NULL) {
        return OPAL_ERROR;
    }
    *get = (get_t){.super = {.copy = {.peer = endpoint->peer,
                                      .local = local_address,
                                      .remote = remote_address,
                                      .size = size,
                                      .offer = offer,
                                      .scatter = temporary != NULL ? temporary->scatter : NULL},
                             .local_posted = gpuipc_receives_are_noted(),
                             .remote_posted = true,
                             .copy_host = copy_host,
                             .done = done},
                   .endpoint = endpoint,
                   .completion = completion};
    if (!gpuipc_get_start(gpuipc_runtime.messages, &get->super)) {
        free(get);
        return OPAL_ERROR;
    }
    return OPAL_SUCCESS;
}

/* ob1 puts only for a receiver that cannot get. If it ever does, an error makes it send instead. */
int mca_btl_gpuipc_put(mca_btl_base_module_t *btl, mca_btl_gpuipc_endpoint_t *endpoint,
                       void *local_address, uint64_t remote_address,
                       mca_btl_base_registration_handle_t *local_handle,
                       mca_btl_base_registration_handle_t *remote_handle, size_t size, int flags,
                       int order, mca_btl_base_rdma_completion_fn_t callback, void *context,
                       void *data)
{
    (void) btl;
    (void) flags;
    (void) order;
    const mca_btl_gpuipc_completion_t completion = {local_address, local_handle, callback, context,
                                                    data};
    gpuipc_offer_t offer;
    memcpy(&offer, (const void *) remote_handle, sizeof(offer));
    return offer.for_window ? mca_btl_gpuipc_window_access(endpoint, remote_address, &offer, size,
                                                           true, &completion)
                            : OPAL_ERROR;
}
