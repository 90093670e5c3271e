#include "compat/libnbc.h"

#include <string.h>

/* What libnbc adds to the base's request. Its header is not installed. */
typedef struct {
    const ompi_communicator_t *comm;
    long position;
    bool is_complete;
    int tag;
    int message_count;
    void *messages;
    void *module;
    opal_object_t *schedule;
    /* From malloc, and as large as a reduction's operand. */
    void *buffer;
} addition_t;

void gpuipc_libnbc_free_schedule(ompi_request_t *request, const ompi_communicator_t *comm)
{
    const opal_class_t *class = ((opal_object_t *) request)->obj_class;
    if (strcmp(class->cls_name, "ompi_coll_libnbc_request_t") != 0 ||
        class->cls_sizeof != class->cls_parent->cls_sizeof + sizeof(addition_t)) {
        return;
    }
    addition_t *addition = (addition_t *) ((char *) request + class->cls_parent->cls_sizeof);
    if (addition->comm != comm || addition->schedule == NULL ||
        strcmp(addition->schedule->obj_class->cls_name, "NBC_Schedule") != 0) {
        return;
    }
    OBJ_RELEASE(addition->schedule);
    free(addition->buffer);
    addition->schedule = NULL;
    addition->buffer = NULL;
}
