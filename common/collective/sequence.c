#include "collective/sequence.h"

#include "util/hash.h"

#include <assert.h>

#define LEFT UINT64_MAX

typedef struct gpuipc_board {
    _Atomic uint64_t passed;
    /* The number of the call to which the step and the slot belong. */
    _Atomic uint64_t posted;
    _Atomic uint32_t step;
    _Atomic uint32_t slot;
} board_t;

typedef struct {
    alignas(GPUIPC_CACHE_LINE) board_t boards[GPUIPC_SEQUENCES_PER_COMMUNICATOR];
    /* By the peer's index. Ours and the peer's never differ by more than 1. */
    _Atomic uint8_t generations[GPUIPC_RANK_INDICES];
} communicator_t;

static_assert(sizeof(communicator_t) == GPUIPC_CACHE_LINE, "a communicator takes one line");

/* In each segment. */
typedef struct {
    communicator_t communicators[GPUIPC_COMMUNICATOR_IDS];
    board_t persistent[GPUIPC_PERSISTENT_BOARDS];
    gpuipc_descriptor_t slots[GPUIPC_DESCRIPTOR_SLOTS];
} shared_t;

void gpuipc_boards_init(gpuipc_boards_t *boards, gpuipc_node_t *node)
{
    boards->node = node;
    boards->in_segments = gpuipc_node_reserve_in_segments(node, sizeof(shared_t));
}

void gpuipc_boards_destroy(gpuipc_boards_t *boards)
{
    for (size_t i = 0; i < GPUIPC_DESCRIPTOR_SLOTS; i++) {
        free(boards->copies[i]);
    }
}

static shared_t *own_room(const gpuipc_sequence_t *sequence)
{
    return gpuipc_segment_room(sequence->boards->node->segment, sequence->boards->in_segments);
}

static void count_generation(const gpuipc_sequence_t *sequence)
{
    communicator_t *communicator = &own_room(sequence)->communicators[sequence->id];
    for (uint32_t rank = 0; rank < sequence->size; rank++) {
        atomic_fetch_add(&communicator->generations[sequence->members[rank].index], 1);
    }
}

static void start_on(gpuipc_sequence_t *sequence, int32_t id, board_t *board)
{
    sequence->id = id;
    sequence->board = board;
    sequence->calls = atomic_load(&board->passed);
    sequence->turns = (gpuipc_fifo_t){0};
    sequence->suits_messages = false;
    gpuipc_lock_init(&sequence->lock, GPUIPC_LOCK_QUEUE);
}

void gpuipc_sequences_open(gpuipc_sequence_t *sequences, uint32_t id)
{
    for (uint32_t i = 0; i < GPUIPC_SEQUENCES_PER_COMMUNICATOR; i++) {
        board_t *board = &own_room(sequences)->communicators[id].boards[i];
        atomic_store(&board->passed, 0);
        atomic_store(&board->posted, 0);
        start_on(&sequences[i], (int32_t) id, board);
        for (uint32_t rank = 0; rank < sequences[i].size; rank++) {
            sequences[i].members[rank].board = i;
            sequences[i].members[rank].ahead = 0;
        }
    }
    count_generation(sequences);
}

void gpuipc_sequences_close(gpuipc_sequence_t *sequences)
{
    count_generation(sequences);
}

/* Returns `count` if all are taken. */
static uint32_t take_one(_Atomic bool *taken, uint32_t count)
{
    uint32_t i = 0;
    while (i < count && (atomic_load(&taken[i]) || atomic_exchange(&taken[i], true))) {
        i++;
    }
    return i;
}

/* Its numbers go on from those of its last user, at whose last call a peer may still be looking. */
bool gpuipc_sequence_take_board(gpuipc_sequence_t *sequence)
{
    uint32_t board = take_one(sequence->boards->boards_taken, GPUIPC_PERSISTENT_BOARDS);
    if (board == GPUIPC_PERSISTENT_BOARDS) {
        return false;
    }
    sequence->members[sequence->rank].board = board;
    start_on(sequence, -1, &own_room(sequence)->persistent[board]);
    return true;
}

void gpuipc_sequence_return_board(gpuipc_sequence_t *sequence)
{
    atomic_store(&sequence->boards->boards_taken[sequence->members[sequence->rank].board], false);
}

static void lock(gpuipc_sequence_t *sequence)
{
    if (sequence->is_shared) {
        gpuipc_lock(&sequence->lock);
    }
}

/* Calls that were refused behind an unfinished one are shown only once that has been left. */
static void publish_and_unlock(gpuipc_sequence_t *sequence)
{
    const gpuipc_fifo_item_t *first = sequence->turns.first;
    atomic_store_explicit(&sequence->board->passed,
                          first != NULL ? GPUIPC_CONTAINER(first, gpuipc_turn_t, item)->number - 1
                                        : sequence->calls,
                          memory_order_release);
    if (sequence->is_shared) {
        gpuipc_unlock(&sequence->lock);
    }
}

void gpuipc_sequence_skip(gpuipc_sequence_t *sequence)
{
    lock(sequence);
    sequence->calls++;
    publish_and_unlock(sequence);
}

void gpuipc_turn_begin(gpuipc_turn_t *turn, gpuipc_sequence_t *sequence)
{
    lock(sequence);
    *turn = (gpuipc_turn_t){.sequence = sequence, .number = ++sequence->calls};
    gpuipc_fifo_push(&sequence->turns, &turn->item);
    publish_and_unlock(sequence);
}

bool gpuipc_turn_has_come(const gpuipc_turn_t *turn)
{
    return atomic_load(&turn->sequence->board->passed) + 1 == turn->number;
}

gpuipc_descriptor_t *gpuipc_turn_take_slot(gpuipc_turn_t *turn)
{
    gpuipc_boards_t *boards = turn->sequence->boards;
    turn->slot = take_one(boards->slots_taken, GPUIPC_DESCRIPTOR_SLOTS);
    if (turn->slot == GPUIPC_DESCRIPTOR_SLOTS) {
        return NULL;
    }
    gpuipc_descriptor_t **copies = &boards->copies[turn->slot];
    if (*copies == NULL && (*copies = malloc(GPUIPC_MOST_RANKS * sizeof(**copies))) == NULL) {
        atomic_store(&boards->slots_taken[turn->slot], false);
        return NULL;
    }
    turn->descriptors = *copies;
    return memset(&turn->descriptors[turn->sequence->rank], 0, sizeof(gpuipc_descriptor_t));
}

void gpuipc_turn_reach(gpuipc_turn_t *turn, uint64_t step)
{
    board_t *board = turn->sequence->board;
    turn->seen = 0;
    atomic_store_explicit(&board->step, (uint32_t) step, memory_order_release);
    if (step == 1) {
        own_room(turn->sequence)->slots[turn->slot] = turn->descriptors[turn->sequence->rank];
        atomic_store_explicit(&board->slot, turn->slot, memory_order_relaxed);
        atomic_store_explicit(&board->posted, turn->number, memory_order_release);
    }
}

/* Negative if the member has not opened the communicator yet, and positive if it has closed it. */
static int compare_generations(const gpuipc_sequence_t *sequence, const shared_t *theirs,
                               const gpuipc_member_t *member)
{
    if (sequence->id < 0) {
        return 0;
    }
    const communicator_t *own = &own_room(sequence)->communicators[sequence->id];
    uint32_t our_index = sequence->members[sequence->rank].index;
    return (int8_t) (atomic_load(&theirs->communicators[sequence->id].generations[our_index]) -
                     atomic_load(&own->generations[member->index]));
}

/* What is read of a board holds only if the member is seen, afterwards, not to have left. */
static uint64_t step_of(gpuipc_turn_t *turn, uint32_t rank, bool fetches)
{
    const gpuipc_sequence_t *sequence = turn->sequence;
    const gpuipc_member_t *member = &sequence->members[rank];
    gpuipc_segment_t *segment = gpuipc_node_attach(sequence->boards->node, member->peer);
    if (segment == NULL) {
        return LEFT;
    }
    const shared_t *theirs = gpuipc_segment_room(segment, sequence->boards->in_segments);
    if (compare_generations(sequence, theirs, member) < 0) {
        return 0;
    }
    const board_t *board = sequence->id < 0
                               ? &theirs->persistent[member->board]
                               : &theirs->communicators[sequence->id].boards[member->board];
    uint64_t number = turn->number + member->ahead;
    uint64_t step = atomic_load(&board->posted) == number ? atomic_load(&board->step) : 0;
    if (step > 0 && fetches) {
        turn->descriptors[rank] = theirs->slots[atomic_load(&board->slot)];
        /* A read-modify-write of ours keeps that copy before the loads below. */
        (void) atomic_fetch_add(&sequence->board->slot, 0);
    }
    return atomic_load(&board->passed) >= number ||
                   compare_generations(sequence, theirs, member) > 0
               ? LEFT
               : step;
}

gpuipc_ranks_t gpuipc_turn_look(gpuipc_turn_t *turn, uint64_t step, bool may_leave)
{
    const gpuipc_sequence_t *sequence = turn->sequence;
    bool all = true;
    /* A refusal must be seen past a rank that is behind: that one may be waiting for us below. */
    for (uint32_t rank = turn->seen; rank < sequence->size && (all || !may_leave); rank++) {
        uint64_t reached = rank != sequence->rank ? step_of(turn, rank, step == 1 && all) : step;
        if (reached == LEFT && !may_leave) {
            return GPUIPC_RANK_HAS_LEFT;
        }
        all = all && reached >= step;
        turn->seen += all;
    }
    return all ? GPUIPC_RANKS_HAVE_COME : GPUIPC_RANKS_ARE_BEHIND;
}

void gpuipc_turn_leave(gpuipc_turn_t *turn)
{
    gpuipc_sequence_t *sequence = turn->sequence;
    lock(sequence);
    gpuipc_fifo_remove(&sequence->turns, &turn->item);
    publish_and_unlock(sequence);
    if (turn->descriptors != NULL) {
        atomic_store(&sequence->boards->slots_taken[turn->slot], false);
        turn->descriptors = NULL;
    }
}
