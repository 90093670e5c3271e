/*
 * The data of an exchange that moves only some doubles of its buffers. Every double of every rank
 * has a value of its own, so the check sees where each came from, and that the rest is untouched.
 */
#ifndef GPUIPC_BENCH_DOUBLES_H
#define GPUIPC_BENCH_DOUBLES_H

#include "exchange.h"

/* A double of a send buffer. */
typedef struct {
    int rank; /* negative for none */
    size_t index;
} source_t;

void doubles_fill(const exchange_t *exchange);

/* `source_of` says which double ends up at an index of this rank's receive buffer. */
bool doubles_verify(const exchange_t *exchange,
                    source_t (*source_of)(const exchange_t *exchange, size_t index));

#endif
