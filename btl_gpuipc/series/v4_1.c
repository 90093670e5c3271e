/* series.h for Open MPI 4.1. */
#include "btl_gpuipc.h"

#if OPAL_MAJOR_VERSION == 4

#    include "opal/mca/btl/base/base.h"
#    include "opal/mca/pmix/pmix.h"
#    include "opal/runtime/opal_params.h"

#    include "util/library.h"

#    include <stdlib.h>
#    include <string.h>
#    include <sys/prctl.h>
#    include <sys/uio.h>

#    pragma weak opal_output_verbose
#    pragma weak opal_pmix
#    pragma weak opal_pmix_verbose_output
#    pragma weak opal_value_t_class
#    pragma weak opal_value_unload

int mca_btl_gpuipc_series_publish(void *data, size_t size)
{
    int status = OPAL_SUCCESS;
    OPAL_MODEX_SEND(status, OPAL_PMIX_LOCAL, &mca_btl_gpuipc_component.btl_version, data,
                    (int32_t) size)
    return status;
}

/* Without waiting for a key that may never come. */
static void *look_up(const opal_process_name_t *name, const char *key, opal_data_type_t type)
{
    void *value = NULL;
    int status = OPAL_SUCCESS;
    OPAL_MODEX_RECV_VALUE_IMMEDIATE(status, key, name, &value, type)
    return status == OPAL_SUCCESS ? value : NULL;
}

void *mca_btl_gpuipc_series_look_up(opal_proc_t *proc, size_t *size)
{
    char *key = mca_base_component_to_string(&mca_btl_gpuipc_component.btl_version);
    opal_byte_object_t *object =
        key != NULL ? look_up(&proc->proc_name, key, OPAL_BYTE_OBJECT) : NULL;
    void *bytes = object != NULL ? object->bytes : NULL;
    *size = object != NULL ? (size_t) object->size : 0;
    free(object);
    free(key);
    return bytes;
}

void mca_btl_gpuipc_series_abort(void)
{
    (void) opal_pmix.abort(EXIT_FAILURE, "gpuipc", NULL);
}

/* Only device windows depend on it. */
uint32_t mca_btl_gpuipc_series_job_size(void)
{
    return UINT32_MAX;
}

static struct hwloc_topology *loaded(void)
{
    return (struct hwloc_topology *) opal_hwloc_topology;
}

static char *xml(void)
{
    opal_process_name_t job = {.jobid = OPAL_PROC_MY_NAME.jobid, .vpid = OPAL_VPID_WILDCARD};
    return look_up(&job, OPAL_PMIX_HWLOC_XML_V2, OPAL_STRING);
}

const gpuipc_topology_source_t mca_btl_gpuipc_series_topology = {.loaded = loaded, .xml = xml};

const gpuipc_device_t *mca_btl_gpuipc_series_driver(const gpuipc_vendor_t *wanted)
{
    const gpuipc_vendor_t *cuda = gpuipc_vendor_named("cuda");
    if (wanted != NULL && wanted != cuda) {
        gpuipc_error_set("Open MPI 4.1 knows no %s buffers", wanted->name);
        return NULL;
    }
    if (!opal_cuda_support) {
        gpuipc_error_set(OPAL_CUDA_SUPPORT ? "opal_cuda_support is off"
                                           : "this Open MPI was built without CUDA");
        return NULL;
    }
    return gpuipc_vendor_load(cuda);
}

#    if OPAL_CUDA_SUPPORT

#        include "opal/datatype/opal_datatype_cuda.h"

#        pragma weak opal_cuda_add_initialization_function
#        pragma weak opal_cuda_check_bufs

static bool wrapped;
static bool table_is_ours;

/* Marked as unified, managed memory would never reach our get. */
static int is_gpu_buffer(const void *address, opal_convertor_t *convertor)
{
    (void) convertor;
    gpuipc_buffer_t buffer;
    return wrapped && address != NULL && mca_btl_gpuipc_convertor_check(address, &buffer);
}

static int copy(void *to, const void *from, size_t size)
{
    mca_btl_gpuipc_convertor_copy(to, from, size);
    return 0;
}

static int copy_async(void *to, const void *from, size_t size, opal_convertor_t *convertor)
{
    (void) convertor;
    return copy(to, from, size);
}

static int move(void *to, void *from, size_t size)
{
    return copy(to, from, size);
}

static int fill_table(opal_common_cuda_function_table_t *table)
{
    *table = (opal_common_cuda_function_table_t){.gpu_is_gpu_buffer = is_gpu_buffer,
                                                 .gpu_cu_memcpy_async = copy_async,
                                                 .gpu_cu_memcpy = copy,
                                                 .gpu_memmove = move};
    table_is_ours = true;
    return 0;
}

/* Open MPI's own table exists only if a transport asks for it. ob1 has loaded the library. */
static bool ask_for_own_table(void)
{
    static const char name[] = "mca_common_cuda_stage_one_init";
    int (*start)(void) = NULL;
    void *library = dlopen("libmca_common_cuda.so.40", RTLD_LAZY | RTLD_NOLOAD);
    return gpuipc_find_function(library != NULL ? library : RTLD_DEFAULT, name, &start) &&
           start() == 0;
}

/* The table is filled once, at its first use, by whoever registered last. It cannot be put back. */
void mca_btl_gpuipc_series_wrap(void)
{
    if (wrapped) {
        return;
    }
    wrapped = true;
    if (!mca_btl_gpuipc.wrap_accelerator && ask_for_own_table()) {
        return;
    }
    opal_cuda_add_initialization_function(fill_table);
    (void) opal_cuda_check_bufs(NULL, NULL);
    if (!table_is_ours) {
        gpuipc_log(&mca_btl_gpuipc.env.report, GPUIPC_LOG_DECISION,
                   "Open MPI had chosen its device copies already");
        return;
    }
    atomic_store(&mca_btl_gpuipc.engine->receive_posts, &mca_btl_gpuipc.engine->posts);
    /* Asynchronous copies need streams and events that only Open MPI's own table sets up. */
    mca_btl_base_selected_module_t *other = NULL;
    OPAL_LIST_FOREACH(other, &mca_btl_base_modules_initialized, mca_btl_base_selected_module_t)
    {
        other->btl_module->btl_flags &=
            ~(uint32_t) (MCA_BTL_FLAGS_CUDA_COPY_ASYNC_SEND | MCA_BTL_FLAGS_CUDA_COPY_ASYNC_RECV);
    }
}

void mca_btl_gpuipc_series_restore(void)
{
    wrapped = false;
}

#    else

void mca_btl_gpuipc_series_wrap(void)
{
}

void mca_btl_gpuipc_series_restore(void)
{
}

#    endif

/* There is no smsc, so this is Linux's cross-memory attach, under the switch of btl/vader's. */
struct mca_btl_gpuipc_single_copy {
    pid_t pid;
};

static bool copies_are_forbidden(void)
{
    const char *mechanism = getenv("OMPI_MCA_btl_vader_single_copy_mechanism");
    return mechanism != NULL && strcmp(mechanism, "cma") != 0;
}

/* Yama admits only a process's ancestors unless it is told otherwise. */
void mca_btl_gpuipc_series_allow_copies(void)
{
    if (!copies_are_forbidden()) {
        (void) prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    }
}

mca_btl_gpuipc_single_copy_t *mca_btl_gpuipc_series_open_copies(opal_proc_t *proc, pid_t pid)
{
    (void) proc;
    mca_btl_gpuipc_single_copy_t *process =
        copies_are_forbidden() ? NULL : malloc(sizeof(*process));
    if (process != NULL) {
        process->pid = pid;
    }
    return process;
}

void mca_btl_gpuipc_series_close_copies(mca_btl_gpuipc_single_copy_t *process)
{
    free(process);
}

/* One call moves at most 2 GiB. */
bool mca_btl_gpuipc_series_copy(mca_btl_gpuipc_single_copy_t *process, void *local, uint64_t remote,
                                size_t size, bool writes)
{
    for (size_t done = 0; done < size;) {
        const struct iovec here = {(char *) local + done, size - done};
        const struct iovec there = {(void *) (uintptr_t) (remote + done), size - done};
        ssize_t moved =
            (writes ? process_vm_writev : process_vm_readv)(process->pid, &here, 1, &there, 1, 0);
        if (moved <= 0) {
            return false;
        }
        done += (size_t) moved;
    }
    return true;
}

#endif
