/* The functions in our module's slots, and the calls of the modules below. */
#include "coll_gpuipc.h"

#include "compat/ompi_abi.h"

typedef gpuipc_coll_count_t count_t;
typedef gpuipc_coll_counts_t counts_t;
typedef gpuipc_coll_displacements_t displacements_t;
typedef mca_coll_gpuipc_below_t below_t;

/* For each shape of call: its parameters, where we keep them, and how they are passed on. */
#define SEND(...) .send = {.buffer = (void *) sbuf, __VA_ARGS__}
#define RECEIVE(...) .receive = {.buffer = rbuf, .type = rtype, __VA_ARGS__}
#define S args->send
#define R args->receive

#define ALLREDUCE_TAKES                                                                            \
    const void *sbuf, void *rbuf, count_t n, ompi_datatype_t *rtype, ompi_op_t *op
#define ALLREDUCE_KEEPS SEND(), RECEIVE(.count = n), .op = op
#define ALLREDUCE_GIVES S.buffer, R.buffer, R.count, R.type, args->op

#define REDUCE_TAKES ALLREDUCE_TAKES, int root
#define REDUCE_KEEPS ALLREDUCE_KEEPS, .root = root
#define REDUCE_GIVES ALLREDUCE_GIVES, args->root

#define REDUCE_SCATTER_TAKES                                                                       \
    const void *sbuf, void *rbuf, counts_t ns, ompi_datatype_t *rtype, ompi_op_t *op
#define REDUCE_SCATTER_KEEPS SEND(), RECEIVE(.counts = ns), .op = op
#define REDUCE_SCATTER_GIVES S.buffer, R.buffer, R.counts, R.type, args->op

#define BCAST_TAKES void *rbuf, count_t n, ompi_datatype_t *rtype, int root
#define BCAST_KEEPS RECEIVE(.count = n), .root = root
#define BCAST_GIVES R.buffer, R.count, R.type, args->root

#define ONE_TAKES const void *sbuf, count_t sn, ompi_datatype_t *stype
#define ONE_KEEPS SEND(.count = sn, .type = stype)
#define ONE_GIVES S.buffer, S.count, S.type
#define MANY_TAKES const void *sbuf, counts_t sns, displacements_t sat, ompi_datatype_t *stype
#define MANY_KEEPS SEND(.counts = sns, .displacements = sat, .type = stype)
#define MANY_GIVES S.buffer, S.counts, S.displacements, S.type
#define TO_ONE_TAKES void *rbuf, count_t n, ompi_datatype_t *rtype
#define TO_ONE_KEEPS RECEIVE(.count = n)
#define TO_ONE_GIVES R.buffer, R.count, R.type
#define TO_MANY_TAKES void *rbuf, counts_t ns, displacements_t at, ompi_datatype_t *rtype
#define TO_MANY_KEEPS RECEIVE(.counts = ns, .displacements = at)
#define TO_MANY_GIVES R.buffer, R.counts, R.displacements, R.type
#define TYPES_TAKES                                                                                \
    const void *sbuf, counts_t sns, displacements_t sat, ompi_datatype_t *const *stypes,           \
        void *rbuf, counts_t ns, displacements_t at, ompi_datatype_t *const *rtypes
#define TYPES_KEEPS                                                                                \
    SEND(.counts = sns, .displacements = sat, .types = stypes),                                    \
        .receive = {.buffer = rbuf, .counts = ns, .displacements = at, .types = rtypes}
#define TYPES_GIVES                                                                                \
    S.buffer, S.counts, S.displacements, S.types, R.buffer, R.counts, R.displacements, R.types
#define ROOT_TAKES int root
#define ROOT_KEEPS .root = root
#define ROOT_GIVES args->root

#define ALLREDUCE(part) ALLREDUCE_##part
#define REDUCE(part) REDUCE_##part
#define REDUCE_SCATTER(part) REDUCE_SCATTER_##part
#define REDUCE_SCATTER_BLOCK(part) ALLREDUCE_##part
#define SCAN(part) ALLREDUCE_##part
#define EXSCAN(part) ALLREDUCE_##part
#define BCAST(part) BCAST_##part
#define ALLGATHER(part) ONE_##part, TO_ONE_##part
#define ALLGATHERV(part) ONE_##part, TO_MANY_##part
#define ALLTOALL(part) ONE_##part, TO_ONE_##part
#define ALLTOALLV(part) MANY_##part, TO_MANY_##part
#define ALLTOALLW(part) TYPES_##part
#define GATHER(part) ONE_##part, TO_ONE_##part, ROOT_##part
#define GATHERV(part) ONE_##part, TO_MANY_##part, ROOT_##part
#define SCATTER(part) ONE_##part, TO_ONE_##part, ROOT_##part
#define SCATTERV(part) MANY_##part, TO_ONE_##part, ROOT_##part

#define ARGS(KIND)                                                                                 \
    &(mca_coll_gpuipc_args_t)                                                                      \
    {                                                                                              \
        .kind = MCA_COLL_GPUIPC_##KIND, KIND(KEEPS), .comm = comm,                                 \
        .module = (mca_coll_gpuipc_module_t *) module                                              \
    }

#define DEFINE_SLOTS(KIND, name)                                                                   \
    static int name(KIND(TAKES), ompi_communicator_t *comm, mca_coll_base_module_t *module)        \
    {                                                                                              \
        return mca_coll_gpuipc_run(ARGS(KIND));                                                    \
    }                                                                                              \
    static int i##name(KIND(TAKES), ompi_communicator_t *comm, ompi_request_t **request,           \
                       mca_coll_base_module_t *module)                                             \
    {                                                                                              \
        return mca_coll_gpuipc_request(ARGS(KIND), MCA_COLL_GPUIPC_NONBLOCKING, NULL, request);    \
    }                                                                                              \
    static int name##_init(KIND(TAKES), ompi_communicator_t *comm, struct ompi_info_t *info,       \
                           ompi_request_t **request, mca_coll_base_module_t *module)               \
    {                                                                                              \
        return mca_coll_gpuipc_request(ARGS(KIND), MCA_COLL_GPUIPC_PERSISTENT, info, request);     \
    }
MCA_COLL_GPUIPC_KINDS(DEFINE_SLOTS)

static int reduce_local(const void *sbuf, void *rbuf, count_t n, ompi_datatype_t *rtype,
                        ompi_op_t *op, mca_coll_base_module_t *module)
{
    return mca_coll_gpuipc_run(
        &(mca_coll_gpuipc_args_t){.kind = MCA_COLL_GPUIPC_REDUCE_LOCAL,
                                  ALLREDUCE(KEEPS),
                                  .module = (mca_coll_gpuipc_module_t *) module});
}

#define BELOW(slot) ((__typeof__(below.module->coll_##slot)) below.function)

int mca_coll_gpuipc_call_below(const mca_coll_gpuipc_args_t *args, mca_coll_gpuipc_form_t form,
                               struct ompi_info_t *info, ompi_request_t **request)
{
    below_t below = args->module->below[args->kind][form];
    switch (args->kind) {
#define CALL(KIND, name)                                                                           \
    case MCA_COLL_GPUIPC_##KIND:                                                                   \
        return form == MCA_COLL_GPUIPC_BLOCKING                                                    \
                   ? BELOW(name)(KIND(GIVES), args->comm, below.module)                            \
               : form == MCA_COLL_GPUIPC_NONBLOCKING                                               \
                   ? BELOW(i##name)(KIND(GIVES), args->comm, request, below.module)                \
                   : BELOW(name##_init)(KIND(GIVES), args->comm, info, request, below.module);
        MCA_COLL_GPUIPC_KINDS(CALL)
    default:
        return BELOW(reduce_local)(ALLREDUCE(GIVES), below.module);
    }
}

/* Applies `SLOT(slot, KIND, form)`, as it is defined then, to every slot. */
#define FORMS(KIND, name)                                                                          \
    SLOT(name, KIND, BLOCKING) SLOT(i##name, KIND, NONBLOCKING) SLOT(name##_init, KIND, PERSISTENT)
#define EVERY_SLOT MCA_COLL_GPUIPC_KINDS(FORMS) SLOT(reduce_local, REDUCE_LOCAL, BLOCKING)
#define BELOW_OF(KIND, form) module->below[MCA_COLL_GPUIPC_##KIND][MCA_COLL_GPUIPC_##form]

static void note_below(below_t *below, void (*function)(void), mca_coll_base_module_t *other,
                       const mca_coll_base_module_t *passed_over)
{
    if (function != NULL && (other != passed_over || below->module == NULL)) {
        *below = (below_t){function, other};
    }
}

/*
 * The communicator's table has the functions that we replace. Open MPI's staging component would
 * only look at each buffer once more, so the list, which holds the modules by rising priority,
 * supplies those below it. Returns libnbc's module, or NULL.
 */
static mca_coll_base_module_t *find_below(mca_coll_gpuipc_module_t *module,
                                          ompi_communicator_t *comm)
{
    mca_coll_base_module_t *libnbc = NULL;
    mca_coll_base_module_t *staging = NULL;
    mca_coll_base_avail_coll_t *entry = NULL;
    memset(module->below, 0, sizeof(module->below));
    OPAL_LIST_FOREACH(entry, gpuipc_coll_modules_of(comm), mca_coll_base_avail_coll_t)
    {
        mca_coll_base_module_t *other = entry->ac_module;
        const char *name = entry->ac_component_name;
        staging = strcmp(name, GPUIPC_COLL_STAGING_COMPONENT) == 0 ? other : staging;
        libnbc = strcmp(name, "libnbc") == 0 ? other : libnbc;
#define SLOT(slot, KIND, form)                                                                     \
    note_below(&BELOW_OF(KIND, form), (void (*)(void)) other->coll_##slot, other, staging);
        EVERY_SLOT
#undef SLOT
    }
#define SLOT(slot, KIND, form)                                                                     \
    note_below(&BELOW_OF(KIND, form), (void (*)(void)) comm->c_coll->coll_##slot,                  \
               comm->c_coll->coll_##slot##_module, staging);
    EVERY_SLOT
#undef SLOT
    return libnbc;
}

static bool serves(const mca_coll_gpuipc_module_t *module, mca_coll_gpuipc_kind_t kind,
                   mca_coll_gpuipc_form_t form)
{
    return module->below[kind][form].module != NULL &&
           (module->votes[form] || mca_coll_gpuipc_reduces(kind));
}

static void install(mca_coll_gpuipc_module_t *module, mca_coll_base_comm_coll_t *table)
{
#define SLOT(slot, KIND, form)                                                                     \
    if (module->super.coll_##slot != NULL) {                                                       \
        table->coll_##slot = module->super.coll_##slot;                                            \
        table->coll_##slot##_module = &module->super;                                              \
    }
    EVERY_SLOT
#undef SLOT
}

/*
 * A nonblocking call must take its tag below at once, but may start there only after the vote. So
 * it makes a persistent request, which is known to match a peer's nonblocking one only in libnbc.
 */
void mca_coll_gpuipc_fill_slots(mca_coll_gpuipc_module_t *module, ompi_communicator_t *comm)
{
    const mca_coll_base_module_t *libnbc = find_below(module, comm);
    for (int kind = 0; kind < MCA_COLL_GPUIPC_REDUCE_LOCAL; kind++) {
        if (libnbc == NULL || module->below[kind][MCA_COLL_GPUIPC_NONBLOCKING].module != libnbc ||
            module->below[kind][MCA_COLL_GPUIPC_PERSISTENT].module != libnbc) {
            module->votes[MCA_COLL_GPUIPC_NONBLOCKING] = false;
        }
    }
#define SLOT(slot, KIND, form)                                                                     \
    module->super.coll_##slot =                                                                    \
        serves(module, MCA_COLL_GPUIPC_##KIND, MCA_COLL_GPUIPC_##form) ? (slot) : NULL;
    EVERY_SLOT
#undef SLOT
    if (GPUIPC_COLL_MODULES_INSTALL_THEMSELVES) {
        install(module, comm->c_coll);
    }
}

void mca_coll_gpuipc_empty_slots(mca_coll_gpuipc_module_t *module, ompi_communicator_t *comm)
{
#define SLOT(slot, KIND, form)                                                                     \
    if (comm->c_coll->coll_##slot##_module == &module->super) {                                    \
        below_t below = BELOW_OF(KIND, form);                                                      \
        comm->c_coll->coll_##slot = BELOW(slot);                                                   \
        comm->c_coll->coll_##slot##_module = below.module;                                         \
    }
    EVERY_SLOT
#undef SLOT
}
