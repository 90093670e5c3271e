#include "wraps/pml_request.h"

#include "ompi/errhandler/errcode-internal.h"
#include "ompi/proc/proc.h"
#include "opal/runtime/opal_progress.h"

#include "compat/datatype.h"
#include "compat/ob1.h"
#include "compat/request.h"
#include "layout/packed_message.h"
#include "layout/packing.h"
#include "runtime.h"
#include "util/size.h"
#include "util/thread.h"
#include "wraps/device_copies.h"
#include "wraps/host_copy.h"

/* For how long a send that would have left at once waits for the gathers up to its own. */
#define PATIENCE GPUIPC_MILLISECOND
/* For how long a gather may hold back a plain send, which the card's work may be waiting for. */
#define LONGEST_STALL (20 * GPUIPC_MILLISECOND)

enum {
    /* Longer than any header of ob1's before a small message. */
    HEADER_ROOM = 128
};

typedef struct {
    ompi_request_t super;
    gpuipc_fifo_item_t item;
    /* The program, until it frees the request, and we while it is under way. */
    _Atomic uint32_t holders;
    gpuipc_pml_message_t message;
    /* The message's type, moved so that the buffer argument is on the device. NULL until needed. */
    ompi_datatype_t *moved_type;
    /* For the bytes of a temporary that ob1 must not take for contiguous. NULL until needed. */
    ompi_datatype_t *type_with_gap;
    bool has_layout;
    bool is_packed;
    /* It has been posted unpacked after all. */
    bool is_given_up;
    gpuipc_packed_message_t packed;
    gpuipc_host_copy_t host_copy;
    uint64_t held_since;
    /* Kept until the next start, so that a cancel always finds it. NULL if none was posted. */
    _Atomic(ompi_request_t *) below;
    int post_error;
} request_t;

static OBJ_CLASS_INSTANCE(request_t, ompi_request_t, NULL, NULL);

mca_pml_base_module_t gpuipc_pml_below;
_Atomic uint32_t gpuipc_pml_held_sends;

/* Guards the lists. Freed requests are kept, since Open MPI may touch one just after its free. */
static gpuipc_lock_t lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_QUEUE);
static gpuipc_fifo_t held;
static gpuipc_fifo_t posted;
static gpuipc_fifo_t unused;
static _Atomic uint32_t under_way;
static _Atomic bool in_progress_loop;
/* One thread at a time posts held sends. A post may run callbacks, which may start more. */
static _Atomic bool somebody_posts;
static _Thread_local bool this_thread_posts;
/* Plain sends that are held, or wait in a start. */
static _Atomic uint32_t followers;
/* For the thread that posts: since when the first held send has stalled them, or 0. */
static uint64_t stalled_since;

static request_t *request_of(gpuipc_fifo_item_t *item)
{
    return item != NULL ? GPUIPC_CONTAINER(item, request_t, item) : NULL;
}

static size_t size_of(const gpuipc_pml_message_t *message)
{
    return message->count * message->type->super.size;
}

static void push(gpuipc_fifo_t *list, request_t *request)
{
    gpuipc_lock(&lock);
    gpuipc_fifo_push(list, &request->item);
    gpuipc_unlock(&lock);
}

static void free_below(request_t *request)
{
    ompi_request_t *below = atomic_exchange(&request->below, NULL);
    if (below != NULL) {
        (void) ompi_request_free(&below);
    }
}

static void release(request_t *request)
{
    if (atomic_fetch_sub(&request->holders, 1) > 1) {
        return;
    }
    free_below(request);
    if (request->has_layout) {
        gpuipc_table_release(gpuipc_runtime.temporaries, request->packed.layout.table);
    }
    if (request->moved_type != NULL) {
        OBJ_RELEASE(request->moved_type);
    }
    if (request->type_with_gap != NULL) {
        OBJ_RELEASE(request->type_with_gap);
    }
    gpuipc_request_release_object((opal_object_t *) request->message.type);
    gpuipc_request_release_object((opal_object_t *) request->message.comm);
    OMPI_REQUEST_FINI(&request->super)
    push(&unused, request);
}

static gpuipc_pml_message_t message_to_post(request_t *request)
{
    gpuipc_pml_message_t message = request->message;
    if (request->is_packed && request->packed.spare > 0) {
        if (request->type_with_gap == NULL) {
            request->type_with_gap = gpuipc_datatype_with_gap(request->packed.size);
        }
        message.buffer = request->packed.temporary.address;
        message.count = 1;
        message.type = request->type_with_gap;
    } else if (request->is_packed && !request->is_given_up) {
        message.buffer = request->packed.temporary.address;
        message.count = request->packed.size;
        message.type = MPI_BYTE;
    } else if (message.device_address != NULL && !gpuipc_is_on_device(message.buffer)) {
        if (request->moved_type == NULL) {
            request->moved_type = gpuipc_datatype_move(
                message.type, message.count,
                (int64_t) ((uintptr_t) message.buffer - (uintptr_t) message.device_address));
        }
        message.buffer = message.device_address;
        message.count = 1;
        message.type = request->moved_type;
    }
    return message;
}

static void post(request_t *request)
{
    const mca_pml_base_module_t *pml = &gpuipc_pml_below;
    gpuipc_pml_message_t it = message_to_post(request);
    if (it.needs_host) {
        gpuipc_host_copy_count(&it, size_of(&request->message));
        if (!request->is_packed || request->is_given_up) {
            gpuipc_host_copy_begin(&request->host_copy, &it);
        }
    }
    ompi_request_t *below = NULL;
    request->post_error =
        it.sends ? pml->pml_isend(it.buffer, it.count, it.type, it.peer, it.tag, it.mode, it.comm,
                                  &below)
        : it.matched != NULL
            ? pml->pml_imrecv(it.buffer, it.count, it.type, it.matched, &below)
            : pml->pml_irecv(it.buffer, it.count, it.type, it.peer, it.tag, it.comm, &below);
    atomic_store(&request->below, request->post_error == OMPI_SUCCESS ? below : NULL);
}

static request_t *first_held(void)
{
    gpuipc_lock(&lock);
    request_t *request = request_of(held.first);
    gpuipc_unlock(&lock);
    return request;
}

static bool may_post(request_t *request, bool may_load)
{
    if (!request->is_packed ||
        gpuipc_packed_message_copy(&request->packed, request->packed.size, may_load)) {
        stalled_since = 0;
        return true;
    }
    uint64_t now = atomic_load(&followers) > 0 ? gpuipc_now() : 0;
    stalled_since = now == 0 || stalled_since == 0 ? now : stalled_since;
    request->is_given_up = now - stalled_since > LONGEST_STALL;
    gpuipc_count(&gpuipc_runtime.counters, GPUIPC_COUNT_FALLBACK_UNPACKED, request->is_given_up);
    return request->is_given_up;
}

/* A send stays in the list until its post has returned, so that later ones see it. */
static void advance_held(bool may_load)
{
    (void) gpuipc_gpus_poll(&gpuipc_runtime.engine->gpus, 1U << gpuipc_runtime.temporaries->stream);
    if (!gpuipc_pml_holds_sends() || atomic_exchange(&somebody_posts, true)) {
        return;
    }
    this_thread_posts = true;
    for (request_t *request = NULL;
         (request = first_held()) != NULL && may_post(request, may_load);) {
        atomic_fetch_sub(&followers, !request->is_packed);
        post(request);
        gpuipc_lock(&lock);
        gpuipc_fifo_push(&posted, gpuipc_fifo_pop(&held));
        atomic_fetch_sub(&gpuipc_pml_held_sends, 1);
        gpuipc_unlock(&lock);
    }
    stalled_since = gpuipc_pml_holds_sends() ? stalled_since : 0;
    this_thread_posts = false;
    atomic_store(&somebody_posts, false);
}

/* Only ob1 is known to deliver the start of a message that it truncates. */
static uint64_t bytes_received(const request_t *request, const ompi_status_public_t *status)
{
    bool has_data = status->MPI_ERROR == MPI_SUCCESS ||
                    (status->MPI_ERROR == MPI_ERR_TRUNCATE && gpuipc_ob1_is_selected());
    if (request->message.sends || status->_cancelled || !has_data) {
        return 0;
    }
    return gpuipc_min(status->_ucount, size_of(&request->message));
}

static bool has_ended(request_t *request)
{
    const ompi_request_t *below = atomic_load(&request->below);
    if (request->is_packed && gpuipc_packed_message_is_copying(&request->packed)) {
        return false;
    }
    if (below == NULL) {
        gpuipc_host_copy_end(&request->host_copy, 0);
        request->super.req_status.MPI_ERROR = ompi_errcode_get_mpi_code(request->post_error);
        return true;
    }
    if (!REQUEST_COMPLETE(below)) {
        return false;
    }
    atomic_thread_fence(memory_order_acquire);
    uint64_t received = bytes_received(request, &below->req_status);
    gpuipc_host_copy_end(&request->host_copy, received);
    uint64_t bytes = request->is_packed ? received : 0;
    if (bytes > 0 && bytes == request->packed.size && request->packed.spare > 0) {
        gpuipc_datatype_close_gap(request->type_with_gap, request->packed.temporary.address);
    }
    if (bytes > 0 && !gpuipc_packed_message_copy(&request->packed, bytes, true)) {
        return false;
    }
    ompi_status_public_t *status = &request->super.req_status;
    *status = below->req_status;
    /* The host copy of one byte has room for two, or it could have no gap. */
    if (received == 1 && status->_ucount > 1) {
        status->MPI_ERROR = MPI_ERR_TRUNCATE;
    }
    return true;
}

/* A completion may run callbacks that call MPI, so the list is whole again before the first. */
static int progress(void)
{
    if (atomic_load_explicit(&under_way, memory_order_relaxed) == 0) {
        return 0;
    }
    advance_held(true);
    gpuipc_fifo_t going_on = {0};
    gpuipc_fifo_t ended = {0};
    gpuipc_lock(&lock);
    gpuipc_fifo_t all = gpuipc_fifo_take(&posted);
    gpuipc_unlock(&lock);
    for (request_t *request = NULL; (request = request_of(gpuipc_fifo_pop(&all))) != NULL;) {
        gpuipc_fifo_push(has_ended(request) ? &ended : &going_on, &request->item);
    }
    gpuipc_lock(&lock);
    gpuipc_fifo_append(&going_on, gpuipc_fifo_take(&posted));
    posted = going_on;
    gpuipc_unlock(&lock);
    int count = 0;
    for (request_t *request = NULL; (request = request_of(gpuipc_fifo_pop(&ended))) != NULL;
         count++) {
        if (request->is_packed) {
            gpuipc_packed_message_end(&request->packed);
        }
        atomic_fetch_sub(&under_way, 1);
        gpuipc_request_complete(&request->super);
        release(request);
    }
    return count;
}

bool gpuipc_pml_must_follow(const ompi_communicator_t *comm, int peer)
{
    if (!gpuipc_pml_holds_sends()) {
        return false;
    }
    gpuipc_lock(&lock);
    const request_t *request = request_of(held.first);
    while (request != NULL && comm != NULL &&
           (request->message.comm != comm || request->message.peer != peer)) {
        request = request_of(request->item.next);
    }
    gpuipc_unlock(&lock);
    return request != NULL;
}

static void post_sends_until(const ompi_communicator_t *comm, int peer, uint64_t deadline)
{
    while (!this_thread_posts && gpuipc_pml_must_follow(comm, peer) && gpuipc_now() < deadline) {
        advance_held(deadline == UINT64_MAX);
    }
}

void gpuipc_pml_post_sends(const ompi_communicator_t *comm, int peer)
{
    atomic_fetch_add(&followers, 1);
    post_sends_until(comm, peer, UINT64_MAX);
    atomic_fetch_sub(&followers, 1);
}

static bool is_small(const gpuipc_pml_message_t *message)
{
    return size_of(message) < gpuipc_runtime.options.device_eager_limit;
}

bool gpuipc_pml_is_carried_by_us(ompi_communicator_t *comm, int peer)
{
    if (!gpuipc_ob1_is_selected() || !gpuipc_receives_are_noted()) {
        return false;
    }
    return peer == MPI_ANY_SOURCE
               ? !ompi_group_have_remote_peers(comm->c_remote_group)
               : OPAL_PROC_ON_LOCAL_NODE(ompi_comm_peer_lookup(comm, peer)->super.proc_flags);
}

/*
 * Another transport may not take device memory, and a small message passes through the host anyway.
 * ob1 would also let that transport overrun the temporary, unless the receive has a gap.
 */
static bool begin_packing(request_t *request)
{
    const gpuipc_options_t *options = &gpuipc_runtime.options;
    const gpuipc_pml_message_t *message = &request->message;
    bool is_ours = gpuipc_pml_is_carried_by_us(message->comm, message->peer);
    bool on_host =
        !(is_ours || options->device_temporaries) ||
        (is_small(message) && request->packed.size + HEADER_ROOM <= options->eager_limit);
    request->packed.spare = on_host && !is_ours && !message->sends && gpuipc_ob1_is_selected();
    return gpuipc_packed_message_begin(&request->packed, on_host);
}

static void hold_send(request_t *request)
{
    const gpuipc_pml_message_t message = request->message;
    bool would_have_left = !request->is_packed || is_small(&message);
    if (request->is_packed) {
        (void) gpuipc_packed_message_copy(&request->packed, request->packed.size, false);
    }
    request->held_since = gpuipc_now();
    atomic_fetch_add(&followers, !request->is_packed);
    gpuipc_lock(&lock);
    gpuipc_fifo_push(&held, &request->item);
    atomic_fetch_add(&gpuipc_pml_held_sends, 1);
    uint64_t deadline = request_of(held.first)->held_since + PATIENCE;
    gpuipc_unlock(&lock);
    /* The attached buffer must have it before the program can detach that. */
    if (message.mode == MCA_PML_BASE_SEND_BUFFERED) {
        post_sends_until(message.comm, message.peer, UINT64_MAX);
    } else if (would_have_left) {
        post_sends_until(message.comm, message.peer, deadline);
    }
}

static int start(size_t count, ompi_request_t **requests)
{
    if (!atomic_load(&in_progress_loop) && !atomic_exchange(&in_progress_loop, true)) {
        (void) opal_progress_register(progress);
    }
    for (size_t i = 0; i < count; i++) {
        request_t *request = (request_t *) requests[i];
        const gpuipc_pml_message_t *message = &request->message;
        gpuipc_request_take_over(requests[i]);
        free_below(request);
        requests[i]->req_complete = REQUEST_PENDING;
        requests[i]->req_state = OMPI_REQUEST_ACTIVE;
        requests[i]->req_status = ompi_status_empty;
        atomic_fetch_add(&request->holders, 1);
        atomic_fetch_add(&under_way, 1);
        request->is_given_up = false;
        request->is_packed = request->has_layout && begin_packing(request);
        if (message->sends &&
            (request->is_packed || gpuipc_pml_must_follow(message->comm, message->peer))) {
            hold_send(request);
        } else {
            post(request);
            push(&posted, request);
        }
    }
    return OMPI_SUCCESS;
}

static int cancel(ompi_request_t *request, int complete)
{
    (void) complete;
    ompi_request_t *below = atomic_load(&((request_t *) request)->below);
    return below != NULL ? ompi_request_cancel(below) : OMPI_SUCCESS;
}

static int free_request(ompi_request_t **request)
{
    gpuipc_request_take_over(*request);
    release((request_t *) *request);
    *request = MPI_REQUEST_NULL;
    return OMPI_SUCCESS;
}

/* The few blocks of a small message are copied to and from the host as quickly as they are packed.
 */
static bool find_layout(request_t *request)
{
    const gpuipc_settings_t *settings = &gpuipc_runtime.env.settings;
    const gpuipc_pml_message_t *message = &request->message;
    gpuipc_packed_message_t *packed = &request->packed;
    int64_t first = 0;
    if (message->device_address == NULL || settings->rings_only || settings->batch_limit == 0 ||
        !gpuipc_layout_of(message->type, message->count, &packed->layout, &first)) {
        return false;
    }
    if (is_small(message) && gpuipc_layout_blocks(&packed->layout) < GPUIPC_BLOCKS_FOR_KERNEL) {
        gpuipc_table_release(gpuipc_runtime.temporaries, packed->layout.table);
        return false;
    }
    packed->temporaries = gpuipc_runtime.temporaries;
    packed->address = (uintptr_t) message->buffer + (uint64_t) first;
    packed->size = size_of(message);
    packed->scatters = !message->sends;
    return true;
}

static request_t *create(const gpuipc_pml_message_t *message, bool persistent)
{
    gpuipc_lock(&lock);
    request_t *request = request_of(gpuipc_fifo_pop(&unused));
    gpuipc_unlock(&lock);
    if (request == NULL && (request = OBJ_NEW(request_t)) == NULL) {
        gpuipc_fatal(&gpuipc_runtime.env.report, "out of memory");
    }
    ompi_request_t *base = &request->super;
    OMPI_REQUEST_INIT(base, persistent)
    base->req_type = OMPI_REQUEST_PML;
    base->req_status = ompi_status_empty;
    base->req_mpi_object.comm = message->comm;
    base->req_start = start;
    base->req_free = free_request;
    base->req_cancel = cancel;
    atomic_store(&request->holders, 1);
    atomic_store(&request->below, NULL);
    request->message = *message;
    request->moved_type = request->type_with_gap = NULL;
    request->host_copy = (gpuipc_host_copy_t){0};
    OBJ_RETAIN(message->type);
    OBJ_RETAIN(message->comm);
    request->has_layout = find_layout(request);
    return request;
}

int gpuipc_pml_request_init(const gpuipc_pml_message_t *message, ompi_request_t **made)
{
    *made = &create(message, true)->super;
    return OMPI_SUCCESS;
}

/* A buffered send has been posted by now, and the program learns at once of a full buffer. */
int gpuipc_pml_request_start(const gpuipc_pml_message_t *message, ompi_request_t **made)
{
    request_t *request = create(message, false);
    *made = &request->super;
    (void) start(1, made);
    int error = message->sends && message->mode == MCA_PML_BASE_SEND_BUFFERED && !this_thread_posts
                    ? request->post_error
                    : OMPI_SUCCESS;
    if (error != OMPI_SUCCESS) {
        (void) free_request(made);
        /* The program has no request to wait for, so nothing else need ever end this one. */
        (void) progress();
    }
    return error;
}

void gpuipc_pml_requests_close(void)
{
    if (atomic_exchange(&in_progress_loop, false)) {
        (void) opal_progress_unregister(progress);
    }
    for (request_t *request = NULL; (request = request_of(gpuipc_fifo_pop(&unused))) != NULL;) {
        OBJ_RELEASE(request);
    }
    held = posted = (gpuipc_fifo_t){0};
    atomic_store(&gpuipc_pml_held_sends, 0);
    atomic_store(&under_way, 0);
    atomic_store(&followers, 0);
}
