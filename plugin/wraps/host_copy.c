#include "wraps/host_copy.h"

#include "ompi/proc/proc.h"

#include "compat/datatype.h"
#include "compat/ob1.h"
#include "runtime.h"

void gpuipc_host_copy_count(const gpuipc_pml_message_t *message, size_t size)
{
    gpuipc_count_one(&gpuipc_runtime.env, GPUIPC_COUNT_FALLBACK_OTHER_TRANSPORT);
    if (message->sends && !gpuipc_ob1_is_selected() &&
        OPAL_PROC_ON_LOCAL_NODE(
            ompi_comm_peer_lookup(message->comm, message->peer)->super.proc_flags)) {
        gpuipc_error_set(
            "this job's PML knows no GPU; with --mca pml ob1 gpuipc carries them itself");
        gpuipc_warn_of_host_staging(gpuipc_runtime.engine, size);
    }
}

/* Open MPI's convertor makes each copy through accelerator/gpuipc. */
static void convert(const gpuipc_host_copy_t *copy, size_t size)
{
    const gpuipc_pml_message_t *message = &copy->on_device;
    opal_convertor_t *convertor = opal_convertor_create((int32_t) opal_local_arch, 0);
    struct iovec bytes = {.iov_base = copy->bytes, .iov_len = size};
    uint32_t count = 1;
    if (convertor == NULL ||
        (message->sends ? opal_convertor_prepare_for_send : opal_convertor_prepare_for_recv)(
            convertor, &message->type->super, message->count, message->buffer) != OPAL_SUCCESS ||
        (message->sends ? opal_convertor_pack : opal_convertor_unpack)(convertor, &bytes, &count,
                                                                       &size) < 0) {
        gpuipc_fatal(&gpuipc_runtime.env.report, "Open MPI could not pack a message");
    }
    OBJ_RELEASE(convertor);
}

void gpuipc_host_copy_begin(gpuipc_host_copy_t *copy, gpuipc_pml_message_t *message)
{
    size_t size = message->count * message->type->super.size;
    *copy = (gpuipc_host_copy_t){.bytes = gpuipc_must_allocate(&gpuipc_runtime.env, size + 2),
                                 .on_device = *message};
    if (message->sends) {
        convert(copy, size);
    }
    message->buffer = copy->bytes;
    message->count = size;
    message->type = MPI_BYTE;
    if (!message->sends && gpuipc_ob1_is_selected()) {
        message->count = 1;
        message->type = copy->type_with_gap = gpuipc_datatype_with_gap(size > 1 ? size : 2);
    }
}

void gpuipc_host_copy_end(gpuipc_host_copy_t *copy, size_t received)
{
    if (copy->type_with_gap != NULL) {
        gpuipc_datatype_close_gap(copy->type_with_gap, copy->bytes);
        OBJ_RELEASE(copy->type_with_gap);
    }
    if (copy->bytes != NULL && received > 0) {
        convert(copy, received);
    }
    free(copy->bytes);
    *copy = (gpuipc_host_copy_t){0};
}
