/*
 * Windows, as osc/rdma drives them. It does so only if gpuipc reaches every rank of the window.
 * They are then on one node, where it keeps its own state in shared memory, and holds a lock on the
 * target around every accumulate. So an atomic operation can be a get and a put.
 */
#include "btl_gpuipc.h"

#include "opal/mca/btl/base/base.h"
#include "opal/util/argv.h"

#include "transfer/access.h"

#include <stdlib.h>
#include <string.h>

/* osc/rdma makes progress and tries again when there are more. */
enum {
    MOST_UNDER_WAY = 1024
};

typedef struct {
    gpuipc_access_t super;
    mca_btl_gpuipc_endpoint_t *endpoint;
    mca_btl_gpuipc_completion_t completion;
    /* For an atomic operation, whose `compare` counts if it `swaps`. */
    bool swaps;
    uint64_t compare;
    uint64_t operand;
    uint64_t value;
} access_t;

static bool copy_host(gpuipc_access_t *access, void *local, uint64_t remote, size_t size)
{
    return mca_btl_gpuipc_endpoint_copy(((access_t *) access)->endpoint, local, remote, size,
                                        access->writes);
}

static void done(gpuipc_access_t *finished)
{
    access_t *access = (access_t *) finished;
    atomic_fetch_sub_explicit(&mca_btl_gpuipc.accesses, 1, memory_order_relaxed);
    mca_btl_gpuipc_complete(&access->completion, access->endpoint, OPAL_SUCCESS);
    free(access);
}

/* A registration handle is a region. */
static access_t *prepare(mca_btl_gpuipc_endpoint_t *endpoint, uint64_t remote, const void *region,
                         size_t size, const mca_btl_gpuipc_completion_t *completion)
{
    if (atomic_load_explicit(&mca_btl_gpuipc.accesses, memory_order_relaxed) >= MOST_UNDER_WAY) {
        return NULL;
    }
    access_t *access = malloc(sizeof(*access));
    if (access != NULL) {
        atomic_fetch_add_explicit(&mca_btl_gpuipc.accesses, 1, memory_order_relaxed);
        access->super.peer = endpoint->peer;
        access->super.local = completion->local;
        access->super.remote = remote;
        access->super.size = size;
        access->super.copy_host = copy_host;
        access->super.done = done;
        memcpy(&access->super.region, region, sizeof(access->super.region));
        access->endpoint = endpoint;
        access->completion = *completion;
    }
    return access;
}

int mca_btl_gpuipc_window_access(mca_btl_gpuipc_endpoint_t *endpoint, uint64_t remote,
                                 const gpuipc_region_t *region, size_t size, bool writes,
                                 const mca_btl_gpuipc_completion_t *completion)
{
    if (size == 0) {
        mca_btl_gpuipc_complete(completion, endpoint, OPAL_SUCCESS);
        return OPAL_SUCCESS;
    }
    access_t *access = prepare(endpoint, remote, region, size, completion);
    if (access == NULL) {
        return OPAL_ERR_OUT_OF_RESOURCE;
    }
    access->super.writes = writes;
    gpuipc_access_start(mca_btl_gpuipc.engine, &access->super);
    return OPAL_SUCCESS;
}

/* osc/rdma may swap a word of which it holds only a part, so only bytes that change are written. */
static void modify(gpuipc_access_t *fetched)
{
    access_t *access = (access_t *) fetched;
    const uint64_t old = access->value;
    memcpy(access->completion.local, &old, sizeof(old));
    access->value = !access->swaps           ? old + access->operand
                    : old == access->compare ? access->operand
                                             : old;
    if (access->value == old) {
        done(fetched);
        return;
    }
    const char *before = (const char *) &old;
    while (fetched->local[fetched->size - 1] == before[fetched->size - 1]) {
        fetched->size--;
    }
    for (; *fetched->local == *before; before++) {
        fetched->local++;
        fetched->remote++;
        fetched->size--;
    }
    fetched->writes = true;
    fetched->done = done;
    gpuipc_access_start(mca_btl_gpuipc.engine, fetched);
}

static int start_atomic(access_t *access, bool swaps, uint64_t compare, uint64_t operand)
{
    if (access == NULL) {
        return OPAL_ERR_OUT_OF_RESOURCE;
    }
    access->swaps = swaps;
    access->compare = compare;
    access->operand = operand;
    access->super.local = (char *) &access->value;
    access->super.writes = false;
    access->super.done = modify;
    gpuipc_access_start(mca_btl_gpuipc.engine, &access->super);
    return OPAL_SUCCESS;
}

/* When we refuse, osc/rdma gets, reduces and puts by itself. */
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
    if (op != MCA_BTL_ATOMIC_ADD || flags != 0) {
        return OPAL_ERR_NOT_SUPPORTED;
    }
    return start_atomic(
        prepare(endpoint, remote_address, remote_handle, sizeof(uint64_t), &completion), false, 0,
        operand);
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
    if (flags != 0) {
        return OPAL_ERR_NOT_SUPPORTED;
    }
    return start_atomic(
        prepare(endpoint, remote_address, remote_handle, sizeof(uint64_t), &completion), true,
        compare, value);
}

/* osc/rdma takes a transport of its parameter `btls` before it looks at the others. */
static bool another_is_preferred(void)
{
    const char **list = NULL;
    int index = mca_base_var_find("ompi", "osc", "rdma", "btls");
    if (index < 0 || mca_base_var_get_value(index, &list, NULL, NULL) != OPAL_SUCCESS) {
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
    if (module->env.device != NULL && !module->knows_strangers &&
        reached == mca_btl_gpuipc_series_job_size() && !another_is_preferred()) {
        flags |= MCA_BTL_GPUIPC_DEVICE_WINDOWS;
    }
    module->super.btl_flags = flags;
}
