/*
 * Who launches which part of a collective, and the launching. Every rank reads the same plan from
 * the same descriptors. A task owns the object.
 *
 * One rank of each card works for all on that card, which then costs one turn where processes take
 * turns. A copy is made by the worker of its destination, or by a destination with gaps. A
 * reduction with several spans is shared out by span. One with a single span is cut into a slice
 * for each worker, who reads that slice of every input and writes it to every output. So a card's
 * links carry 2(N-1)/N of it each way.
 *
 * Spans go in rounds of one chunk each. Without scratch, one round takes all.
 */
#ifndef GPUIPC_COLLECTIVE_WORK_H
#define GPUIPC_COLLECTIVE_WORK_H

#include "collective/card.h"
#include "collective/sequence.h"

typedef struct {
    /* The task sets these four. */
    gpuipc_engine_t *engine;
    gpuipc_card_t *card;
    const gpuipc_turn_t *turn;
    /* The workspace's stream for copies between two devices. */
    uint32_t link_stream;

    uint64_t chunk;
    uint64_t rounds;
    /* The call should not run on the device. */
    bool is_quicker_by_host;
    /* For each rank, the one that works for it. */
    uint8_t worker_of[GPUIPC_MOST_RANKS];
    /* Of a reduction with a single span: into how many it is cut, and which is ours, if any. */
    uint32_t slices;
    uint32_t slice;
    /* This rank has something to launch. */
    bool works;
    /* What turns each rank's addresses into ours. */
    uint64_t shifts[GPUIPC_SIDES][GPUIPC_MOST_RANKS];
    /* Those that are under way on that stream and its siblings. */
    _Atomic uint32_t link_copies;
    uint32_t import_count;
    gpuipc_import_t *imports[GPUIPC_SIDES * GPUIPC_MOST_RANKS];
} gpuipc_work_t;

/* Exports one of this rank's allocations for the other ranks, if there are any. */
bool gpuipc_work_offer(const gpuipc_work_t *work, const gpuipc_buffer_t *buffer,
                       gpuipc_offer_t *made);

/* False if the ranks' calls do not match, which the module below is left to report. */
bool gpuipc_work_plan(gpuipc_work_t *work);

/* Maps what our part needs. Sets the error on failure. Either way it is unmapped afterwards. */
bool gpuipc_work_map(gpuipc_work_t *work);
void gpuipc_work_unmap(gpuipc_work_t *work);

/* Starts our part of one round. A failure ends the job. */
void gpuipc_work_launch(gpuipc_work_t *work, const gpuipc_call_t *call, uint64_t round);
/* Whether its copies between devices are over. The rest of it is on the card's stream. */
bool gpuipc_work_links_are_idle(const gpuipc_work_t *work);

/*
 * Inside the context. Adds the copy of one round of a span with gaps, to or from `packed`. The job
 * starts empty, and is launched whenever it is full and at the end.
 */
void gpuipc_work_add_packing(const gpuipc_work_t *work, const gpuipc_call_t *call, int side,
                             uint32_t span, uint64_t round, uint64_t packed,
                             gpuipc_layout_copies_t *job);
void gpuipc_work_launch_packings(const gpuipc_work_t *work, gpuipc_layout_copies_t *job);

static inline gpuipc_side_t *gpuipc_work_own_side(const gpuipc_work_t *work, int side)
{
    return &work->turn->descriptors[work->turn->sequence->rank].sides[side];
}

/* How many bytes of a span belong to that round. */
static inline uint64_t gpuipc_work_bytes(const gpuipc_work_t *work, uint64_t bytes, uint64_t round)
{
    uint64_t done = round * work->chunk;
    return done >= bytes ? 0 : bytes - done < work->chunk ? bytes - done : work->chunk;
}

#endif
