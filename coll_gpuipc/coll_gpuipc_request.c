/*
 * The nonblocking and persistent forms, for a rank with a device buffer. Each request holds one of
 * the module below, made when the program made its call, which is started if the ranks refuse. For
 * an all-reduce in slices, every rank's request holds one for each step, and starts them in turn.
 */
#include "coll_gpuipc.h"

#include "opal/runtime/opal_progress.h"

#include "compat/libnbc.h"
#include "compat/request.h"

typedef enum {
    INACTIVE,
    AWAITS_SETUP,
    ON_DEVICE,
    BELOW,
} state_t;

typedef struct {
    ompi_coll_base_nbc_request_t super;
    /* Later releases of a series may lengthen the request. */
    char spare[128];
    gpuipc_fifo_item_t item;
    bool stages;
    bool is_sliced;
    ompi_communicator_t *comm;
    /* Open MPI does not hold it for a persistent request. NULL for a predefined one. */
    opal_object_t *op;
    mca_coll_gpuipc_held_types_t types;
    _Atomic state_t state;
    /* It is in the list, or a thread has taken it out to advance it. Changed under the lock. */
    _Atomic bool listed;

    mca_coll_gpuipc_staging_t staging;
    struct {
        ompi_request_t *request;
        ompi_communicator_t *comm;
    } below[MCA_COLL_GPUIPC_MOST_STEPS];
    uint32_t step_count;
    uint32_t step;
    /* For a start that waits for the setup: whether the task could be prepared. */
    bool is_prepared;
    gpuipc_task_t task;

    /* Of a persistent request that may vote. From malloc. */
    struct series {
        gpuipc_sequence_t sequence;
        gpuipc_task_t setup;
        _Atomic bool is_setting_up;
        _Atomic bool is_unwanted;
    } * series;
} request_t;

static OBJ_CLASS_INSTANCE(request_t, ompi_coll_base_nbc_request_t, NULL, NULL);

/* Guards the lists. Freed requests are kept, since Open MPI may touch one just after its free. */
static gpuipc_lock_t lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_QUEUE);
static gpuipc_fifo_t active;
static gpuipc_fifo_t unused;
static _Atomic uint32_t listed_count;
static _Atomic bool in_progress_loop;

static ompi_request_t *base_of(request_t *request)
{
    return &request->super.super;
}

static bool is_setting_up(const request_t *request)
{
    return request->series != NULL && atomic_load(&request->series->is_setting_up);
}

static void start_step(request_t *request, uint32_t step)
{
    ompi_request_t **below = &request->below[step].request;
    request->step = step;
    /* One with nothing to do has no start, and is complete. */
    if ((*below)->req_type != OMPI_REQUEST_NOOP) {
        base_of(request)->req_status.MPI_ERROR = (*below)->req_start(1, below);
    }
}

static state_t start_below(request_t *request)
{
    if (request->is_sliced) {
        gpuipc_count_one(&gpuipc_runtime.env, GPUIPC_COUNT_COLL_SLICED_CALLS);
    } else {
        mca_coll_gpuipc_count_fallback(request->stages, request->task.reason);
        mca_coll_gpuipc_stage_in(&request->staging);
    }
    start_step(request, 0);
    return BELOW;
}

static state_t advance_below(request_t *request)
{
    int *error = &base_of(request)->req_status.MPI_ERROR;
    while (*error == OMPI_SUCCESS) {
        const ompi_request_t *below = request->below[request->step].request;
        if (!REQUEST_COMPLETE(below)) {
            return BELOW;
        }
        opal_atomic_rmb();
        *error = below->req_status.MPI_ERROR;
        if (*error == OMPI_SUCCESS && request->step + 1 < request->step_count) {
            start_step(request, request->step + 1);
        } else if (*error == OMPI_SUCCESS) {
            mca_coll_gpuipc_stage_out(&request->staging);
            break;
        }
    }
    return INACTIVE;
}

static state_t begin_after_setup(request_t *request)
{
    struct series *series = request->series;
    bool is_set_up = series->setup.state == GPUIPC_TASK_DONE;
    if (is_set_up && request->is_prepared) {
        gpuipc_task_begin(&request->task, &series->sequence);
        return ON_DEVICE;
    }
    if (is_set_up) {
        gpuipc_sequence_skip(&series->sequence);
    } else if (request->is_prepared) {
        gpuipc_task_drop(&request->task);
        request->task.reason = series->setup.reason;
    }
    return start_below(request);
}

static void advance_setup(struct series *series)
{
    if (atomic_load(&series->is_unwanted)) {
        gpuipc_task_cancel_setup(&series->setup);
    }
    atomic_store(&series->is_setting_up, !gpuipc_task_advance(&series->setup));
}

/* True if the collective has just ended. */
static bool advance(request_t *request)
{
    if (is_setting_up(request)) {
        advance_setup(request->series);
    }
    state_t state = atomic_load(&request->state);
    if (state == INACTIVE) {
        return false;
    }
    if (state == AWAITS_SETUP && !is_setting_up(request)) {
        state = begin_after_setup(request);
    }
    if (state == ON_DEVICE && gpuipc_task_advance(&request->task)) {
        state = request->task.state == GPUIPC_TASK_DONE ? INACTIVE : start_below(request);
    }
    if (state == BELOW) {
        state = advance_below(request);
    }
    atomic_store(&request->state, state);
    return state == INACTIVE;
}

/* A request is out of the list before the program can see it complete, and so free or start it. */
static int progress(void)
{
    if (atomic_load_explicit(&listed_count, memory_order_relaxed) == 0 || !gpuipc_try_lock(&lock)) {
        return 0;
    }
    gpuipc_fifo_t requests = gpuipc_fifo_take(&active);
    gpuipc_unlock(&lock);
    int completed = 0;
    for (request_t *request = NULL;
         (request = GPUIPC_FIFO_POP(&requests, request_t, item)) != NULL;) {
        bool ended = advance(request);
        gpuipc_lock(&lock);
        if (is_setting_up(request) || atomic_load(&request->state) != INACTIVE) {
            gpuipc_fifo_push(&active, &request->item);
        } else {
            atomic_fetch_sub(&listed_count, 1);
            atomic_store(&request->listed, false);
        }
        gpuipc_unlock(&lock);
        if (ended) {
            gpuipc_request_complete(base_of(request));
            completed++;
        }
    }
    return completed;
}

static void activate(request_t *request, state_t state)
{
    if (!atomic_exchange(&in_progress_loop, true)) {
        (void) opal_progress_register(progress);
    }
    gpuipc_lock(&lock);
    atomic_store(&request->state, state);
    if (!atomic_exchange(&request->listed, true)) {
        atomic_fetch_add(&listed_count, 1);
        gpuipc_fifo_push(&active, &request->item);
    }
    gpuipc_unlock(&lock);
}

static int start(size_t count, ompi_request_t **requests)
{
    for (size_t i = 0; i < count; i++) {
        request_t *request = (request_t *) requests[i];
        gpuipc_request_take_over(requests[i]);
        requests[i]->req_complete = REQUEST_PENDING;
        requests[i]->req_state = OMPI_REQUEST_ACTIVE;
        requests[i]->req_status.MPI_ERROR = OMPI_SUCCESS;
        struct series *series = request->series;
        request->is_prepared =
            series != NULL &&
            gpuipc_task_prepare(gpuipc_runtime.collectives, &request->task, series->sequence.size);
        activate(request, series != NULL ? AWAITS_SETUP : start_below(request));
    }
    return OMPI_SUCCESS;
}

static int cancel(ompi_request_t *request, int complete)
{
    (void) request;
    (void) complete;
    return MPI_ERR_REQUEST;
}

static void release(request_t *request)
{
    if (request->series != NULL) {
        atomic_store(&request->series->is_unwanted, true);
        while (atomic_load(&request->listed)) {
            (void) progress();
        }
        gpuipc_sequence_return_board(&request->series->sequence);
        free(request->series);
    }
    for (uint32_t step = 0; step < request->step_count; step++) {
        gpuipc_libnbc_free_schedule(request->below[step].request, request->below[step].comm);
        (void) ompi_request_free(&request->below[step].request);
        OBJ_RELEASE(request->below[step].comm);
    }
    mca_coll_gpuipc_staging_destroy(&request->staging);
    gpuipc_call_release(gpuipc_runtime.collectives, &request->task.call);
    mca_coll_gpuipc_release_types(&request->types);
    if (request->op != NULL) {
        OBJ_RELEASE(request->op);
    }
    OBJ_RELEASE(request->comm);
    OMPI_REQUEST_FINI(base_of(request))
    gpuipc_lock(&lock);
    gpuipc_fifo_push(&unused, &request->item);
    gpuipc_unlock(&lock);
}

static int free_request(ompi_request_t **request)
{
    gpuipc_request_take_over(*request);
    if (!REQUEST_COMPLETE(*request)) {
        return MPI_ERR_REQUEST;
    }
    release((request_t *) *request);
    *request = MPI_REQUEST_NULL;
    return OMPI_SUCCESS;
}

static opal_object_t *hold(void *object, bool is_predefined)
{
    if (is_predefined) {
        return NULL;
    }
    OBJ_RETAIN(object);
    return object;
}

/* Turns `args` to the types that it holds. */
static request_t *create(mca_coll_gpuipc_args_t *args, bool persistent)
{
    gpuipc_lock(&lock);
    request_t *request = GPUIPC_FIFO_POP(&unused, request_t, item);
    gpuipc_unlock(&lock);
    if (request == NULL && (request = OBJ_NEW(request_t)) == NULL) {
        gpuipc_fatal(&gpuipc_runtime.env.report, "out of memory");
    }
    ompi_request_t *base = base_of(request);
    OMPI_REQUEST_INIT(base, persistent)
    base->req_type = OMPI_REQUEST_COLL;
    base->req_status = ompi_status_empty;
    base->req_mpi_object.comm = args->comm;
    base->req_start = start;
    base->req_free = free_request;
    base->req_cancel = cancel;
    request->stages = mca_coll_gpuipc_stages(args);
    request->is_sliced = false;
    request->comm = (ompi_communicator_t *) hold(args->comm, false);
    request->op = hold(args->op, args->op == NULL || ompi_op_is_intrinsic(args->op));
    mca_coll_gpuipc_hold_types(&request->types, args);
    atomic_init(&request->state, INACTIVE);
    atomic_init(&request->listed, false);
    request->step_count = request->step = 0;
    request->series = NULL;
    memset(request->task.call.held_tables, 0, sizeof(request->task.call.held_tables));
    return request;
}

static bool begin_setup(request_t *request, gpuipc_sequence_t *sequence)
{
    struct series *series = malloc(sizeof(*series));
    if (series != NULL) {
        series->sequence = (gpuipc_sequence_t){
            .boards = sequence->boards, .size = sequence->size, .rank = sequence->rank};
        memcpy(series->sequence.members, sequence->members, sizeof(sequence->members));
    }
    if (series == NULL || !gpuipc_sequence_take_board(&series->sequence)) {
        request->task.reason = GPUIPC_COUNT_FALLBACK_COLL_RESOURCES;
        free(series);
        return false;
    }
    atomic_init(&series->is_setting_up, true);
    atomic_init(&series->is_unwanted, false);
    gpuipc_task_begin_setup(gpuipc_runtime.collectives, &series->setup, sequence,
                            &series->sequence);
    request->series = series;
    return true;
}

/* As an eager message it leaves its root at once. On the device it would need the root's progress.
 */
static bool is_small_broadcast(const mca_coll_gpuipc_args_t *args)
{
    return args->kind == MCA_COLL_GPUIPC_BCAST &&
           (size_t) args->receive.count * args->receive.type->super.size <
               gpuipc_runtime.options.device_eager_limit;
}

/* Takes the call's place in the sequence, or refuses it. */
static bool vote(request_t *request, const mca_coll_gpuipc_args_t *args,
                 const mca_coll_gpuipc_operands_t *operands, gpuipc_sequence_t *sequence)
{
    gpuipc_task_t *task = &request->task;
    task->reason = sequence != NULL ? GPUIPC_COUNT_FALLBACK_COLL_ARGUMENTS
                                    : GPUIPC_COUNT_FALLBACK_COLL_COMMUNICATOR;
    if (sequence == NULL) {
        return false;
    }
    bool persistent = base_of(request)->req_persistent;
    if (!mca_coll_gpuipc_describe(args, operands, &task->call) ||
        (!persistent && is_small_broadcast(args)) ||
        !(persistent ? begin_setup(request, sequence)
                     : gpuipc_task_prepare(gpuipc_runtime.collectives, task, sequence->size))) {
        gpuipc_sequence_skip(sequence);
        return false;
    }
    if (!persistent) {
        gpuipc_task_begin(task, sequence);
    }
    return true;
}

/* A failure below would leave the other ranks waiting, and there is nothing left to try. */
static void add_step(request_t *request, int status, ompi_request_t *made,
                     ompi_communicator_t *comm)
{
    if (status != OMPI_SUCCESS) {
        gpuipc_fatal(&gpuipc_runtime.env.report,
                     "Open MPI could not set up a collective (error %d)", status);
    }
    request->below[request->step_count].request = made;
    request->below[request->step_count++].comm = (ompi_communicator_t *) hold(comm, false);
}

static void make_below(request_t *request, const mca_coll_gpuipc_args_t *args,
                       mca_coll_gpuipc_form_t form, struct ompi_info_t *info)
{
    ompi_request_t *made = NULL;
    int status = mca_coll_gpuipc_call_below(args, form, info, &made);
    add_step(request, status, made, args->comm);
}

static int request_whole(mca_coll_gpuipc_args_t *args, mca_coll_gpuipc_form_t form,
                         struct ompi_info_t *info, ompi_request_t **made)
{
    gpuipc_sequence_t *sequence =
        args->module->votes[form] ? &args->module->sequences[MCA_COLL_GPUIPC_NONBLOCKING] : NULL;
    mca_coll_gpuipc_operands_t operands;
    if (!mca_coll_gpuipc_has_device_buffer(args, &operands)) {
        if (sequence != NULL) {
            gpuipc_sequence_skip(sequence);
        }
        return mca_coll_gpuipc_call_below(args, form, info, made);
    }
    bool persistent = form == MCA_COLL_GPUIPC_PERSISTENT;
    mca_coll_gpuipc_args_t staged = *args;
    request_t *request = create(&staged, persistent);
    if (mca_coll_gpuipc_staging_create(&request->staging, &staged, &operands) != OMPI_SUCCESS) {
        /* The other ranks would wait for this one's vote. */
        gpuipc_fatal(&gpuipc_runtime.env.report, "out of host memory for a reduction");
    }
    *made = base_of(request);
    bool votes = vote(request, args, &operands, sequence);
    if (persistent) {
        make_below(request, &staged, form, info);
        if (votes) {
            activate(request, INACTIVE);
        }
        return OMPI_SUCCESS;
    }
    base_of(request)->req_state = OMPI_REQUEST_ACTIVE;
    if (votes) {
        make_below(request, &staged, MCA_COLL_GPUIPC_PERSISTENT, MPI_INFO_NULL);
    } else {
        mca_coll_gpuipc_count_fallback(request->stages, request->task.reason);
        mca_coll_gpuipc_stage_in(&request->staging);
        make_below(request, &staged, form, NULL);
    }
    activate(request, votes ? ON_DEVICE : BELOW);
    return OMPI_SUCCESS;
}

/* The steps take their places now, in the order of the program's calls. */
int mca_coll_gpuipc_request(mca_coll_gpuipc_args_t *args, mca_coll_gpuipc_form_t form,
                            struct ompi_info_t *info, ompi_request_t **made)
{
    mca_coll_gpuipc_steps_t steps;
    if (args->module->votes[MCA_COLL_GPUIPC_BLOCKING] ||
        !mca_coll_gpuipc_find_steps(args, &steps)) {
        return request_whole(args, form, info, made);
    }
    request_t *request = create(args, form == MCA_COLL_GPUIPC_PERSISTENT);
    request->is_sliced = true;
    request->staging = (mca_coll_gpuipc_staging_t){0};
    for (mca_coll_gpuipc_args_t *call = steps.calls; call < steps.calls + steps.count; call++) {
        ompi_request_t *step = NULL;
        int status = request_whole(call, MCA_COLL_GPUIPC_PERSISTENT, MPI_INFO_NULL, &step);
        add_step(request, status, step, call->comm);
    }
    *made = base_of(request);
    return form == MCA_COLL_GPUIPC_PERSISTENT ? OMPI_SUCCESS : start(1, made);
}

void mca_coll_gpuipc_requests_close(void)
{
    if (atomic_exchange(&in_progress_loop, false)) {
        (void) opal_progress_unregister(progress);
    }
    for (request_t *request = NULL;
         (request = GPUIPC_FIFO_POP(&unused, request_t, item)) != NULL;) {
        OBJ_RELEASE(request);
    }
    active = (gpuipc_fifo_t){0};
    atomic_store(&listed_count, 0);
}
