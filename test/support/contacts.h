/*
 * Which ranks have never spoken. Two ranks have once either maps the other's segment.
 *
 * Both functions are collective and send no message, so that asking changes nothing.
 */
#ifndef GPUIPC_TEST_CONTACTS_H
#define GPUIPC_TEST_CONTACTS_H

#include "outside.h"

#include <stddef.h>

#define MAX_PAIRS (OUTSIDE_MAX_RANKS * (OUTSIDE_MAX_RANKS - 1) / 2)

typedef struct {
    int from;
    int to;
} pair_t;

/* Call it before the job's first message. It also calls outside_open. */
void contacts_open(void);
/* Lists each pair of strangers once, with the lower rank first in every other one. */
size_t contacts_list_strangers(pair_t *pairs);

#endif
