/* The argument of the kernel that reduces, as host and device both see it. Zeroes do nothing. */
#ifndef GPUIPC_KERNELS_REDUCE_H
#define GPUIPC_KERNELS_REDUCE_H

#include "kernels/grid.h"

enum {
    GPUIPC_MOST_OPERANDS = 16,
    /* The bytes of each operand that one block reduces. */
    GPUIPC_TILE_SIZE = 16 * GPUIPC_KERNEL_THREADS
};

typedef enum {
    GPUIPC_OP_SUM,
    GPUIPC_OP_PROD,
    GPUIPC_OP_MIN,
    GPUIPC_OP_MAX,
    GPUIPC_OP_LAND,
    GPUIPC_OP_LOR,
    GPUIPC_OP_LXOR,
    GPUIPC_OP_BAND,
    GPUIPC_OP_BOR,
    GPUIPC_OP_BXOR,
    GPUIPC_OP_MINLOC,
    GPUIPC_OP_MAXLOC,
} gpuipc_reduce_op_t;

typedef enum {
    GPUIPC_TYPE_INT8,
    GPUIPC_TYPE_INT16,
    GPUIPC_TYPE_INT32,
    GPUIPC_TYPE_INT64,
    GPUIPC_TYPE_UINT8,
    GPUIPC_TYPE_UINT16,
    GPUIPC_TYPE_UINT32,
    GPUIPC_TYPE_UINT64,
    GPUIPC_TYPE_HALF,
    GPUIPC_TYPE_FLOAT,
    GPUIPC_TYPE_DOUBLE,
    GPUIPC_TYPE_FLOAT_COMPLEX,
    GPUIPC_TYPE_DOUBLE_COMPLEX,
    /* A value and an index, laid out as a C struct. */
    GPUIPC_TYPE_INT16_INT32,
    GPUIPC_TYPE_INT32_INT32,
    GPUIPC_TYPE_INT64_INT32,
    GPUIPC_TYPE_FLOAT_INT32,
    GPUIPC_TYPE_DOUBLE_INT32,
    GPUIPC_TYPE_FLOAT_FLOAT,
    GPUIPC_TYPE_DOUBLE_DOUBLE,
} gpuipc_reduce_type_t;

/* What output `i` gets: all inputs combined, those up to `i`, or those before `i`. */
typedef enum {
    GPUIPC_REDUCE_ALL,
    GPUIPC_REDUCE_INCLUSIVE,
    GPUIPC_REDUCE_EXCLUSIVE,
} gpuipc_reduce_form_t;

/*
 * The inputs are combined in their order, so the bits of a result depend on nothing else. There are
 * `count` inputs and as many outputs. An output may be 0 for none, or one of the inputs; in the two
 * forms that scan, output `i` must not be an input after `i`. The exclusive form leaves output 0
 * alone. Addresses may have any alignment. The padding in a pair keeps its value.
 */
typedef struct {
    uint64_t inputs[GPUIPC_MOST_OPERANDS];
    uint64_t outputs[GPUIPC_MOST_OPERANDS];
    /* Of each operand. The padding after the last pair may be left out. */
    uint64_t bytes;
    uint32_t count;
    uint32_t op;
    uint32_t type;
    uint32_t form;

    /* gpuipc_reduction_grid fills the rest. */
    uint32_t element_size;
    /* The widest load or store that all addresses allow: 16, 4 or 1 bytes. */
    uint32_t access_size;
    /* How many adjacent bytes a thread has. */
    uint32_t run_size;
    /* The blocks in a row of the grid. */
    uint32_t width;
    /* The highest bit of each integer in 64 bits. */
    uint64_t top_bits;
} gpuipc_reduction_t;

#ifndef __cplusplus
#    include <stdbool.h>

/* Whether the kernel has this op on this type. */
static inline bool gpuipc_kernel_reduces(gpuipc_reduce_op_t op, gpuipc_reduce_type_t type)
{
    if (type <= GPUIPC_TYPE_UINT64) {
        return op <= GPUIPC_OP_BXOR;
    }
    if (type <= GPUIPC_TYPE_DOUBLE) {
        return op <= GPUIPC_OP_MAX;
    }
    return type <= GPUIPC_TYPE_DOUBLE_COMPLEX ? op <= GPUIPC_OP_PROD : op >= GPUIPC_OP_MINLOC;
}

/* From one element to the next, so with a pair's padding. */
static inline uint32_t gpuipc_element_size(gpuipc_reduce_type_t type)
{
    switch (type) {
    case GPUIPC_TYPE_INT8:
    case GPUIPC_TYPE_UINT8:
        return 1;
    case GPUIPC_TYPE_INT16:
    case GPUIPC_TYPE_UINT16:
    case GPUIPC_TYPE_HALF:
        return 2;
    case GPUIPC_TYPE_INT32:
    case GPUIPC_TYPE_UINT32:
    case GPUIPC_TYPE_FLOAT:
        return 4;
    case GPUIPC_TYPE_DOUBLE_COMPLEX:
    case GPUIPC_TYPE_INT64_INT32:
    case GPUIPC_TYPE_DOUBLE_INT32:
    case GPUIPC_TYPE_DOUBLE_DOUBLE:
        return 16;
    default:
        return 8;
    }
}

/* Completes the argument for a launch. Call it again after any change to the argument. */
static inline gpuipc_grid_t gpuipc_reduction_grid(gpuipc_reduction_t *job)
{
    uint64_t addresses = 0;
    for (uint32_t i = 0; i < job->count; i++) {
        addresses |= job->inputs[i] | job->outputs[i];
    }
    job->access_size = addresses % 16 == 0 ? 16 : addresses % 4 == 0 ? 4 : 1;
    job->element_size = gpuipc_element_size((gpuipc_reduce_type_t) job->type);
    job->run_size = job->element_size > job->access_size ? job->element_size : job->access_size;
    job->top_bits = 0;
    for (uint32_t end = job->element_size; end <= sizeof(uint64_t); end += job->element_size) {
        job->top_bits |= UINT64_C(1) << (8 * end - 1);
    }
    /* HIP counts the threads of a row in 32 bits, so a large operand takes several rows. */
    const uint64_t widest = 1 << 16;
    uint64_t tiles = job->bytes == 0 ? 1 : (job->bytes - 1) / GPUIPC_TILE_SIZE + 1;
    uint64_t rows = (tiles + widest - 1) / widest;
    job->width = (uint32_t) ((tiles + rows - 1) / rows);
    return (gpuipc_grid_t){job->width, (uint32_t) rows};
}
#endif

#endif
