/*
 * What the benchmarks that move data between two standing buffers share: allocation, warm-up,
 * timing and the check. An exchange lives for one call of exchange_run.
 *
 * A buffer is cut into equal parts, each with a pattern of its own. The patterns change between
 * the warm-up and the timed steps, so the check sees only what timed steps delivered. Where
 * one step takes seconds and is not a collective, the warm-up is all that is timed.
 */
#ifndef GPUIPC_BENCH_EXCHANGE_H
#define GPUIPC_BENCH_EXCHANGE_H

#include "bench.h"

typedef struct exchange exchange_t;

typedef struct {
    int rank; /* negative when the part receives nothing */
    int part;
} origin_t;

typedef struct {
    const char *name;
    /* Ranks from this one on only wait. */
    int ranks;
    int parts;
    int messages_per_part;
    /* A step's time is divided by this. */
    int messages_per_step;
    /* The bandwidth counts this many times the size for each of those; 0 for none. */
    int sizes_moved;
    /* A step is timed as a collective; see timing.h. */
    bool collective;
    /* There is no warm-up, and only one step. */
    bool once;
    /* The send buffer is the receive buffer too. */
    bool one_buffer;
    /* Optional: the bytes of a buffer, where that is more than its messages. */
    size_t (*buffer_size)(size_t size);
    void (*step)(const exchange_t *exchange);
    /* Whose part ends up in this rank's given part. */
    origin_t (*origin)(const exchange_t *exchange, int part);
    /* In place of patterns and origins, for data that changes on its way. */
    void (*fill)(const exchange_t *exchange);
    bool (*verify)(const exchange_t *exchange);
    /* Optional: after the buffers are allocated, with all of the send buffer and all of `receive`;
     * and before they go. */
    void (*set_up)(const exchange_t *exchange, gpu_buffer_t send);
    void (*tear_down)(const exchange_t *exchange);
    /* Optional: on every rank, before and after all the steps of one size. */
    void (*begin_size)(const exchange_t *exchange);
    void (*end_size)(const exchange_t *exchange);
    void *context;
} scheme_t;

struct exchange {
    const job_t *job;
    const scheme_t *scheme;
    int size; /* of one message */
    gpu_buffer_t send;
    gpu_buffer_t receive;
};

/* Reports one result for each of the run's sizes. */
void exchange_run(job_t *job, const run_t *run, gpu_kind_t kind, const scheme_t *scheme);

/* The scheme of one collective on whole buffers, with the run's name. It lacks only its check. */
scheme_t exchange_collective(const job_t *job, const run_t *run,
                             void (*step)(const exchange_t *exchange));

/* The origin for ranks 0 and 1 when they swap their buffers. */
origin_t exchange_from_the_other(const exchange_t *exchange, int part);

/* Where the message with this index lies in one of the two buffers. */
char *exchange_message(const exchange_t *exchange, gpu_buffer_t buffer, int index);

#endif
