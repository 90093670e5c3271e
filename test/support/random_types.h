/* Nested datatypes drawn from a seed. */
#ifndef GPUIPC_TEST_RANDOM_TYPES_H
#define GPUIPC_TEST_RANDOM_TYPES_H

#include "check.h"

typedef struct {
    MPI_Datatype type;
    int count;
    /* From the start of the buffer to the address that MPI is given. */
    size_t shift;
    size_t span;
} random_type_t;

/* `shape` is shared by the two sides and gives the elements; `state` gives their places. */
random_type_t random_type(uint64_t shape, uint64_t *state);

#endif
