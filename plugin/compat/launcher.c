#include "compat/launcher.h"

#include <stdlib.h>

#if OPAL_MAJOR_VERSION == 4

#    include "opal/mca/pmix/pmix.h"

#    pragma weak opal_output_verbose
#    pragma weak opal_pmix
#    pragma weak opal_pmix_verbose_output
#    pragma weak opal_value_t_class
#    pragma weak opal_value_unload

int gpuipc_launcher_publish(const mca_base_component_t *key, void *data, size_t size,
                            bool to_every_node)
{
    int status = OPAL_SUCCESS;
    OPAL_MODEX_SEND(status, to_every_node ? OPAL_PMIX_GLOBAL : OPAL_PMIX_LOCAL, key, data,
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

void *gpuipc_launcher_look_up(const mca_base_component_t *key, opal_proc_t *proc, size_t *size)
{
    char *name = mca_base_component_to_string(key);
    opal_byte_object_t *object =
        name != NULL ? look_up(&proc->proc_name, name, OPAL_BYTE_OBJECT) : NULL;
    void *bytes = object != NULL ? object->bytes : NULL;
    *size = object != NULL ? (size_t) object->size : 0;
    free(object);
    free(name);
    return bytes;
}

void gpuipc_launcher_abort(void)
{
    (void) opal_pmix.abort(EXIT_FAILURE, "gpuipc", NULL);
}

/* Only device windows depend on it. */
uint32_t gpuipc_launcher_job_size(void)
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

const gpuipc_topology_source_t gpuipc_launcher_topology = {.loaded = loaded, .xml = xml};

#else

#    include "opal/mca/hwloc/hwloc-internal.h"
#    include "opal/mca/pmix/pmix-internal.h"

#    pragma weak PMIx_Abort
#    pragma weak PMIx_Get
#    pragma weak PMIx_Info_destruct
#    pragma weak PMIx_Info_load
#    pragma weak PMIx_Put
#    pragma weak PMIx_Value_free
#    pragma weak PMIx_Value_unload
#    pragma weak opal_output_check_verbosity
#    pragma weak opal_pmix_convert_jobid

int gpuipc_launcher_publish(const mca_base_component_t *key, void *data, size_t size,
                            bool to_every_node)
{
    int status = OPAL_SUCCESS;
    OPAL_MODEX_SEND(status, to_every_node ? PMIX_GLOBAL : PMIX_LOCAL, key, data, size);
    return status;
}

void *gpuipc_launcher_look_up(const mca_base_component_t *key, opal_proc_t *proc, size_t *size)
{
    void *data = NULL;
    int status = OPAL_SUCCESS;
    OPAL_MODEX_RECV_IMMEDIATE(status, key, &proc->proc_name, &data, size);
    return status == OPAL_SUCCESS ? data : NULL;
}

void gpuipc_launcher_abort(void)
{
    (void) PMIx_Abort(EXIT_FAILURE, NULL, NULL, 0);
}

uint32_t gpuipc_launcher_job_size(void)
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

const gpuipc_topology_source_t gpuipc_launcher_topology = {.loaded = loaded, .xml = xml};

#endif
