/*
 * A large all-reduce on a communicator that spans nodes, in three steps: a reduce-scatter within
 * each node, an all-reduce of each slice between the nodes, and an all-gather within each node. The
 * steps are collectives on communicators of our own, and so are right for any mix of buffers.
 *
 * Those communicators are made only once rank 0 has had a device buffer in such a call, so that a
 * program on host memory keeps Open MPI's algorithm and waits for nothing more. All ranks must
 * change over at one call. So the others listen during the first blocking all-reduce from a
 * large one on, and rank 0 enters that call only when each has matched its notice. Since nobody
 * leaves the call before rank 0 has entered it, all have the notice then, or none has.
 */
#include "coll_gpuipc.h"

#include "ompi/mca/pml/pml.h"

#include "compat/attributes.h"
#include "compat/subcommunicator.h"
#include "util/size.h"

/* A smaller call takes little longer to stage than two more steps do. */
#define LEAST_BYTES (256 * GPUIPC_KIB)

enum {
    /* Between MPI_ANY_TAG and the first of Open MPI's own. */
    NOTICE_TAG = -4,
    CREATION_TAG = -5,
    /* In elements. It keeps the kernel's accesses wide. */
    SLICE_ALIGNMENT = 64
};

typedef mca_coll_gpuipc_args_t args_t;
typedef mca_coll_gpuipc_nodes_t nodes_t;

/* The same on every rank. */
static bool is_large(const args_t *args)
{
    const opal_datatype_t *type = &args->receive.type->super;
    gpuipc_action_t action;
    return (size_t) args->receive.count * type->size >= LEAST_BYTES &&
           (ptrdiff_t) type->size == type->ub - type->lb &&
           mca_coll_gpuipc_find_action(args->op, args->receive.type, &action);
}

bool mca_coll_gpuipc_spans_nodes(ompi_communicator_t *comm)
{
    return !OMPI_COMM_IS_INTER(comm) && gpuipc_communicator_id(comm) != UINT32_MAX &&
           ompi_group_have_remote_peers(comm->c_local_group);
}

static bool could_use_device(const args_t *args)
{
    mca_coll_gpuipc_operands_t operands;
    return gpuipc_runtime.options.coll_across_nodes != 0 &&
           gpuipc_collectives_are_allowed(gpuipc_runtime.collectives) &&
           mca_coll_gpuipc_has_device_buffer(args, &operands);
}

static void plan(const args_t *args, mca_coll_gpuipc_steps_t *steps)
{
    const nodes_t *nodes = &args->module->nodes;
    size_t count = (size_t) args->receive.count;
    size_t slice = gpuipc_round_up(count, (size_t) nodes->slices * SLICE_ALIGNMENT) / nodes->slices;
    for (size_t i = 0; i < GPUIPC_MOST_RANKS; i++) {
        size_t first = gpuipc_min(i * slice, count);
        steps->displacements[i] = (gpuipc_coll_displacement_t) first;
        steps->counts[i] = (gpuipc_coll_count_t) gpuipc_min(slice, count - first);
    }
    int own = ompi_comm_rank(nodes->within.comm);
    char *whole = args->receive.buffer;
    char *own_slice = whole + (size_t) steps->displacements[own] * args->receive.type->super.size;
    /* In place, a reduce-scatter leaves its result at the start. */
    char *reduced = args->send.buffer == MPI_IN_PLACE ? whole : own_slice;

    args_t step = *args;
    step.kind = MCA_COLL_GPUIPC_REDUCE_SCATTER;
    step.comm = nodes->within.comm;
    step.module = nodes->within.module;
    step.receive.buffer = reduced;
    step.receive.counts = GPUIPC_COLL_ARRAY(count, steps->counts);
    steps->count = 0;
    steps->calls[steps->count++] = step;
    if (steps->counts[own] > 0) {
        steps->calls[steps->count++] =
            (args_t){.kind = MCA_COLL_GPUIPC_ALLREDUCE,
                     .send = {.buffer = reduced == own_slice ? MPI_IN_PLACE : reduced},
                     .receive = {.buffer = own_slice,
                                 .count = steps->counts[own],
                                 .type = step.receive.type},
                     .op = args->op,
                     .comm = nodes->between.comm,
                     .module = nodes->between.module};
    }
    step.kind = MCA_COLL_GPUIPC_ALLGATHERV;
    step.send = (mca_coll_gpuipc_buffer_t){.buffer = MPI_IN_PLACE, .type = step.receive.type};
    step.receive.buffer = whole;
    step.receive.displacements = GPUIPC_COLL_ARRAY(disp, steps->displacements);
    step.stages_whole = true;
    if (ompi_comm_size(step.comm) > 1) {
        steps->calls[steps->count++] = step;
    }
}

bool mca_coll_gpuipc_find_steps(const args_t *args, mca_coll_gpuipc_steps_t *steps)
{
    nodes_t *nodes = &args->module->nodes;
    if (args->kind != MCA_COLL_GPUIPC_ALLREDUCE || !is_large(args)) {
        return false;
    }
    if (nodes->state == MCA_COLL_GPUIPC_UNKNOWN) {
        nodes->state =
            mca_coll_gpuipc_spans_nodes(args->comm) ? MCA_COLL_GPUIPC_WHOLE : MCA_COLL_GPUIPC_NEVER;
    }
    if (nodes->state == MCA_COLL_GPUIPC_WHOLE) {
        nodes->listens = true;
        nodes->wants_slices |= ompi_comm_rank(args->comm) == 0 && could_use_device(args);
    }
    if (nodes->state != MCA_COLL_GPUIPC_SLICED) {
        return false;
    }
    plan(args, steps);
    return true;
}

/*
 * Returns our module, and the best one below it that has an all-reduce and makes no communicators.
 * han does make some, and in 4.1 hands a call with one rank a node back to us for ever.
 */
static mca_coll_gpuipc_module_t *find_modules(ompi_communicator_t *comm,
                                              mca_coll_base_module_t **flat)
{
    mca_coll_base_avail_coll_t *entry = NULL;
    OPAL_LIST_FOREACH(entry, gpuipc_coll_modules_of(comm), mca_coll_base_avail_coll_t)
    {
        const char *name = entry->ac_component_name;
        if (strcmp(name, "gpuipc") == 0) {
            return (mca_coll_gpuipc_module_t *) entry->ac_module;
        }
        if (entry->ac_module->coll_allreduce != NULL && strcmp(name, "han") != 0 &&
            strcmp(name, GPUIPC_COLL_STAGING_COMPONENT) != 0) {
            *flat = entry->ac_module;
        }
    }
    return NULL;
}

static bool has_every_form(const mca_coll_gpuipc_module_t *module, mca_coll_gpuipc_kind_t kind)
{
    return module != NULL && module->below[kind][MCA_COLL_GPUIPC_BLOCKING].module != NULL &&
           module->below[kind][MCA_COLL_GPUIPC_PERSISTENT].module != NULL;
}

/* MPI_Comm_free calls it. What the program never frees, MPI_Finalize does, in an order of its own.
 */
static int free_parts(MPI_Comm comm, int key, void *value, void *extra)
{
    (void) comm;
    (void) key;
    (void) extra;
    nodes_t *nodes = value;
    nodes->state = MCA_COLL_GPUIPC_NEVER;
    if (nodes->within.comm != NULL) {
        (void) ompi_comm_free(&nodes->within.comm);
    }
    if (nodes->between.comm != NULL) {
        (void) ompi_comm_free(&nodes->between.comm);
    }
    return MPI_SUCCESS;
}

static bool find_greatest(ompi_communicator_t *comm, int *values, int count)
{
    mca_coll_base_module_t *flat = NULL;
    (void) find_modules(comm, &flat);
    return flat != NULL && flat->coll_allreduce(MPI_IN_PLACE, values, (gpuipc_coll_count_t) count,
                                                MPI_INT, MPI_MAX, comm, flat) == OMPI_SUCCESS;
}

/* The ranks at the same place in their nodes share a slice. `places` has room for every rank. */
static bool make_communicators(nodes_t *nodes, ompi_communicator_t *comm, int *places)
{
    int size = ompi_comm_size(comm);
    int neighbours[GPUIPC_MOST_RANKS];
    int neighbour_count = 0;
    int own = GPUIPC_MOST_RANKS;
    for (int rank = 0; rank < size && neighbour_count < GPUIPC_MOST_RANKS; rank++) {
        if (mca_coll_gpuipc_is_on_node(comm, rank)) {
            own = rank == ompi_comm_rank(comm) ? neighbour_count : own;
            neighbours[neighbour_count++] = rank;
        }
    }
    memset(places, 0, (size_t) size * sizeof(*places));
    places[ompi_comm_rank(comm)] = own;
    if (!find_greatest(comm, places, size)) {
        return false;
    }
    int ranks_at[GPUIPC_MOST_RANKS + 1] = {0};
    for (int rank = 0, sharers = 0; rank < size; rank++) {
        ranks_at[places[rank]]++;
        if (places[rank] == own) {
            places[sharers++] = rank;
        }
    }
    if (ranks_at[1] == 0 || ranks_at[GPUIPC_MOST_RANKS] > 0) {
        return false;
    }
    /* The node with the fewest ranks sets their number. */
    for (nodes->slices = 1; ranks_at[nodes->slices] == ranks_at[0];) {
        nodes->slices++;
    }
    nodes->within.comm = gpuipc_subcommunicator(comm, neighbours, neighbour_count, CREATION_TAG);
    nodes->between.comm = gpuipc_subcommunicator(comm, places, ranks_at[own], CREATION_TAG);
    return true;
}

static bool can_take_steps(nodes_t *nodes)
{
    if (nodes->within.comm == NULL || nodes->between.comm == NULL) {
        return false;
    }
    mca_coll_base_module_t *flat = NULL;
    mca_coll_gpuipc_module_t *within = nodes->within.module =
        find_modules(nodes->within.comm, &flat);
    flat = NULL;
    mca_coll_gpuipc_module_t *between = nodes->between.module =
        find_modules(nodes->between.comm, &flat);
    if (between != NULL) {
        between->below[MCA_COLL_GPUIPC_ALLREDUCE][MCA_COLL_GPUIPC_BLOCKING] =
            flat != NULL ? (mca_coll_gpuipc_below_t){(void (*)(void)) flat->coll_allreduce, flat}
                         : (mca_coll_gpuipc_below_t){0};
    }
    return has_every_form(between, MCA_COLL_GPUIPC_ALLREDUCE) &&
           has_every_form(within, MCA_COLL_GPUIPC_REDUCE_SCATTER) &&
           has_every_form(within, MCA_COLL_GPUIPC_ALLGATHERV) &&
           within->votes[MCA_COLL_GPUIPC_BLOCKING];
}

/* Every rank comes to the same answer. */
static bool make_parts(nodes_t *nodes, ompi_communicator_t *comm)
{
    int *places =
        gpuipc_must_allocate(&gpuipc_runtime.env, (size_t) ompi_comm_size(comm) * sizeof(int));
    bool suits = make_communicators(nodes, comm, places);
    free(places);
    int fails = !can_take_steps(nodes);
    return suits && find_greatest(comm, &fails, 1) && fails == 0;
}

static void change_over(nodes_t *nodes, ompi_communicator_t *comm)
{
    if (!make_parts(nodes, comm)) {
        (void) free_parts(comm, MPI_KEYVAL_INVALID, nodes, NULL);
        return;
    }
    nodes->state = MCA_COLL_GPUIPC_SLICED;
    (void) gpuipc_call_at_free(comm, free_parts, nodes);
}

static bool all_listen(ompi_communicator_t *comm)
{
    for (int rank = 1; rank < ompi_comm_size(comm); rank++) {
        if (!mca_coll_gpuipc_runs_on(comm, rank)) {
            gpuipc_log(&gpuipc_runtime.env.report, GPUIPC_LOG_DECISION,
                       "all-reduces across nodes are staged whole: rank %d is not known to run "
                       "coll/gpuipc",
                       rank);
            return false;
        }
    }
    return true;
}

/* A message fails where a rank has, and the collective itself reports that. */
static void give_notice(nodes_t *nodes, ompi_communicator_t *comm)
{
    if (!all_listen(comm)) {
        nodes->state = MCA_COLL_GPUIPC_NEVER;
        return;
    }
    nodes->changes_at = nodes->calls;
    for (int rank = 1; rank < ompi_comm_size(comm); rank++) {
        (void) MCA_PML_CALL(send(&nodes->changes_at, sizeof(nodes->changes_at), MPI_BYTE, rank,
                                 NOTICE_TAG, MCA_PML_BASE_SEND_SYNCHRONOUS, comm));
    }
}

/* A notice names its call, since rank 0 may be one ahead. */
int mca_coll_gpuipc_listen(args_t *args, int (*run)(args_t *))
{
    nodes_t *nodes = &args->module->nodes;
    ompi_communicator_t *comm = args->comm;
    if (!nodes->listens || args->receive.count == 0 || args->receive.type->super.size == 0) {
        return run(args);
    }
    ompi_request_t *request = MPI_REQUEST_NULL;
    /* What the module below calls on this communicator takes no part. */
    nodes->state = MCA_COLL_GPUIPC_LISTENING;
    nodes->listens = false;
    nodes->calls++;
    if (ompi_comm_rank(comm) == 0 && nodes->wants_slices) {
        give_notice(nodes, comm);
    } else if (ompi_comm_rank(comm) > 0 &&
               MCA_PML_CALL(irecv(&nodes->changes_at, sizeof(nodes->changes_at), MPI_BYTE, 0,
                                  NOTICE_TAG, comm, &request)) != OMPI_SUCCESS) {
        gpuipc_fatal(&gpuipc_runtime.env.report, "Open MPI could not post a receive");
    }
    int status = run(args);
    if (request != MPI_REQUEST_NULL) {
        (void) ompi_request_cancel(request);
        (void) ompi_request_wait(&request, MPI_STATUS_IGNORE);
    }
    if (nodes->changes_at == nodes->calls) {
        change_over(nodes, comm);
    } else if (nodes->state == MCA_COLL_GPUIPC_LISTENING) {
        nodes->state = MCA_COLL_GPUIPC_WHOLE;
    }
    return status;
}
