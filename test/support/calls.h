/*
 * One call of a collective, whose result is held against the same call on host memory.
 *
 * A test fills in the first fields, and then calls open, load, start, wait, check and close. It may
 * repeat load to check, with new data each time; a persistent call keeps its request meanwhile.
 * A call belongs to one thread, and must not move while it is open.
 */
#ifndef GPUIPC_TEST_CALLS_H
#define GPUIPC_TEST_CALLS_H

#include "operands.h"

#define CALL_MAX_RANKS 8

typedef enum {
    ALLREDUCE,
    REDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    SCAN,
    EXSCAN,
    REDUCE_LOCAL,
    BCAST,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    COLLECTIVE_COUNT
} collective_t;

/* Those before it are the reductions. */
#define REDUCTION_COUNT BCAST

typedef enum {
    BLOCKING,
    NONBLOCKING,
    PERSISTENT,
    FORM_COUNT
} form_t;

/* The send or the receive buffer. Counts and displacements are in elements. */
typedef struct {
    bool used;
    int counts[CALL_MAX_RANKS];
    int displacements[CALL_MAX_RANKS];
    size_t elements;
    /* For MPI_Alltoallw. */
    int offsets[CALL_MAX_RANKS];
    MPI_Datatype types[CALL_MAX_RANKS];
    /* The counts, and the displacements or offsets, for MPI_..._c. */
    MPI_Count wide_counts[CALL_MAX_RANKS];
    MPI_Aint wide_places[CALL_MAX_RANKS];
    /* Both have guard bytes around the data. */
    gpu_buffer_t memory;
    gpu_buffer_t wanted;
} side_t;

typedef struct {
    /* The same on every rank. Intercommunicators must have groups of equal size. */
    collective_t collective;
    form_t form;
    MPI_Comm comm;
    /* Of a block. The v forms draw each block's count from the seed, up to this. */
    int count;
    bool has_empty_blocks;
    int root;
    bool in_place;
    /* An ALLTOALLV is made by MPI_Alltoallw. */
    bool by_types;
    /* Arrays are passed to MPI_..._c, which needs Open MPI 6.0. The reference passes ints. */
    bool has_wide_arrays;
    uint64_t seed;
    /* The same ranks in the same order, for the calls on host memory. NULL means `comm`. */
    MPI_Comm reference;

    /* This rank's own. */
    pairing_t pairing;
    /* Whether its elements are half as large as the count assumes. */
    bool halves;
    gpu_kind_t send_kind;
    gpu_kind_t receive_kind;
    /* Bytes by which the buffers on the device are out of line. */
    size_t misalignment;

    /* Kept by the functions below. */
    int rank;
    int size;
    uint64_t loads;
    side_t send;
    side_t receive;
    MPI_Request request;
} call_t;

/* A sum of ints, or as many ints moved, with the last rank for a root. */
call_t call_of(collective_t collective, form_t form, MPI_Comm comm, gpu_kind_t kind, int count);

/* Allocates. It does not communicate. */
void call_open(call_t *call);
/* Writes new data, and finds the right result by a blocking call on `reference`. */
void call_load(call_t *call);
/* Makes the request of a persistent call, if it has none. call_start does so too. */
void call_init(call_t *call);
void call_start(call_t *call);
void call_wait(call_t *call);
/* Both buffers, with their gaps and guard bytes. */
void call_check(call_t *call);
void call_free_buffers(call_t *call);
void call_close(call_t *call);
/* Load, start, wait and check, with the counters marked before the start. */
void call_perform(call_t *call);

/* The elements of one of its sides, without the guard bytes. */
gpu_buffer_t call_data(const call_t *call, const side_t *side);

/* Names the call in this thread's next failure. */
void call_describe(const call_t *call);

#endif
