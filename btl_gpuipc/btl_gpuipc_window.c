/*
 * Windows, as osc/rdma drives them. It does so only if gpuipc reaches every rank of the window.
 * They are then on one node, where it keeps its own state in shared memory, and holds a lock on the
 * target around every accumulate. So our atomic operations need no lock of their own.
 */
#include "btl_gpuipc.h"

#include "opal/mca/btl/base/base.h"
#include "opal/util/argv.h"

#include "compat/launcher.h"

#include <stdlib.h>
#include <string.h>

/* osc/rdma makes progress and tries again when there are more. */
enum {
    MOST_UNDER_WAY = 1024
};

typedef struct {
    union {
        gpuipc_access_t super;
        gpuipc_atomic_t atomic;
    };
    mca_btl_gpuipc_endpoint_t *endpoint;
    mca_btl_gpuipc_completion_t completion;
} access_t;

static bool copy_host(gpuipc_get_t *get, void *local, uint64_t remote, size_t size)
{
    return mca_btl_gpuipc_endpoint_copy(((access_t *) get)->endpoint, local, remote, size,
                                        get->copy.writes);
}

static void done(gpuipc_access_t *finished)
{
    access_t *access = (access_t *) finished;
    atomic_fetch_sub_explicit(&mca_btl_gpuipc.accesses, 1, memory_order_relaxed);
    mca_btl_gpuipc_complete(&access->completion, access->endpoint, OPAL_SUCCESS);
    free(access);
}

/* A registration handle is an offer. */
static access_t *prepare(mca_btl_gpuipc_endpoint_t *endpoint, uint64_t remote, const void *offer,
                         size_t size, const mca_btl_gpuipc_completion_t *completion)
{
    if (atomic_load_explicit(&mca_btl_gpuipc.accesses, memory_order_relaxed) >= MOST_UNDER_WAY) {
        return NULL;
    }
    access_t *access = malloc(sizeof(*access));
    if (access != NULL) {
        atomic_fetch_add_explicit(&mca_btl_gpuipc.accesses, 1, memory_order_relaxed);
        access->super = (gpuipc_access_t){.get = {.copy = {.peer = endpoint->peer,
                                                           .local = completion->local,
                                                           .remote = remote,
                                                           .size = size},
                                                  .copy_host = copy_host},
                                          .windows = gpuipc_runtime.windows,
                                          .done = done};
        memcpy(&access->super.get.copy.offer, offer, sizeof(gpuipc_offer_t));
        access->endpoint = endpoint;
        access->completion = *completion;
    }
    return access;
}

int mca_btl_gpuipc_window_access(mca_btl_gpuipc_endpoint_t *endpoint, uint64_t remote,
                                 const gpuipc_offer_t *offer, size_t size, bool writes,
                                 const mca_btl_gpuipc_completion_t *completion)
{
    if (size == 0) {
        mca_btl_gpuipc_complete(completion, endpoint, OPAL_SUCCESS);
        return OPAL_SUCCESS;
    }
    access_t *access = prepare(endpoint, remote, offer, size, completion);
    if (access == NULL) {
        return OPAL_ERR_OUT_OF_RESOURCE;
    }
    access->super.get.copy.writes = writes;
    gpuipc_access_start(&access->super);
    return OPAL_SUCCESS;
}

static int start_atomic(mca_btl_gpuipc_endpoint_t *endpoint, uint64_t remote, const void *offer,
                        int flags, gpuipc_operation_t operation,
                        const mca_btl_gpuipc_completion_t *completion)
{
    if ((flags & ~MCA_BTL_ATOMIC_FLAG_32BIT) != 0) {
        return OPAL_ERR_NOT_SUPPORTED;
    }
    access_t *access = prepare(endpoint, remote, offer,
                               flags != 0 ? sizeof(uint32_t) : sizeof(uint64_t), completion);
    if (access == NULL) {
        return OPAL_ERR_OUT_OF_RESOURCE;
    }
    access->atomic.operation = operation;
    gpuipc_atomic_start(&access->atomic);
    return OPAL_SUCCESS;
}

static bool kind_of(mca_btl_base_atomic_op_t op, gpuipc_atomic_kind_t *kind)
{
    static const mca_btl_base_atomic_op_t ops[] = {[GPUIPC_ATOMIC_ADD] = MCA_BTL_ATOMIC_ADD,
                                                   [GPUIPC_ATOMIC_AND] = MCA_BTL_ATOMIC_AND,
                                                   [GPUIPC_ATOMIC_OR] = MCA_BTL_ATOMIC_OR,
                                                   [GPUIPC_ATOMIC_XOR] = MCA_BTL_ATOMIC_XOR,
                                                   [GPUIPC_ATOMIC_SWAP] = MCA_BTL_ATOMIC_SWAP};
    for (*kind = GPUIPC_ATOMIC_ADD; *kind <= GPUIPC_ATOMIC_SWAP; (*kind)++) {
        if (ops[*kind] == op) {
            return true;
        }
    }
    return false;
}

/*
 * When we refuse, osc/rdma gets, reduces and puts all elements at once. That is faster on a device,
 * and right for a minimum or maximum, of which we are not told whether it is signed.
 */
int mca_btl_gpuipc_fetch_and_op(mca_btl_base_module_t *btl, mca_btl_gpuipc_endpoint_t *endpoint,
                                void *local_address, uint64_t remote_address,
                                mca_btl_base_registration_handle_t *local_handle,
                                mca_btl_base_registration_handle_t *remote_handle,
                                mca_btl_base_atomic_op_t op, uint64_t operand, int flags, int order,
                                mca_btl_base_rdma_completion_fn_t callback, void *context,
                                void *data)
{
    (void) btl;
    (void) order;
    const mca_btl_gpuipc_completion_t completion = {local_address, local_handle, callback, context,
                                                    data};
    gpuipc_operation_t operation = {.operand = operand};
    gpuipc_offer_t offer;
    memcpy(&offer, (const void *) remote_handle, sizeof(offer));
    if (offer.source != GPUIPC_SOURCE_HOST || !kind_of(op, &operation.kind)) {
        return OPAL_ERR_NOT_SUPPORTED;
    }
    return start_atomic(endpoint, remote_address, &offer, flags, operation, &completion);
}

int mca_btl_gpuipc_compare_and_swap(mca_btl_base_module_t *btl, mca_btl_gpuipc_endpoint_t *endpoint,
                                    void *local_address, uint64_t remote_address,
                                    mca_btl_base_registration_handle_t *local_handle,
                                    mca_btl_base_registration_handle_t *remote_handle,
                                    uint64_t compare, uint64_t value, int flags, int order,
                                    mca_btl_base_rdma_completion_fn_t callback, void *context,
                                    void *data)
{
    (void) btl;
    (void) order;
    const mca_btl_gpuipc_completion_t completion = {local_address, local_handle, callback, context,
                                                    data};
    if (!MCA_BTL_GPUIPC_SWAPS_ARE_LOCKED) {
        return OPAL_ERR_NOT_SUPPORTED;
    }
    const gpuipc_operation_t operation = {GPUIPC_ATOMIC_SWAP_IF_EQUAL, value, compare};
    return start_atomic(endpoint, remote_address, remote_handle, flags, operation, &completion);
}

/* osc/rdma takes a transport of its parameter `btls` before it looks at the others. */
static bool another_is_preferred(void)
{
    const char **list = NULL;
    int index = mca_base_var_find("ompi", "osc", "rdma", "btls");
    if (index < 0 || mca_base_var_get_value(index, &list, NULL, NULL) != OPAL_SUCCESS ||
        list == NULL) {
        return false;
    }
    char **names = opal_argv_split(*list != NULL ? *list : "", ',');
    bool preferred = false;
    mca_btl_base_selected_module_t *other = NULL;
    OPAL_LIST_FOREACH(other, &mca_btl_base_modules_initialized, mca_btl_base_selected_module_t)
    {
        const mca_btl_base_module_t *btl = other->btl_module;
        for (char **name = names; name != NULL && *name != NULL; name++) {
            preferred |= btl != &mca_btl_gpuipc.super &&
                         (btl->btl_flags & MCA_BTL_FLAGS_ATOMIC_FOPS) != 0 &&
                         strcmp(*name, btl->btl_component->btl_version.mca_component_name) == 0;
        }
    }
    opal_argv_free(names);
    return preferred;
}

/*
 * osc/rdma accepts device memory for any window once one transport has the flag, and crashes on it
 * where it then uses another. So the flag is up only while we reach everybody that we know of.
 */
void mca_btl_gpuipc_windows_review(void)
{
    mca_btl_gpuipc_module_t *module = &mca_btl_gpuipc;
    uint32_t reached = 0;
    for (const mca_btl_gpuipc_endpoint_t *endpoint = module->endpoints; endpoint != NULL;
         endpoint = endpoint->next) {
        reached += endpoint->proc->proc_name.jobid == OPAL_PROC_MY_NAME.jobid;
    }
    uint32_t flags = module->super.btl_flags | MCA_BTL_GPUIPC_HOST_WINDOWS;
    flags &= ~(uint32_t) MCA_BTL_GPUIPC_DEVICE_WINDOWS;
    if (gpuipc_runtime.env.device != NULL && !module->knows_strangers &&
        reached == gpuipc_launcher_job_size() && !another_is_preferred()) {
        flags |= MCA_BTL_GPUIPC_DEVICE_WINDOWS;
    }
    module->super.btl_flags = flags;
}
