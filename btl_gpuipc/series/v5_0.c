/* series.h for Open MPI 5.0. */
#include "btl_gpuipc.h"

#if OPAL_MAJOR_VERSION != 4

#    include "opal/mca/accelerator/base/base.h"
#    include "opal/mca/hwloc/hwloc-internal.h"
#    include "opal/mca/pmix/pmix-internal.h"
#    include "opal/mca/smsc/smsc.h"

#    include <stdlib.h>

#    pragma weak PMIx_Abort
#    pragma weak PMIx_Get
#    pragma weak PMIx_Info_destruct
#    pragma weak PMIx_Info_load
#    pragma weak PMIx_Put
#    pragma weak PMIx_Value_free
#    pragma weak PMIx_Value_unload
#    pragma weak mca_smsc
#    pragma weak opal_accelerator
#    pragma weak opal_accelerator_base_selected_component
#    pragma weak opal_output_check_verbosity
#    pragma weak opal_pmix_convert_jobid

int mca_btl_gpuipc_series_publish(void *data, size_t size)
{
    int status = OPAL_SUCCESS;
    OPAL_MODEX_SEND(status, PMIX_LOCAL, &mca_btl_gpuipc_component.btl_version, data, size);
    return status;
}

void *mca_btl_gpuipc_series_look_up(opal_proc_t *proc, size_t *size)
{
    void *data = NULL;
    int status = OPAL_SUCCESS;
    OPAL_MODEX_RECV_IMMEDIATE(status, &mca_btl_gpuipc_component.btl_version, &proc->proc_name,
                              &data, size);
    return status == OPAL_SUCCESS ? data : NULL;
}

void mca_btl_gpuipc_series_abort(void)
{
    (void) PMIx_Abort(EXIT_FAILURE, NULL, NULL, 0);
}

uint32_t mca_btl_gpuipc_series_job_size(void)
{
    return opal_process_info.num_procs;
}

static struct hwloc_topology *loaded(void)
{
    return opal_hwloc_topology;
}

static char *xml(void)
{
    opal_process_name_t job = {.jobid = OPAL_PROC_MY_NAME.jobid, .vpid = OPAL_VPID_WILDCARD};
    char *text = NULL;
    int status = OPAL_SUCCESS;
    OPAL_MODEX_RECV_VALUE_IMMEDIATE(status, PMIX_HWLOC_XML_V2, &job, &text, PMIX_STRING);
    return status == OPAL_SUCCESS ? text : NULL;
}

const gpuipc_topology_source_t mca_btl_gpuipc_series_topology = {.loaded = loaded, .xml = xml};

/* Open MPI has chosen the vendor whose GPUs it found, so following it starts nothing new. */
const gpuipc_device_t *mca_btl_gpuipc_series_driver(const gpuipc_vendor_t *wanted)
{
    const char *selected = opal_accelerator_base_selected_component.base_version.mca_component_name;
    const gpuipc_vendor_t *found = gpuipc_vendor_of_accelerator(selected);
    const gpuipc_vendor_t *vendor = wanted != NULL ? wanted : found;
    if (vendor == NULL) {
        gpuipc_error_set("Open MPI's accelerator component is \"%s\", not \"cuda\" or \"rocm\"",
                         selected);
        return NULL;
    }
    const gpuipc_device_t *device = gpuipc_vendor_load(vendor);
    if (device != NULL && vendor != found) {
        gpuipc_error_set("%s is loaded, but Open MPI's accelerator component is \"%s\", not \"%s\"",
                         vendor->name, selected, vendor->accelerator);
        return NULL;
    }
    return device;
}

static bool wrapped;
static opal_accelerator_base_module_t saved;
/* NULL if there was no context in MPI_Init. */
static opal_class_t *stream_class;
static opal_class_t *event_class;

/* NULL is host memory. osc/rdma would take Open MPI's error for a device, and refuse the window. */
static int check_addr(const void *address, int *device, uint64_t *flags)
{
    gpuipc_buffer_t buffer;
    if (flags == NULL) {
        return OPAL_ERR_BAD_PARAM;
    }
    bool on_device = mca_btl_gpuipc_convertor_check(address, &buffer);
    *device = on_device ? buffer.ordinal : MCA_ACCELERATOR_NO_DEVICE_ID;
    *flags = buffer.kind == GPUIPC_MEMORY_MANAGED ? MCA_ACCELERATOR_FLAGS_UNIFIED_MEMORY : 0;
    return on_device;
}

/* Serves as `mem_move` too. */
static int mem_copy(int to_device, int from_device, void *to, const void *from, size_t size,
                    opal_accelerator_transfer_type_t type)
{
    (void) to_device;
    (void) from_device;
    (void) type;
    if (to == NULL || from == NULL) {
        return OPAL_ERR_BAD_PARAM;
    }
    mca_btl_gpuipc_convertor_copy(to, from, size);
    return OPAL_SUCCESS;
}

/*
 * If a context exists in MPI_Init, ob1 makes streams and events in it, and destroys them in
 * MPI_Finalize, which crashes if the device was reset in between. So from our end on, objects of
 * their classes go without a destructor, and what they hold goes with its context.
 */
static void find_classes(void)
{
    opal_accelerator_stream_t *stream = NULL;
    opal_accelerator_event_t *event = NULL;
    if (opal_accelerator.create_stream(MCA_ACCELERATOR_NO_DEVICE_ID, &stream) != OPAL_SUCCESS) {
        return;
    }
    stream_class = stream->super.obj_class;
    OBJ_RELEASE(stream);
    if (opal_accelerator.create_event(MCA_ACCELERATOR_NO_DEVICE_ID, &event) == OPAL_SUCCESS) {
        event_class = event->super.obj_class;
        OBJ_RELEASE(event);
    }
}

static void drop_destructors(opal_class_t **class)
{
    if (*class != NULL) {
        (*class)->cls_destruct_array[0] = NULL;
        *class = NULL;
    }
}

void mca_btl_gpuipc_series_wrap(void)
{
    if (wrapped || !mca_btl_gpuipc.wrap_accelerator) {
        return;
    }
    wrapped = true;
    saved = opal_accelerator;
    find_classes();
    opal_accelerator.check_addr = check_addr;
    opal_accelerator.mem_copy = mem_copy;
    opal_accelerator.mem_move = mem_copy;
    atomic_store(&mca_btl_gpuipc.engine->receive_posts, &mca_btl_gpuipc.engine->posts);
}

void mca_btl_gpuipc_series_restore(void)
{
    if (wrapped) {
        wrapped = false;
        opal_accelerator.check_addr = saved.check_addr;
        opal_accelerator.mem_copy = saved.mem_copy;
        opal_accelerator.mem_move = saved.mem_move;
        drop_destructors(&stream_class);
        drop_destructors(&event_class);
    }
}

/* smsc has done so. */
void mca_btl_gpuipc_series_allow_copies(void)
{
}

mca_btl_gpuipc_single_copy_t *mca_btl_gpuipc_series_open_copies(opal_proc_t *proc, pid_t pid)
{
    (void) pid;
    if (mca_smsc == NULL || mca_smsc_base_has_feature(MCA_SMSC_FEATURE_REQUIRE_REGISTRATION)) {
        return NULL;
    }
    return (mca_btl_gpuipc_single_copy_t *) MCA_SMSC_CALL(get_endpoint, proc);
}

void mca_btl_gpuipc_series_close_copies(mca_btl_gpuipc_single_copy_t *process)
{
    MCA_SMSC_CALL(return_endpoint, (mca_smsc_endpoint_t *) process);
}

bool mca_btl_gpuipc_series_copy(mca_btl_gpuipc_single_copy_t *process, void *local, uint64_t remote,
                                size_t size, bool writes)
{
    mca_smsc_endpoint_t *endpoint = (mca_smsc_endpoint_t *) process;
    void *there = (void *) (uintptr_t) remote;
    return (writes ? MCA_SMSC_CALL(copy_to, endpoint, local, there, size, NULL)
                   : MCA_SMSC_CALL(copy_from, endpoint, local, there, size, NULL)) == OPAL_SUCCESS;
}

#endif
