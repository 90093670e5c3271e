/* The argument of the kernel that reduces, as host and device both see it. Zeroes do nothing. */
#ifndef GPUIPC_KERNELS_REDUCE_H
#define GPUIPC_KERNELS_REDUCE_H

#include "kernels/grid.h"

enum {
    GPUIPC_MOST_OPERANDS = 16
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
 * The inputs are combined in their order, so the bits of a result depend on nothing else. An output
 * may be one of the inputs, or 0 for none. Addresses may have any alignment.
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
#endif

#endif
