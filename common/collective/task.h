/*
 * One collective on the device, as one rank sees it. Its caller owns the task, and advances it from
 * one thread at a time until it has ended. Blocking, nonblocking and persistent forms share it.
 *
 *   step 1       The rank has posted its descriptor.
 *   step 2 + 2r  It has mapped what it needs, and its scratch holds its input for round r.
 *   step 3 + 2r  Its part of round r is over. Once everybody's is, it empties its scratch.
 *
 * A rank that leaves before step 2 has refused, and then all leave with no output written. None
 * leaves later before all have reached the last step.
 */
#ifndef GPUIPC_COLLECTIVE_TASK_H
#define GPUIPC_COLLECTIVE_TASK_H

#include "collective/work.h"
#include "layout/table.h"

typedef struct {
    uint64_t scratch_size;
    /* Every rank works, as it does with a GPU of its own. */
    bool all_work;
} gpuipc_collective_settings_t;

typedef struct {
    gpuipc_engine_t *engine;
    gpuipc_temporaries_t *temporaries;
    /* The component sets them before its first call. */
    gpuipc_collective_settings_t settings;
    uint32_t link_stream;
    gpuipc_boards_t boards;
    gpuipc_card_t cards[GPUIPC_MAX_DEVICES];
} gpuipc_collectives_t;

typedef enum {
    GPUIPC_TASK_AWAITS_TURN,
    GPUIPC_TASK_AWAITS_DESCRIPTORS,
    GPUIPC_TASK_FILLS_SCRATCH,
    GPUIPC_TASK_AWAITS_INPUTS,
    GPUIPC_TASK_WORKS,
    GPUIPC_TASK_AWAITS_OUTPUTS,
    GPUIPC_TASK_EMPTIES_SCRATCH,
    /* These two end it. After a refusal the collective is still to be done, on every rank. */
    GPUIPC_TASK_DONE,
    GPUIPC_TASK_REFUSED,
} gpuipc_task_state_t;

typedef struct {
    /* The caller sets it. */
    gpuipc_call_t call;

    gpuipc_collectives_t *collectives;
    gpuipc_task_state_t state;
    /* The counter of the reason for a refusal. */
    gpuipc_counter_t reason;
    /* Not NULL if the task only tells the other ranks of this one's board. */
    gpuipc_sequence_t *sets_up;
    gpuipc_buffer_t buffers[GPUIPC_SIDES];
    bool is_mappable[GPUIPC_SIDES];
    gpuipc_prior_work_t prior_work[GPUIPC_SIDES];
    gpuipc_scratch_t scratch;
    gpuipc_turn_t turn;
    gpuipc_work_t work;
    uint64_t round;
} gpuipc_task_t;

gpuipc_collectives_t *gpuipc_collectives_add(gpuipc_engine_t *engine,
                                             gpuipc_temporaries_t *temporaries);

/* Lets go of the call's tables. */
void gpuipc_call_release(const gpuipc_collectives_t *collectives, gpuipc_call_t *call);
/* Whether the settings let any run on the device. */
bool gpuipc_collectives_are_allowed(const gpuipc_collectives_t *collectives);

/*
 * Looks at the buffers of a call among `size` ranks, when the program makes it. If that succeeds
 * the task must be begun or dropped. If not, it sets the reason.
 */
bool gpuipc_task_prepare(gpuipc_collectives_t *collectives, gpuipc_task_t *task, uint32_t size);
void gpuipc_task_begin(gpuipc_task_t *task, gpuipc_sequence_t *sequence);
/* For a prepared task that is not begun after all. */
void gpuipc_task_drop(gpuipc_task_t *task);

/*
 * Begins the task that gives a persistent collective a sequence of its own, since the ranks may
 * start several in different orders. `own` has its board already.
 */
void gpuipc_task_begin_setup(gpuipc_collectives_t *collectives, gpuipc_task_t *task,
                             gpuipc_sequence_t *sequence, gpuipc_sequence_t *own);
/* Ends a setup that nobody will use. */
void gpuipc_task_cancel_setup(gpuipc_task_t *task);

/* Never waits. True once the task has ended. */
bool gpuipc_task_advance(gpuipc_task_t *task);

/*
 * Combines a call's send span 0 into its receive span 0, and waits. False, with the reason in the
 * task, if our kernel cannot do it.
 */
bool gpuipc_reduce_locally(gpuipc_collectives_t *collectives, gpuipc_task_t *task);

#endif
