/* The blocking form. */
#include "coll_gpuipc.h"

#include "opal/runtime/opal_progress.h"

#include "op_component.h"
#include "util/size.h"
#include "wraps/device_copies.h"

/* Of a message. Below this, one launch for all copies gains more than the pause costs. */
#define LEAST_AS_MESSAGES (16 * GPUIPC_MIB)

/* The op component need not look at operands that we have seen. */
static int call_below(const mca_coll_gpuipc_args_t *args)
{
    bool before = gpuipc_operands_are_on_host;
    gpuipc_operands_are_on_host = mca_coll_gpuipc_reduces(args->kind);
    int status = mca_coll_gpuipc_call_below(args, MCA_COLL_GPUIPC_BLOCKING, NULL, NULL);
    gpuipc_operands_are_on_host = before;
    return status;
}

static gpuipc_sequence_t *sequence_of(const mca_coll_gpuipc_args_t *args)
{
    return args->kind != MCA_COLL_GPUIPC_REDUCE_LOCAL &&
                   args->module->votes[MCA_COLL_GPUIPC_BLOCKING]
               ? &args->module->sequences[MCA_COLL_GPUIPC_BLOCKING]
               : NULL;
}

/*
 * A call on the device leaves the card idle until all ranks have begun it, and exports every rank's
 * buffers. Messages make the same copies and spare both, in a broadcast that is one message and in
 * an all-to-all whose copies wait for no turn. Between two types, though, Open MPI would copy the
 * rank's own share through the host.
 *
 * A rank may decide this alone, since one that skips a call keeps all off the device.
 */
static bool is_quicker_as_messages(const mca_coll_gpuipc_args_t *args, const gpuipc_task_t *task,
                                   const gpuipc_sequence_t *sequence)
{
    bool suits = args->kind == MCA_COLL_GPUIPC_BCAST
                     ? sequence->size == 2
                     : args->kind == MCA_COLL_GPUIPC_ALLTOALL && sequence->suits_messages &&
                           args->send.type == args->receive.type;
    if (!suits || !atomic_load(&gpuipc_runtime.env.carries_messages) ||
        gpuipc_runtime.collectives->settings.all_work) {
        return false;
    }
    uint32_t other = (sequence->rank + 1) % sequence->size;
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        uint64_t bytes = task->call.spans[side][other].bytes;
        if (bytes > 0 && (bytes < LEAST_AS_MESSAGES || !task->is_mappable[side])) {
            return false;
        }
    }
    return true;
}

/* False, with the reason in the task, if the call is still to be made. */
static bool run_on_device(const mca_coll_gpuipc_args_t *args,
                          const mca_coll_gpuipc_operands_t *operands, gpuipc_task_t *task)
{
    gpuipc_collectives_t *collectives = gpuipc_runtime.collectives;
    gpuipc_sequence_t *sequence = sequence_of(args);
    if (args->kind != MCA_COLL_GPUIPC_REDUCE_LOCAL && sequence == NULL) {
        task->reason = GPUIPC_COUNT_FALLBACK_COLL_COMMUNICATOR;
        return false;
    }
    task->reason = GPUIPC_COUNT_FALLBACK_COLL_ARGUMENTS;
    bool described = mca_coll_gpuipc_describe(args, operands, &task->call);
    if (sequence == NULL) {
        return described && gpuipc_reduce_locally(collectives, task);
    }
    if (!described || !gpuipc_task_prepare(collectives, task, sequence->size)) {
        gpuipc_sequence_skip(sequence);
        return false;
    }
    if (is_quicker_as_messages(args, task, sequence)) {
        task->reason = GPUIPC_COUNT_FALLBACK_COLL_QUICKER;
        gpuipc_task_drop(task);
        gpuipc_sequence_skip(sequence);
        return false;
    }
    gpuipc_task_begin(task, sequence);
    while (!gpuipc_task_advance(task)) {
        (void) opal_progress();
    }
    return task->state == GPUIPC_TASK_DONE;
}

/*
 * Open MPI's own copies follow the default stream, and so do coll/cuda's reductions. A program that
 * runs on those copies may have come to rely on that.
 */
static void follow_default_stream(const mca_coll_gpuipc_args_t *args,
                                  const mca_coll_gpuipc_operands_t *operands)
{
    int side = operands->on_device[GPUIPC_SEND] ? GPUIPC_SEND : GPUIPC_RECEIVE;
    uintptr_t start =
        (uintptr_t) operands->buffers[side] + (uintptr_t) args->receive.type->super.true_lb;
    gpuipc_buffer_t buffer;
    gpuipc_query(&gpuipc_runtime.env, (const void *) start, &buffer);
    gpuipc_default_stream_wait(&gpuipc_runtime.env, &buffer);
}

static int run_with_device_buffer(mca_coll_gpuipc_args_t *args,
                                  const mca_coll_gpuipc_operands_t *operands)
{
    if (mca_coll_gpuipc_reduces(args->kind) && !gpuipc_receives_are_noted()) {
        follow_default_stream(args, operands);
    }
    gpuipc_task_t task;
    memset(task.call.held_tables, 0, sizeof(task.call.held_tables));
    bool has_run = run_on_device(args, operands, &task);
    gpuipc_call_release(gpuipc_runtime.collectives, &task.call);
    if (has_run) {
        return OMPI_SUCCESS;
    }
    mca_coll_gpuipc_count_fallback(mca_coll_gpuipc_stages(args), task.reason);
    mca_coll_gpuipc_held_types_t types;
    mca_coll_gpuipc_hold_types(&types, args);
    mca_coll_gpuipc_staging_t staging;
    int status = mca_coll_gpuipc_staging_create(&staging, args, operands);
    if (status == OMPI_SUCCESS) {
        mca_coll_gpuipc_stage_in(&staging);
        status = call_below(args);
    }
    if (status == OMPI_SUCCESS) {
        mca_coll_gpuipc_stage_out(&staging);
    }
    mca_coll_gpuipc_staging_destroy(&staging);
    mca_coll_gpuipc_release_types(&types);
    return status;
}

static int run_whole(mca_coll_gpuipc_args_t *args)
{
    mca_coll_gpuipc_operands_t operands;
    if (mca_coll_gpuipc_has_device_buffer(args, &operands)) {
        return run_with_device_buffer(args, &operands);
    }
    if (sequence_of(args) != NULL) {
        gpuipc_sequence_skip(sequence_of(args));
    }
    return call_below(args);
}

static int run_steps(mca_coll_gpuipc_steps_t *steps)
{
    int status = OMPI_SUCCESS;
    gpuipc_count_one(&gpuipc_runtime.env, GPUIPC_COUNT_COLL_SLICED_CALLS);
    for (uint32_t i = 0; i < steps->count && status == OMPI_SUCCESS; i++) {
        status = run_whole(&steps->calls[i]);
    }
    return status;
}

int mca_coll_gpuipc_run(mca_coll_gpuipc_args_t *args)
{
    if (args->kind != MCA_COLL_GPUIPC_ALLREDUCE || args->module->votes[MCA_COLL_GPUIPC_BLOCKING]) {
        return run_whole(args);
    }
    mca_coll_gpuipc_steps_t steps;
    return mca_coll_gpuipc_find_steps(args, &steps) ? run_steps(&steps)
                                                    : mca_coll_gpuipc_listen(args, run_whole);
}
