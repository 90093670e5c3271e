/* The module of one communicator, and whether its collectives can run on the device. */
#include "coll_gpuipc.h"

#include "ompi/proc/proc.h"

#include "compat/launcher.h"

/* The ranks of this job on this node, by rising rank. A peer is NULL without the component. */
static struct {
    gpuipc_lock_t lock;
    _Atomic bool known;
    uint32_t count;
    opal_vpid_t ranks[GPUIPC_RANK_INDICES];
    gpuipc_peer_t *peers[GPUIPC_RANK_INDICES];
} node = {.lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_SETUP)};

/* For each rank of the job, whether its key has been found. Each lookup costs PMIx some memory. */
static struct {
    gpuipc_lock_t lock;
    bool *found;
} job = {.lock = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_SETUP)};

static int by_rank(const void *a, const void *b)
{
    opal_vpid_t first = (*(ompi_proc_t *const *) a)->super.proc_name.vpid;
    opal_vpid_t second = (*(ompi_proc_t *const *) b)->super.proc_name.vpid;
    return (first > second) - (first < second);
}

/* Open MPI has made the processes of its node in MPI_Init. It lists those of this job only. */
static void find_ranks(void)
{
    size_t count = 0;
    ompi_proc_t **procs = ompi_proc_get_allocated(&count);
    if (procs == NULL) {
        gpuipc_fatal(&gpuipc_runtime.env.report, "out of memory");
    }
    qsort((void *) procs, count, sizeof(ompi_proc_t *), by_rank);
    for (size_t i = 0; i < count && node.count < GPUIPC_RANK_INDICES; i++) {
        opal_proc_t *proc = &procs[i]->super;
        if (proc == opal_proc_local_get() || OPAL_PROC_ON_LOCAL_NODE(proc->proc_flags)) {
            node.ranks[node.count] = proc->proc_name.vpid;
            node.peers[node.count++] = gpuipc_runtime_peer(&mca_coll_gpuipc_key, proc);
        }
    }
    free((void *) procs);
}

void mca_coll_gpuipc_forget_ranks(void)
{
    atomic_store(&node.known, false);
    node.count = 0;
    free(job.found);
    job.found = NULL;
}

bool mca_coll_gpuipc_runs_on(ompi_communicator_t *comm, int rank)
{
    opal_proc_t *proc = &ompi_comm_peer_lookup(comm, rank)->super;
    if (proc->proc_name.jobid != OPAL_PROC_MY_NAME.jobid) {
        return false;
    }
    gpuipc_lock(&job.lock);
    if (job.found == NULL) {
        job.found = calloc((size_t) ompi_comm_size(MPI_COMM_WORLD), sizeof(*job.found));
    }
    if (job.found != NULL && !job.found[proc->proc_name.vpid]) {
        size_t size = 0;
        void *value = gpuipc_launcher_look_up(&mca_coll_gpuipc_job_key, proc, &size);
        job.found[proc->proc_name.vpid] = value != NULL;
        free(value);
    }
    bool runs = job.found != NULL && job.found[proc->proc_name.vpid];
    gpuipc_unlock(&job.lock);
    return runs;
}

/* False if the rank is not on this node. */
static bool find_member(ompi_communicator_t *comm, int rank, gpuipc_member_t *member)
{
    opal_process_name_t name = ompi_group_get_proc_name(comm->c_local_group, rank);
    if (!atomic_load(&node.known)) {
        gpuipc_lock(&node.lock);
        if (!atomic_load(&node.known)) {
            find_ranks();
            atomic_store(&node.known, true);
        }
        gpuipc_unlock(&node.lock);
    }
    for (uint32_t i = 0; i < node.count && name.jobid == OPAL_PROC_MY_NAME.jobid; i++) {
        if (node.ranks[i] == name.vpid) {
            *member = (gpuipc_member_t){.peer = node.peers[i], .index = i};
            return true;
        }
    }
    return false;
}

bool mca_coll_gpuipc_is_on_node(ompi_communicator_t *comm, int rank)
{
    gpuipc_member_t member;
    return find_member(comm, rank, &member);
}

/* Every rank of the communicator comes to the same answer. */
static bool open_sequences(mca_coll_gpuipc_module_t *module, ompi_communicator_t *comm)
{
    uint32_t id = gpuipc_communicator_id(comm);
    gpuipc_sequence_t *first = module->sequences;
    if (OMPI_COMM_IS_INTER(comm) || ompi_comm_size(comm) > GPUIPC_MOST_RANKS ||
        id >= GPUIPC_COMMUNICATOR_IDS) {
        return false;
    }
    first->boards = &gpuipc_runtime.collectives->boards;
    first->size = (uint32_t) ompi_comm_size(comm);
    first->rank = (uint32_t) ompi_comm_rank(comm);
    first->is_shared = false;
    for (uint32_t rank = 0; rank < first->size; rank++) {
        if (!find_member(comm, (int) rank, &first->members[rank]) ||
            first->members[rank].peer == NULL) {
            return false;
        }
    }
    /* Open MPI starts nonblocking collectives from progress, between the program's blocking ones.
     */
    module->sequences[MCA_COLL_GPUIPC_NONBLOCKING] = *first;
    module->sequences[MCA_COLL_GPUIPC_NONBLOCKING].is_shared = true;
    gpuipc_sequences_open(module->sequences, id);
    return true;
}

/* It must not communicate. The modules below have been enabled, and those above have not. */
static int enable(mca_coll_base_module_t *base, ompi_communicator_t *comm)
{
    mca_coll_gpuipc_module_t *module = (mca_coll_gpuipc_module_t *) base;
    bool votes = open_sequences(module, comm);
    for (int form = 0; form < MCA_COLL_GPUIPC_FORM_COUNT; form++) {
        module->votes[form] = votes;
    }
    mca_coll_gpuipc_fill_slots(module, comm);
    return OMPI_SUCCESS;
}

static int disable(mca_coll_base_module_t *base, ompi_communicator_t *comm)
{
    mca_coll_gpuipc_empty_slots((mca_coll_gpuipc_module_t *) base, comm);
    return OMPI_SUCCESS;
}

static void construct(mca_coll_gpuipc_module_t *module)
{
    memset(module->spare, 0, sizeof(module->spare));
    memset(module->votes, 0, sizeof(module->votes));
    module->nodes = (mca_coll_gpuipc_nodes_t){.state = MCA_COLL_GPUIPC_UNKNOWN};
    module->super.coll_module_enable = enable;
    module->super.coll_module_disable = GPUIPC_COLL_MODULES_INSTALL_THEMSELVES ? disable : NULL;
}

/* This comes before Open MPI gives the id to another communicator. */
static void destruct(mca_coll_gpuipc_module_t *module)
{
    if (module->votes[MCA_COLL_GPUIPC_BLOCKING] && gpuipc_runtime.engine != NULL) {
        gpuipc_sequences_close(module->sequences);
    }
}

static OBJ_CLASS_INSTANCE(mca_coll_gpuipc_module_t, mca_coll_base_module_t, construct, destruct);

/*
 * An assertion of host memory binds only the rank that makes it. The others see closed boards, and
 * take those for a refusal of every call. Ranks on other nodes cannot see them.
 */
mca_coll_base_module_t *mca_coll_gpuipc_module_create(ompi_communicator_t *comm)
{
    mca_coll_gpuipc_module_t *module = OBJ_NEW(mca_coll_gpuipc_module_t);
    if (module == NULL) {
        /* The other ranks would wait for this one's votes. */
        gpuipc_fatal(&gpuipc_runtime.env.report, "out of memory");
    }
    if (gpuipc_communicator_is_for_host(comm) && !mca_coll_gpuipc_spans_nodes(comm)) {
        module->votes[MCA_COLL_GPUIPC_BLOCKING] = open_sequences(module, comm);
        OBJ_RELEASE(module); // NOLINT(clang-analyzer-unix.Malloc): this is its only reference.
        return NULL;
    }
    return &module->super;
}
