#include "wraps/pml.h"

#include "accelerator_component.h"
#include "compat/datatype.h"
#include "compat/ob1.h"
#include "compat/ucx.h"
#include "runtime.h"
#include "wraps/device_copies.h"
#include "wraps/pml_request.h"
#include "wraps/receive_lengths.h"

#include "ompi/message/message.h"
#include "ompi/runtime/params.h"

#define BELOW gpuipc_pml_below
#define MESSAGE(...)                                                                               \
    {                                                                                              \
        .buffer = (char *) buffer, .count = count, .type = type, __VA_ARGS__                       \
    }
#define SEND MESSAGE(.peer = peer, .tag = tag, .comm = comm, .sends = true, .mode = mode)
#define RECEIVE MESSAGE(.peer = peer, .tag = tag, .comm = comm)
#define MATCHED MESSAGE(.peer = (*matched)->peer, .comm = (*matched)->comm, .matched = matched)

typedef gpuipc_pml_message_t message_t;

static bool wrapped;
static bool others_need_host;

static bool is_plain(const ompi_datatype_t *type)
{
    return (type->super.flags & OPAL_DATATYPE_FLAG_NO_GAPS) != 0 && type->super.true_lb == 0;
}

/* Whether device memory must not reach the transport to that peer. */
static bool needs_host(ompi_communicator_t *comm, int peer)
{
    return others_need_host && gpuipc_driver_has_started() &&
           !gpuipc_pml_is_carried_by_us(comm, peer);
}

/* It calls nothing, so the common message passes through the wrap with no frame. */
static bool surely_goes_as_it_is(const ompi_datatype_t *type)
{
    return is_plain(type) && !others_need_host;
}

static char *at(const message_t *message, int64_t place)
{
    return (char *) ((uintptr_t) message->buffer + (uintptr_t) place);
}

/* Fields on MPI_BOTTOM may lie partly on the host. */
static void find_device_address(message_t *message)
{
    int64_t places[GPUIPC_DATATYPE_SAMPLES] = {message->type->super.true_lb};
    size_t count =
        message->buffer == MPI_BOTTOM ? gpuipc_datatype_sample(&message->type->super, places) : 1;
    for (size_t i = 0; i < count && message->device_address == NULL; i++) {
        message->device_address =
            gpuipc_is_on_device(at(message, places[i])) ? at(message, places[i]) : NULL;
    }
}

/*
 * Open MPI asks only where the buffer argument lies, so one block on a device is named by itself.
 * A PML that may not take device memory has Open MPI copy such a block, and must not get it bare.
 */
static bool needs_copy(message_t *message)
{
    const opal_datatype_t *type = &message->type->super;
    if (message->count == 0 || type->size == 0 ||
        (is_plain(message->type) && !needs_host(message->comm, message->peer)) ||
        !gpuipc_driver_has_started()) {
        return false;
    }
    find_device_address(message);
    message->needs_host =
        message->device_address != NULL && needs_host(message->comm, message->peer);
    bool takes_it_bare = !message->needs_host &&
                         (gpuipc_ob1_is_selected() || gpuipc_runtime.options.device_temporaries);
    if (message->device_address == NULL || !takes_it_bare ||
        !opal_datatype_is_contiguous_memory_layout(type, message->count > 1 ? 2 : 1)) {
        return message->device_address != NULL;
    }
    message->buffer = at(message, type->true_lb);
    message->count *= type->size;
    message->type = MPI_BYTE;
    return false;
}

static bool send_needs_us(message_t *message)
{
    return needs_copy(message) || gpuipc_pml_must_follow(message->comm, message->peer);
}

static bool receive_needs_us(message_t *message)
{
    if (message->count == 0 && gpuipc_receives_are_noted()) {
        message->buffer = NULL;
        message->type = MPI_BYTE;
    }
    return needs_copy(message);
}

static void note_length(const void *buffer, size_t count, const ompi_datatype_t *type)
{
    gpuipc_receive_length_note((uintptr_t) buffer + (uintptr_t) type->super.true_lb,
                               count * type->super.size);
}

static int wait_for(const message_t *message, ompi_status_public_t *status)
{
    ompi_request_t *request = MPI_REQUEST_NULL;
    int error = gpuipc_pml_request_start(message, &request);
    if (error == OMPI_SUCCESS) {
        error = ompi_request_wait(&request, status);
    }
    if (request != MPI_REQUEST_NULL) {
        (void) ompi_request_free(&request);
    }
    return error;
}

/* Each of these is apart from its caller, which would otherwise have its frame. */
__attribute__((noinline)) static int
isend_other(const void *buffer, size_t count, ompi_datatype_t *type, int peer, int tag,
            mca_pml_base_send_mode_t mode, ompi_communicator_t *comm, ompi_request_t **request)
{
    message_t sent = SEND;
    return send_needs_us(&sent) ? gpuipc_pml_request_start(&sent, request)
                                : BELOW.pml_isend(sent.buffer, sent.count, sent.type, peer, tag,
                                                  mode, comm, request);
}

__attribute__((noinline)) static int send_other(const void *buffer, size_t count,
                                                ompi_datatype_t *type, int peer, int tag,
                                                mca_pml_base_send_mode_t mode,
                                                ompi_communicator_t *comm)
{
    message_t sent = SEND;
    return send_needs_us(&sent)
               ? wait_for(&sent, MPI_STATUS_IGNORE)
               : BELOW.pml_send(sent.buffer, sent.count, sent.type, peer, tag, mode, comm);
}

__attribute__((noinline)) static int irecv_other(void *buffer, size_t count, ompi_datatype_t *type,
                                                 int peer, int tag, ompi_communicator_t *comm,
                                                 ompi_request_t **request)
{
    message_t got = RECEIVE;
    return receive_needs_us(&got)
               ? gpuipc_pml_request_start(&got, request)
               : BELOW.pml_irecv(got.buffer, got.count, got.type, peer, tag, comm, request);
}

__attribute__((noinline)) static int recv_other(void *buffer, size_t count, ompi_datatype_t *type,
                                                int peer, int tag, ompi_communicator_t *comm,
                                                ompi_status_public_t *status)
{
    message_t got = RECEIVE;
    return receive_needs_us(&got)
               ? wait_for(&got, status)
               : BELOW.pml_recv(got.buffer, got.count, got.type, peer, tag, comm, status);
}

static int wrapped_isend(const void *buffer, size_t count, ompi_datatype_t *type, int peer, int tag,
                         mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                         ompi_request_t **request)
{
    return (surely_goes_as_it_is(type) && !gpuipc_pml_holds_sends()
                ? BELOW.pml_isend
                : isend_other)(buffer, count, type, peer, tag, mode, comm, request);
}

static int wrapped_send(const void *buffer, size_t count, ompi_datatype_t *type, int peer, int tag,
                        mca_pml_base_send_mode_t mode, ompi_communicator_t *comm)
{
    return (surely_goes_as_it_is(type) && !gpuipc_pml_holds_sends() ? BELOW.pml_send : send_other)(
        buffer, count, type, peer, tag, mode, comm);
}

static int wrapped_irecv(void *buffer, size_t count, ompi_datatype_t *type, int peer, int tag,
                         ompi_communicator_t *comm, ompi_request_t **request)
{
    note_length(buffer, count, type);
    return (surely_goes_as_it_is(type) && count > 0 ? BELOW.pml_irecv : irecv_other)(
        buffer, count, type, peer, tag, comm, request);
}

static int wrapped_recv(void *buffer, size_t count, ompi_datatype_t *type, int peer, int tag,
                        ompi_communicator_t *comm, ompi_status_public_t *status)
{
    note_length(buffer, count, type);
    return (surely_goes_as_it_is(type) && count > 0 ? BELOW.pml_recv : recv_other)(
        buffer, count, type, peer, tag, comm, status);
}

static int wrapped_imrecv(void *buffer, size_t count, ompi_datatype_t *type,
                          ompi_message_t **matched, ompi_request_t **request)
{
    message_t got = MATCHED;
    note_length(buffer, count, type);
    return receive_needs_us(&got)
               ? gpuipc_pml_request_start(&got, request)
               : BELOW.pml_imrecv(got.buffer, got.count, got.type, matched, request);
}

static int wrapped_mrecv(void *buffer, size_t count, ompi_datatype_t *type,
                         ompi_message_t **matched, ompi_status_public_t *status)
{
    message_t got = MATCHED;
    note_length(buffer, count, type);
    return receive_needs_us(&got)
               ? wait_for(&got, status)
               : BELOW.pml_mrecv(got.buffer, got.count, got.type, matched, status);
}

/*
 * MPI_Start does not go through the table, so the PML's own persistent requests get these two.
 * Only ob1's show their peer, and ob1 may put a new request in the place of one that it starts.
 */
static int start_sends(size_t count, ompi_request_t **requests)
{
    int error = OMPI_SUCCESS;
    for (size_t i = 0; i < count && error == OMPI_SUCCESS; i++) {
        if (gpuipc_pml_holds_sends()) {
            const mca_pml_base_request_t *own = gpuipc_ob1_request(requests[i]);
            gpuipc_pml_post_sends(own != NULL ? own->req_comm : NULL,
                                  own != NULL ? own->req_peer : 0);
        }
        ompi_request_t *before = requests[i];
        error = BELOW.pml_start(1, &requests[i]);
        if (requests[i] != before) {
            requests[i]->req_start = start_sends;
        }
    }
    return error;
}

static int start_receives(size_t count, ompi_request_t **requests)
{
    for (size_t i = 0; i < count; i++) {
        const mca_pml_base_request_t *own = gpuipc_ob1_request(requests[i]);
        if (own != NULL) {
            note_length(own->req_addr, own->req_count, own->req_datatype);
        }
    }
    return BELOW.pml_start(count, requests);
}

static int wrapped_isend_init(const void *buffer, size_t count, ompi_datatype_t *type, int peer,
                              int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                              ompi_request_t **request)
{
    message_t sent = SEND;
    if (needs_copy(&sent)) {
        return gpuipc_pml_request_init(&sent, request);
    }
    int error =
        BELOW.pml_isend_init(sent.buffer, sent.count, sent.type, peer, tag, mode, comm, request);
    if (error == OMPI_SUCCESS) {
        (*request)->req_start = start_sends;
    }
    return error;
}

static int wrapped_irecv_init(void *buffer, size_t count, ompi_datatype_t *type, int peer, int tag,
                              ompi_communicator_t *comm, ompi_request_t **request)
{
    message_t got = RECEIVE;
    if (receive_needs_us(&got)) {
        return gpuipc_pml_request_init(&got, request);
    }
    int error = BELOW.pml_irecv_init(got.buffer, got.count, got.type, peer, tag, comm, request);
    if (error == OMPI_SUCCESS) {
        (*request)->req_start = start_receives;
    }
    return error;
}

static int wrapped_start(size_t count, ompi_request_t **requests)
{
    int error = OMPI_SUCCESS;
    for (size_t i = 0; i < count && error == OMPI_SUCCESS; i++) {
        if (requests[i] != NULL && requests[i]->req_type == OMPI_REQUEST_PML) {
            error = requests[i]->req_start(1, &requests[i]);
        }
    }
    return error;
}

/* Open MPI's code for failed processes takes every request of a PML for one of ob1's. */
static bool tolerates_faults(void)
{
    extern const bool is_enabled __asm__("ompi_ftmpi_enabled")
        __attribute__((weak, visibility("default")));
    return &is_enabled != NULL && is_enabled;
}

void gpuipc_pml_wrap(void)
{
    /* A packed message is sent as bytes, which no other architecture could convert. */
    if (wrapped || !gpuipc_runtime.options.wrap_pml || tolerates_faults() ||
        OPAL_ENABLE_HETEROGENEOUS_SUPPORT) {
        return;
    }
    wrapped = true;
    BELOW = mca_pml;
    gpuipc_ob1_find();
    const gpuipc_vendor_t *vendor = gpuipc_accelerator_vendor();
    others_need_host = vendor != NULL && !gpuipc_runtime.options.device_temporaries &&
                       !gpuipc_ucx_takes_memory_of(vendor);
    mca_pml.pml_isend = wrapped_isend;
    mca_pml.pml_send = wrapped_send;
    mca_pml.pml_irecv = wrapped_irecv;
    mca_pml.pml_recv = wrapped_recv;
    mca_pml.pml_imrecv = wrapped_imrecv;
    mca_pml.pml_mrecv = wrapped_mrecv;
    mca_pml.pml_isend_init = wrapped_isend_init;
    mca_pml.pml_irecv_init = wrapped_irecv_init;
    mca_pml.pml_start = wrapped_start;
}

bool gpuipc_pml_is_wrapped(void)
{
    return wrapped;
}

void gpuipc_pml_restore(void)
{
    if (!wrapped) {
        return;
    }
    wrapped = false;
    mca_pml.pml_isend = BELOW.pml_isend;
    mca_pml.pml_send = BELOW.pml_send;
    mca_pml.pml_irecv = BELOW.pml_irecv;
    mca_pml.pml_recv = BELOW.pml_recv;
    mca_pml.pml_imrecv = BELOW.pml_imrecv;
    mca_pml.pml_mrecv = BELOW.pml_mrecv;
    mca_pml.pml_isend_init = BELOW.pml_isend_init;
    mca_pml.pml_irecv_init = BELOW.pml_irecv_init;
    mca_pml.pml_start = BELOW.pml_start;
    gpuipc_pml_requests_close();
}
