/* A buffer whose datatype takes every other block, with the patterns of gpu.h in packed order. */
#ifndef GPUIPC_TEST_STRIDED_H
#define GPUIPC_TEST_STRIDED_H

#include "check.h"

typedef struct {
    gpu_buffer_t buffer;
    MPI_Datatype type;
    /* Of the data, without its gaps. */
    size_t size;
} strided_t;

/* It starts clear. An irregular one takes its blocks in no order that strides could describe. */
strided_t strided_alloc(gpu_kind_t kind, size_t blocks, size_t block, bool irregular);
void strided_free(strided_t strided);

void strided_fill(strided_t strided, uint64_t seed);
void strided_clear(strided_t strided);
/* Whether its first `bytes` bytes have the pattern, and all else, gaps included, is clear. */
bool strided_holds(strided_t strided, uint64_t seed, size_t bytes);

#endif
