/*
 * How the ranks of a communicator agree on each collective, in shared memory and with no message.
 *
 * Collectives that all ranks start in the same order form a sequence, and are numbered. For each
 * sequence a rank has a board in its own segment, which only it writes. The board says up to which
 * number the rank has left the calls behind, and which step it has reached in the next. A rank that
 * wants a call to run on the device posts a descriptor and waits for the others. Any other just
 * leaves the call behind, which costs one store and waits for nobody. That is its refusal.
 *
 * A communicator's boards are found by its id, which is the same on its ranks and is used again
 * after a free. Beside them a rank counts, for each peer, how often it has opened or closed that id
 * with the peer among the ranks. So the peer can tell "not yet opened" from "closed already".
 */
#ifndef GPUIPC_COLLECTIVE_SEQUENCE_H
#define GPUIPC_COLLECTIVE_SEQUENCE_H

#include "collective/call.h"
#include "util/fifo.h"

enum {
    /* Communicators with a higher id, or a rank with a higher index, have no boards. */
    GPUIPC_COMMUNICATOR_IDS = 1024,
    GPUIPC_RANK_INDICES = 80,
    GPUIPC_SEQUENCES_PER_COMMUNICATOR = 2,
    GPUIPC_DESCRIPTOR_SLOTS = 64,
    GPUIPC_PERSISTENT_BOARDS = 1024
};

/* What this process has given out of its segment's room. Any thread may use it. */
typedef struct {
    gpuipc_node_t *node;
    size_t in_segments;
    _Atomic bool slots_taken[GPUIPC_DESCRIPTOR_SLOTS];
    /* For each slot, the descriptors of all ranks. From malloc. */
    gpuipc_descriptor_t *copies[GPUIPC_DESCRIPTOR_SLOTS];
    _Atomic bool boards_taken[GPUIPC_PERSISTENT_BOARDS];
} gpuipc_boards_t;

typedef struct {
    gpuipc_peer_t *peer;
    /* Among the ranks of the node. Every rank counts them in the same way. */
    uint32_t index;
    uint32_t board;
    /* Its number for a call, less ours. */
    uint64_t ahead;
} gpuipc_member_t;

/* Its owner sets the first five. */
typedef struct {
    gpuipc_boards_t *boards;
    uint32_t size;
    uint32_t rank;
    /* Several threads may use it at once. */
    bool is_shared;
    gpuipc_member_t members[GPUIPC_MOST_RANKS];

    /* Negative for a persistent collective's. */
    int32_t id;
    struct gpuipc_board *board;
    gpuipc_lock_t lock;
    uint64_t calls;
    gpuipc_fifo_t turns;
    /* In the latest call that all posted, they had no gaps or scratch, one card, and no turns. */
    bool suits_messages;
} gpuipc_sequence_t;

/* One call's place in its sequence. One thread at a time uses it. */
typedef struct {
    gpuipc_sequence_t *sequence;
    uint64_t number;
    gpuipc_fifo_item_t item;
    uint32_t slot;
    /* By rank. NULL until a slot is taken. */
    gpuipc_descriptor_t *descriptors;
    /* How many ranks have been seen to reach the step that is awaited. */
    uint32_t seen;
} gpuipc_turn_t;

typedef enum {
    GPUIPC_RANKS_ARE_BEHIND,
    GPUIPC_RANKS_HAVE_COME,
    GPUIPC_RANK_HAS_LEFT,
} gpuipc_ranks_t;

/* Before the node is created. The object must be zero. */
void gpuipc_boards_init(gpuipc_boards_t *boards, gpuipc_node_t *node);
void gpuipc_boards_destroy(gpuipc_boards_t *boards);

/* These take all the sequences of one communicator. */
void gpuipc_sequences_open(gpuipc_sequence_t *sequences, uint32_t id);
void gpuipc_sequences_close(gpuipc_sequence_t *sequences);

/* For a persistent collective, whose owner then learns the other ranks' boards. False if none. */
bool gpuipc_sequence_take_board(gpuipc_sequence_t *sequence);
void gpuipc_sequence_return_board(gpuipc_sequence_t *sequence);

/* Refuses the next call. */
void gpuipc_sequence_skip(gpuipc_sequence_t *sequence);

void gpuipc_turn_begin(gpuipc_turn_t *turn, gpuipc_sequence_t *sequence);
/* Whether this rank has left all earlier calls. Until then it may only leave this one. */
bool gpuipc_turn_has_come(const gpuipc_turn_t *turn);
/* Returns our descriptor, to be filled and posted; or NULL if no slot is free. */
gpuipc_descriptor_t *gpuipc_turn_take_slot(gpuipc_turn_t *turn);
/* Steps count from 1, which posts our descriptor. */
void gpuipc_turn_reach(gpuipc_turn_t *turn, uint64_t step);
/* Never waits. Step 1 also fetches the descriptors. With `may_leave`, leaving counts as coming. */
gpuipc_ranks_t gpuipc_turn_look(gpuipc_turn_t *turn, uint64_t step, bool may_leave);
void gpuipc_turn_leave(gpuipc_turn_t *turn);

#endif
