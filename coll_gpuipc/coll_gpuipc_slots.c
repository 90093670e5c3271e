/* The functions in our module's slots, and the calls of the modules below. */
#include "coll_gpuipc.h"

#include "compat/ompi_abi.h"

/* For each shape of call: its parameters, where we keep them, and how they are passed on. */
#define SEND(...) .send = {.buffer = (void *) sbuf, __VA_ARGS__}
#define RECEIVE(...) .receive = {.buffer = rbuf, .type = rtype, __VA_ARGS__}
#define S args->send
#define R args->receive

#define ALLREDUCE_TAKES const void *sbuf, void *rbuf, int n, ompi_datatype_t *rtype, ompi_op_t *op
#define ALLREDUCE_KEEPS SEND(), RECEIVE(.count = n), .op = op
#define ALLREDUCE_GIVES S.buffer, R.buffer, R.count, R.type, args->op

#define REDUCE_TAKES ALLREDUCE_TAKES, int root
#define REDUCE_KEEPS ALLREDUCE_KEEPS, .root = root
#define REDUCE_GIVES ALLREDUCE_GIVES, args->root

#define REDUCE_SCATTER_TAKES                                                                       \
    const void *sbuf, void *rbuf, const int *ns, ompi_datatype_t *rtype, ompi_op_t *op
#define REDUCE_SCATTER_KEEPS SEND(), RECEIVE(.counts = ns), .op = op
#define REDUCE_SCATTER_GIVES S.buffer, R.buffer, R.counts, R.type, args->op

#define BCAST_TAKES void *rbuf, int n, ompi_datatype_t *rtype, int root
#define BCAST_KEEPS RECEIVE(.count = n), .root = root
#define BCAST_GIVES R.buffer, R.count, R.type, args->root

#define ONE_TAKES const void *sbuf, int sn, ompi_datatype_t *stype
#define ONE_KEEPS SEND(.count = sn, .type = stype)
#define ONE_GIVES S.buffer, S.count, S.type
#define MANY_TAKES const void *sbuf, const int *sns, const int *sat, ompi_datatype_t *stype
#define MANY_KEEPS SEND(.counts = sns, .displacements = sat, .type = stype)
#define MANY_GIVES S.buffer, S.counts, S.displacements, S.type
#define TO_ONE_TAKES void *rbuf, int n, ompi_datatype_t *rtype
#define TO_ONE_KEEPS RECEIVE(.count = n)
#define TO_ONE_GIVES R.buffer, R.count, R.type
#define TO_MANY_TAKES void *rbuf, const int *ns, const int *at, ompi_datatype_t *rtype
#define TO_MANY_KEEPS RECEIVE(.counts = ns, .displacements = at)
#define TO_MANY_GIVES R.buffer, R.counts, R.displacements, R.type
#define TYPES_TAKES                                                                                \
    const void *sbuf, const int *sns, const int *sat, ompi_datatype_t *const *stypes, void *rbuf,  \
        const int *ns, const int *at, ompi_datatype_t *const *rtypes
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

static int reduce_local(const void *sbuf, void *rbuf, int n, ompi_datatype_t *rtype, ompi_op_t *op,
                        mca_coll_base_module_t *module)
{
    return mca_coll_gpuipc_run(
        &(mca_coll_gpuipc_args_t){.kind = MCA_COLL_GPUIPC_REDUCE_LOCAL,
                                  ALLREDUCE(KEEPS),
                                  .module = (mca_coll_gpuipc_module_t *) module});
}

int mca_coll_gpuipc_call_below(const mca_coll_gpuipc_args_t *args, mca_coll_gpuipc_form_t form,
                               struct ompi_info_t *info, ompi_request_t **request)
{
    mca_coll_base_module_t *below = args->module->below[args->kind][form];
    switch (args->kind) {
#define CALL(KIND, name)                                                                           \
    case MCA_COLL_GPUIPC_##KIND:                                                                   \
        return form == MCA_COLL_GPUIPC_BLOCKING                                                    \
                   ? below->coll_##name(KIND(GIVES), args->comm, below)                            \
               : form == MCA_COLL_GPUIPC_NONBLOCKING                                               \
                   ? below->coll_i##name(KIND(GIVES), args->comm, request, below)                  \
                   : below->coll_##name##_init(KIND(GIVES), args->comm, info, request, below);
        MCA_COLL_GPUIPC_KINDS(CALL)
    default:
        return below->coll_reduce_local(ALLREDUCE(GIVES), below);
    }
}

static void note_below(mca_coll_gpuipc_module_t *module, mca_coll_gpuipc_kind_t kind,
                       mca_coll_base_module_t *other, const bool has[MCA_COLL_GPUIPC_FORM_COUNT])
{
    for (int form = 0; form < MCA_COLL_GPUIPC_FORM_COUNT; form++) {
        if (has[form]) {
            module->below[kind][form] = other;
        }
    }
}

/*
 * The list holds the modules by rising priority. coll/cuda only stages, as we do, and would look at
 * each buffer once more. Returns libnbc's module, or NULL.
 */
static mca_coll_base_module_t *find_below(mca_coll_gpuipc_module_t *module,
                                          ompi_communicator_t *comm)
{
    mca_coll_base_module_t *libnbc = NULL;
    mca_coll_base_avail_coll_t *entry = NULL;
    memset((void *) module->below, 0, sizeof(module->below));
    OPAL_LIST_FOREACH(entry, gpuipc_coll_modules_of(comm), mca_coll_base_avail_coll_t)
    {
        mca_coll_base_module_t *other = entry->ac_module;
        if (strcmp(entry->ac_component_name, "cuda") == 0) {
            continue;
        }
        libnbc = strcmp(entry->ac_component_name, "libnbc") == 0 ? other : libnbc;
#define NOTE(KIND, name)                                                                           \
    note_below(module, MCA_COLL_GPUIPC_##KIND, other,                                              \
               (bool[]){other->coll_##name != NULL, other->coll_i##name != NULL,                   \
                        other->coll_##name##_init != NULL});
        MCA_COLL_GPUIPC_KINDS(NOTE)
        note_below(module, MCA_COLL_GPUIPC_REDUCE_LOCAL, other,
                   (bool[]){other->coll_reduce_local != NULL, false, false});
    }
    return libnbc;
}

static bool serves(const mca_coll_gpuipc_module_t *module, mca_coll_gpuipc_kind_t kind,
                   mca_coll_gpuipc_form_t form)
{
    return module->below[kind][form] != NULL &&
           (module->votes[form] || mca_coll_gpuipc_reduces(kind));
}

#define FILL_SLOT(slot, KIND, form)                                                                \
    module->super.coll_##slot =                                                                    \
        serves(module, MCA_COLL_GPUIPC_##KIND, MCA_COLL_GPUIPC_##form) ? (slot) : NULL;
#define FILL(KIND, name)                                                                           \
    FILL_SLOT(name, KIND, BLOCKING)                                                                \
    FILL_SLOT(i##name, KIND, NONBLOCKING) FILL_SLOT(name##_init, KIND, PERSISTENT)

/*
 * A nonblocking call must take its tag below at once, but may start there only after the vote. So
 * it makes a persistent request, which is known to match a peer's nonblocking one only in libnbc.
 */
void mca_coll_gpuipc_fill_slots(mca_coll_gpuipc_module_t *module, ompi_communicator_t *comm)
{
    const mca_coll_base_module_t *libnbc = find_below(module, comm);
    for (int kind = 0; kind < MCA_COLL_GPUIPC_REDUCE_LOCAL; kind++) {
        if (libnbc == NULL || module->below[kind][MCA_COLL_GPUIPC_NONBLOCKING] != libnbc ||
            module->below[kind][MCA_COLL_GPUIPC_PERSISTENT] != libnbc) {
            module->votes[MCA_COLL_GPUIPC_NONBLOCKING] = false;
        }
    }
    MCA_COLL_GPUIPC_KINDS(FILL)
    FILL_SLOT(reduce_local, REDUCE_LOCAL, BLOCKING)
}
