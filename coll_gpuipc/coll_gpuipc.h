/*
 * The coll component, which translates between Open MPI's collectives and the runtime.
 *
 * A call with only host buffers goes to the module below at once. One with a device buffer runs on
 * the device if all ranks agree (collective/task.h). If they do not, a reduction is staged through
 * host memory, and any other collective goes below as it is.
 */
#ifndef MCA_COLL_GPUIPC_H
#define MCA_COLL_GPUIPC_H

#include "ompi_config.h"

#include "ompi/communicator/communicator.h"
#include "ompi/datatype/ompi_datatype.h"
#include "ompi/mca/coll/base/coll_base_util.h"
#include "ompi/mca/coll/coll.h"
#include "ompi/op/op.h"

#include "compat/coll.h"
#include "compat/counts.h"
#include "compat/ompi_abi.h"
#include "runtime.h"

/* X(constant, name). The reductions come first. */
/* clang-format off */
#define MCA_COLL_GPUIPC_KINDS(X) \
    X(ALLREDUCE, allreduce) \
    X(REDUCE, reduce) \
    X(REDUCE_SCATTER, reduce_scatter) \
    X(REDUCE_SCATTER_BLOCK, reduce_scatter_block) \
    X(SCAN, scan) \
    X(EXSCAN, exscan) \
    X(BCAST, bcast) \
    X(ALLGATHER, allgather) \
    X(ALLGATHERV, allgatherv) \
    X(ALLTOALL, alltoall) \
    X(ALLTOALLV, alltoallv) \
    X(ALLTOALLW, alltoallw) \
    X(GATHER, gather) \
    X(GATHERV, gatherv) \
    X(SCATTER, scatter) \
    X(SCATTERV, scatterv)
/* clang-format on */

#define MCA_COLL_GPUIPC_CONSTANT(constant, name) MCA_COLL_GPUIPC_##constant,
typedef enum {
    MCA_COLL_GPUIPC_KINDS(MCA_COLL_GPUIPC_CONSTANT) MCA_COLL_GPUIPC_REDUCE_LOCAL,
    MCA_COLL_GPUIPC_KIND_COUNT
} mca_coll_gpuipc_kind_t;
#undef MCA_COLL_GPUIPC_CONSTANT

/* The first two name a communicator's sequences too. */
typedef enum {
    MCA_COLL_GPUIPC_BLOCKING,
    MCA_COLL_GPUIPC_NONBLOCKING,
    MCA_COLL_GPUIPC_PERSISTENT,
    MCA_COLL_GPUIPC_FORM_COUNT
} mca_coll_gpuipc_form_t;

/* How a communicator's large all-reduces cross nodes. */
typedef struct {
    enum {
        /* It has had none. */
        MCA_COLL_GPUIPC_UNKNOWN,
        MCA_COLL_GPUIPC_WHOLE,
        MCA_COLL_GPUIPC_LISTENING,
        MCA_COLL_GPUIPC_SLICED,
        MCA_COLL_GPUIPC_NEVER,
    } state;
    /* In the next blocking all-reduce. */
    bool listens;
    /* On rank 0. */
    bool wants_slices;
    /* The calls in which the ranks have listened, and the one after which they take slices. */
    uint64_t calls;
    uint64_t changes_at;
    uint32_t slices;
    struct {
        ompi_communicator_t *comm;
        struct mca_coll_gpuipc_module *module;
    } within, between;
} mca_coll_gpuipc_nodes_t;

/* A function of another module. Its real type is that of its slot. */
typedef struct {
    void (*function)(void);
    mca_coll_base_module_t *module;
} mca_coll_gpuipc_below_t;

typedef struct mca_coll_gpuipc_module {
    mca_coll_base_module_t super;
    /* Later releases of a series have lengthened the module. */
    char spare[256];
    mca_coll_gpuipc_below_t below[MCA_COLL_GPUIPC_KIND_COUNT][MCA_COLL_GPUIPC_FORM_COUNT];
    /* The same on every rank: whether calls of each form may run on the device. */
    bool votes[MCA_COLL_GPUIPC_FORM_COUNT];
    gpuipc_sequence_t sequences[GPUIPC_SEQUENCES_PER_COMMUNICATOR];
    mca_coll_gpuipc_nodes_t nodes;
} mca_coll_gpuipc_module_t;

/* One buffer argument. A count stands for every rank where there are no arrays. */
typedef struct {
    void *buffer;
    gpuipc_coll_count_t count;
    gpuipc_coll_counts_t counts;
    gpuipc_coll_displacements_t displacements;
    ompi_datatype_t *type;
    /* In place of `type`. Displacements are then in bytes. */
    ompi_datatype_t *const *types;
} mca_coll_gpuipc_buffer_t;

/* As the program gave them. Reductions and Bcast have their count and type in `receive`. */
typedef struct {
    mca_coll_gpuipc_kind_t kind;
    mca_coll_gpuipc_buffer_t send;
    mca_coll_gpuipc_buffer_t receive;
    ompi_op_t *op;
    int root;
    ompi_communicator_t *comm;
    mca_coll_gpuipc_module_t *module;
    /*
     * It is an Allgatherv in place, of `receive.count` elements in all, that ends a reduction. It
     * is staged like one, since the program has not asked the transport to take device memory.
     */
    bool stages_whole;
} mca_coll_gpuipc_args_t;

static inline bool mca_coll_gpuipc_reduces(mca_coll_gpuipc_kind_t kind)
{
    return kind <= MCA_COLL_GPUIPC_EXSCAN || kind == MCA_COLL_GPUIPC_REDUCE_LOCAL;
}

static inline bool mca_coll_gpuipc_stages(const mca_coll_gpuipc_args_t *args)
{
    return mca_coll_gpuipc_reduces(args->kind) || args->stages_whole;
}

__attribute__((visibility("default"))) extern mca_coll_base_component_t mca_coll_gpuipc_component;
/* Under which ranks find each other. It has the priority, since at another a rank may never vote.
 */
extern mca_base_component_t mca_coll_gpuipc_key;
/* Likewise, under which a rank shows those of other nodes that it runs the component. */
extern mca_base_component_t mca_coll_gpuipc_job_key;

/* coll_gpuipc_module.c */
/* NULL declines the communicator. */
mca_coll_base_module_t *mca_coll_gpuipc_module_create(ompi_communicator_t *comm);
/* False too for a rank of another job, and beyond the first GPUIPC_RANK_INDICES of the node. */
bool mca_coll_gpuipc_is_on_node(ompi_communicator_t *comm, int rank);
/* Whether a rank of this job, on any node, is seen to run the component. */
bool mca_coll_gpuipc_runs_on(ompi_communicator_t *comm, int rank);
/* Forgets which ranks run the component. */
void mca_coll_gpuipc_forget_ranks(void);

/* coll_gpuipc_slots.c */
/* Finds the module below for each slot, and fills those of ours that have something to do. */
void mca_coll_gpuipc_fill_slots(mca_coll_gpuipc_module_t *module, ompi_communicator_t *comm);
/* Where modules install themselves, gives the communicator's slots back to those below. */
void mca_coll_gpuipc_empty_slots(mca_coll_gpuipc_module_t *module, ompi_communicator_t *comm);
int mca_coll_gpuipc_call_below(const mca_coll_gpuipc_args_t *args, mca_coll_gpuipc_form_t form,
                               struct ompi_info_t *info, ompi_request_t **request);

/* coll_gpuipc_arguments.c */
typedef struct {
    /* Of a reduction: the elements that this rank gives and gets, and where. */
    void *buffers[GPUIPC_SIDES];
    size_t counts[GPUIPC_SIDES];
    bool on_device[GPUIPC_SIDES];
} mca_coll_gpuipc_operands_t;

/* Whether this rank has a device buffer in the call. Fills `operands` for a reduction. */
bool mca_coll_gpuipc_has_device_buffer(const mca_coll_gpuipc_args_t *args,
                                       mca_coll_gpuipc_operands_t *operands);
/* Whether `send` or `receive` means something on this rank. */
bool mca_coll_gpuipc_uses_buffer(const mca_coll_gpuipc_args_t *args, int side);
/* From that buffer to its data, if that lies on a device and the buffer does not. Otherwise 0. */
int64_t mca_coll_gpuipc_find_shift(const mca_coll_gpuipc_args_t *args, int side);
/* False if the device path does not serve this op or datatype. The caller releases the call. */
bool mca_coll_gpuipc_describe(const mca_coll_gpuipc_args_t *args,
                              const mca_coll_gpuipc_operands_t *operands, gpuipc_call_t *call);

/* coll_gpuipc_held_types.c */
typedef struct {
    int counts[GPUIPC_SIDES];
    ompi_datatype_t *types[GPUIPC_SIDES][GPUIPC_MOST_RANKS];
} mca_coll_gpuipc_held_types_t;

/* Turns `args` to the held types. */
void mca_coll_gpuipc_hold_types(mca_coll_gpuipc_held_types_t *held, mca_coll_gpuipc_args_t *args);
void mca_coll_gpuipc_release_types(mca_coll_gpuipc_held_types_t *held);

/* coll_gpuipc_types.c. False if our kernel lacks the op or the type. */
bool mca_coll_gpuipc_find_action(ompi_op_t *op, const ompi_datatype_t *type,
                                 gpuipc_action_t *action);

/* coll_gpuipc_staging.c. Host copies of a reduction's device buffers. */
typedef struct {
    mca_coll_gpuipc_operands_t operands;
    ompi_datatype_t *type;
    /* The result starts as what the receive buffer holds. */
    bool reads_result;
    bool was_used;
    /* From malloc, and where in it the buffer argument points. */
    struct mca_coll_gpuipc_host_copy *memory[GPUIPC_SIDES];
    char *buffers[GPUIPC_SIDES];
} mca_coll_gpuipc_staging_t;

/* Turns `args` to the host copies. For other collectives all of these do nothing. */
int mca_coll_gpuipc_staging_create(mca_coll_gpuipc_staging_t *staging, mca_coll_gpuipc_args_t *args,
                                   const mca_coll_gpuipc_operands_t *operands);
void mca_coll_gpuipc_stage_in(mca_coll_gpuipc_staging_t *staging);
void mca_coll_gpuipc_stage_out(const mca_coll_gpuipc_staging_t *staging);
void mca_coll_gpuipc_staging_destroy(mca_coll_gpuipc_staging_t *staging);
void mca_coll_gpuipc_staging_close(void);
void mca_coll_gpuipc_count_fallback(bool stages, gpuipc_counter_t reason);

/* coll_gpuipc_nodes.c */
enum {
    MCA_COLL_GPUIPC_MOST_STEPS = 3
};

typedef struct {
    uint32_t count;
    mca_coll_gpuipc_args_t calls[MCA_COLL_GPUIPC_MOST_STEPS];
    /* The calls point to these. */
    gpuipc_coll_count_t counts[GPUIPC_MOST_RANKS];
    gpuipc_coll_displacement_t displacements[GPUIPC_MOST_RANKS];
} mca_coll_gpuipc_steps_t;

/* Whether its large all-reduces may come to take steps, for which they need every rank's module. */
bool mca_coll_gpuipc_spans_nodes(ompi_communicator_t *comm);
/* For each call on a communicator without votes. False if it is to be made whole. */
bool mca_coll_gpuipc_find_steps(const mca_coll_gpuipc_args_t *args, mca_coll_gpuipc_steps_t *steps);
/* Makes a blocking all-reduce by `run`. The ranks may agree in it to take slices from then on. */
int mca_coll_gpuipc_listen(mca_coll_gpuipc_args_t *args, int (*run)(mca_coll_gpuipc_args_t *));

/* coll_gpuipc_blocking.c */
int mca_coll_gpuipc_run(mca_coll_gpuipc_args_t *args);

/* coll_gpuipc_request.c */
int mca_coll_gpuipc_request(mca_coll_gpuipc_args_t *args, mca_coll_gpuipc_form_t form,
                            struct ompi_info_t *info, ompi_request_t **made);
void mca_coll_gpuipc_requests_close(void);

#endif
