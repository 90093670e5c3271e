/* One rank's part in one collective, and what it tells the other ranks about that. */
#ifndef GPUIPC_COLLECTIVE_CALL_H
#define GPUIPC_COLLECTIVE_CALL_H

#include "kernels/reduce.h"
#include "gpu/layout.h"
#include "remote/offer.h"

enum {
    GPUIPC_MOST_RANKS = GPUIPC_MOST_OPERANDS,
    GPUIPC_SEND = 0,
    GPUIPC_RECEIVE = 1,
    GPUIPC_SIDES = 2
};

typedef struct {
    uint64_t address;
    uint64_t bytes;
} gpuipc_span_t;

/* The same on every rank. */
typedef struct {
    uint32_t reduces;
    uint32_t op;
    uint32_t type;
    uint32_t form;
} gpuipc_action_t;

/*
 * A collective that moves data copies send span `d` of each rank `s` to receive span `s` of rank
 * `d`. A reduction combines send span `j` of all ranks into receive span `j` of each that has one.
 * Spans of no bytes take no part.
 */
typedef struct {
    gpuipc_action_t action;
    gpuipc_span_t spans[GPUIPC_SIDES][GPUIPC_MOST_RANKS];
    /* That side must go through scratch, since the other overlaps it at another offset. */
    bool overlapped[GPUIPC_SIDES];
    /* The spans hold bytes that are no part of the data, and must stay as they are. */
    bool has_padding;
    /* A span of that side has its layout's address. Only copies have gaps, and no reductions. */
    bool has_gaps[GPUIPC_SIDES];
    /* A bit for each layout whose table the call holds. */
    uint32_t held_tables[GPUIPC_SIDES];
    /* Of the spans that have bytes, on a side with gaps. They come last, and need no clearing. */
    gpuipc_layout_t layouts[GPUIPC_SIDES][GPUIPC_MOST_RANKS];
} gpuipc_call_t;

typedef struct {
    /* Of the program's allocation, or of the scratch. */
    gpuipc_offer_t offer;
    /* A span in scratch holds only the chunk of the current round. */
    bool in_scratch;
    gpuipc_span_t spans[GPUIPC_MOST_RANKS];
} gpuipc_side_t;

/* It lies in shared memory. */
typedef struct {
    gpuipc_action_t action;
    gpuipc_device_info_t device;
    /* The most bytes of a span that this rank's scratch takes in one round. */
    uint64_t chunk_limit;
    /* About when this process last had work on its card. */
    uint64_t card_time;
    bool wants_all_to_work;
    /* It receives into gaps, straight from the others' spans, and nobody else writes there. */
    bool scatters;
    bool is_small_in_scratch;
    /* Its gaps would take a kernel through the host too. */
    bool has_many_blocks;
    /* For the setup of a persistent collective: the rank's board, and the calls that it has seen.
     */
    uint32_t board;
    uint64_t calls;
    gpuipc_side_t sides[GPUIPC_SIDES];
} gpuipc_descriptor_t;

#endif
