/* Large messages: the sender's registration is an offer, and the receiver gets. */
#include "btl_gpuipc.h"

#include "transfer/get.h"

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
    mca_btl_base_registration_handle_t *local_handle;
    mca_btl_base_rdma_completion_fn_t callback;
    void *context;
    void *data;
} get_t;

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
    if (handle != NULL) {
        bool for_one = endpoint != NULL && endpoint != MCA_BTL_ENDPOINT_ANY;
        gpuipc_offer(mca_btl_gpuipc.engine, for_one ? endpoint->peer : NULL, base, size,
                     &handle->offer);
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

static bool read_peer(gpuipc_get_t *get)
{
    return mca_btl_gpuipc_endpoint_copy(((get_t *) get)->endpoint, get->local, get->remote,
                                        get->size, false);
}

static void done(gpuipc_get_t *finished, bool arrived)
{
    get_t *get = (get_t *) finished;
    get->callback(&mca_btl_gpuipc.super, get->endpoint, finished->local, get->local_handle,
                  get->context, get->data, arrived ? OPAL_SUCCESS : OPAL_ERROR);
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
    get_t *get = malloc(sizeof(*get));
    if (get == NULL) {
        return OPAL_ERROR;
    }
    *get = (get_t){.super = {.peer = endpoint->peer,
                             .local = local_address,
                             .remote = remote_address,
                             .size = size,
                             .read_peer = read_peer,
                             .done = done},
                   .endpoint = endpoint,
                   .local_handle = local_handle,
                   .callback = callback,
                   .context = context,
                   .data = data};
    /* The handle lies in a header, at any alignment. */
    memcpy(&get->super.offer, (const void *) remote_handle, sizeof(get->super.offer));
    if (!gpuipc_get_start(mca_btl_gpuipc.engine, &get->super)) {
        free(get);
        return OPAL_ERROR;
    }
    return OPAL_SUCCESS;
}
