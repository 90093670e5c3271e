/*
 * The arithmetic of a reduction, on two wide words of whole elements. `a` comes from the earlier
 * inputs and `b` from the later one, which decides what NaNs and zeroes of both signs give.
 *
 * The driver compiles this while a program waits, so all integer types share one piece of code: it
 * works on the lanes of 64 bits together, and takes their width at run time.
 */
#ifndef GPUIPC_KERNELS_COMBINE_SOURCE_H
#define GPUIPC_KERNELS_COMBINE_SOURCE_H

#include "kernels/reduce.h"
#include "kernels/wide.h"

typedef uint64_t longs_t __attribute__((vector_size(16)));
typedef float floats_t __attribute__((vector_size(16)));
typedef double doubles_t __attribute__((vector_size(16)));

/* 1 in each lane that is not 0. `tops` has the highest bit of every lane of `bits` bits. */
GPUIPC_INLINE longs_t lanes_true(longs_t a, uint64_t tops, uint32_t bits)
{
    return ((((a & ~tops) + ~tops) | a) & tops) >> (bits - 1);
}

/* All ones in each lane in which `a` is less than `b`, without a sign. */
GPUIPC_INLINE longs_t lanes_less(longs_t a, longs_t b, uint64_t tops, uint32_t bits)
{
    longs_t borrowed = ~((a | tops) - (b & ~tops));
    longs_t less = ((~a & b) | (~(a ^ b) & borrowed)) & tops;
    return less | (less - (less >> (bits - 1)));
}

GPUIPC_INLINE longs_t lanes_product(longs_t a, longs_t b, uint32_t bits)
{
    longs_t product = {0, 0};
    uint64_t lane = UINT64_MAX >> (64 - bits);
    for (uint32_t shift = 0; shift < 64; shift += bits) {
        product |= (a >> shift) * (b & (lane << shift)) & (lane << shift);
    }
    return product;
}

GPUIPC_INLINE longs_t combine_integers(const gpuipc_reduction_t *job, longs_t a, longs_t b)
{
    uint32_t op = job->op;
    uint32_t bits = 8 * job->element_size;
    uint64_t tops = job->top_bits;
    if (op == GPUIPC_OP_SUM) {
        return ((a & ~tops) + (b & ~tops)) ^ ((a ^ b) & tops);
    }
    if (op == GPUIPC_OP_PROD) {
        return lanes_product(a, b, bits);
    }
    if (op <= GPUIPC_OP_MAX) {
        uint64_t signs = job->type <= GPUIPC_TYPE_INT64 ? tops : 0;
        longs_t less = lanes_less(a ^ signs, b ^ signs, tops, bits);
        return (op == GPUIPC_OP_MIN ? b : a) ^ ((a ^ b) & less);
    }
    if (op <= GPUIPC_OP_LXOR) {
        a = lanes_true(a, tops, bits);
        b = lanes_true(b, tops, bits);
    }
    if (op == GPUIPC_OP_LAND || op == GPUIPC_OP_BAND) {
        return a & b;
    }
    return op == GPUIPC_OP_LOR || op == GPUIPC_OP_BOR ? a | b : a ^ b;
}

#define DEFINE_COMBINE_REALS(function, reals_t, mask_t)                                            \
    GPUIPC_INLINE reals_t function(uint32_t op, reals_t a, reals_t b)                              \
    {                                                                                              \
        if (op <= GPUIPC_OP_PROD) {                                                                \
            return op == GPUIPC_OP_SUM ? a + b : a * b;                                            \
        }                                                                                          \
        mask_t later = op == GPUIPC_OP_MIN ? (mask_t) (b < a) : (mask_t) (b > a);                  \
        return (reals_t) (((mask_t) b & later) | ((mask_t) a & ~later));                           \
    }
DEFINE_COMBINE_REALS(combine_floats, floats_t, wide_t)
DEFINE_COMBINE_REALS(combine_doubles, doubles_t, longs_t)

/* From the low 16 bits of each element. */
GPUIPC_INLINE floats_t halves_to_floats(wide_t halves)
{
    floats_t floats = {
        GPUIPC_HALF_TO_FLOAT((uint16_t) halves[0]), GPUIPC_HALF_TO_FLOAT((uint16_t) halves[1]),
        GPUIPC_HALF_TO_FLOAT((uint16_t) halves[2]), GPUIPC_HALF_TO_FLOAT((uint16_t) halves[3])};
    return floats;
}

GPUIPC_INLINE wide_t combine_halves(uint32_t op, wide_t a, wide_t b)
{
    wide_t result = {0, 0, 0, 0};
    for (uint32_t shift = 0; shift < 32; shift += 16) {
        floats_t floats =
            combine_floats(op, halves_to_floats(a >> shift), halves_to_floats(b >> shift));
        wide_t halves = {GPUIPC_FLOAT_TO_HALF(floats[0]), GPUIPC_FLOAT_TO_HALF(floats[1]),
                         GPUIPC_FLOAT_TO_HALF(floats[2]), GPUIPC_FLOAT_TO_HALF(floats[3])};
        result |= halves << shift;
    }
    return result;
}

GPUIPC_INLINE floats_t multiply_float_complex(floats_t a, floats_t b)
{
    floats_t product = {a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0],
                        a[2] * b[2] - a[3] * b[3], a[2] * b[3] + a[3] * b[2]};
    return product;
}

GPUIPC_INLINE doubles_t multiply_double_complex(doubles_t a, doubles_t b)
{
    doubles_t product = {a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]};
    return product;
}

/* How the pair in `a` compares with the pair in `b`. */
typedef struct {
    int less, equal, greater;
    int higher_index;
} pair_order_t;

#define PAIR_ORDER(a, b, higher_index)                                                             \
    {                                                                                              \
        (a)<(b), (a) == (b), (a)>(b), higher_index                                                 \
    }

/* For the pair of 8 bytes in the first half of each word. */
GPUIPC_INLINE pair_order_t order_short_pairs(uint32_t type, wide_t a, wide_t b)
{
    floats_t x = (floats_t) a;
    floats_t y = (floats_t) b;
    int higher_index =
        type == GPUIPC_TYPE_FLOAT_FLOAT ? y[1] < x[1] : (int32_t) b[1] < (int32_t) a[1];
    uint32_t padding = type == GPUIPC_TYPE_INT16_INT32 ? 16 : 0;
    pair_order_t integers =
        PAIR_ORDER((int32_t) (a[0] << padding), (int32_t) (b[0] << padding), higher_index);
    pair_order_t reals = PAIR_ORDER(x[0], y[0], higher_index);
    return type <= GPUIPC_TYPE_INT32_INT32 ? integers : reals;
}

GPUIPC_INLINE pair_order_t order_long_pairs(uint32_t type, wide_t a, wide_t b)
{
    doubles_t x = (doubles_t) a;
    doubles_t y = (doubles_t) b;
    int higher_index =
        type == GPUIPC_TYPE_DOUBLE_DOUBLE ? y[1] < x[1] : (int32_t) b[2] < (int32_t) a[2];
    pair_order_t integers =
        PAIR_ORDER((int64_t) ((longs_t) a)[0], (int64_t) ((longs_t) b)[0], higher_index);
    pair_order_t reals = PAIR_ORDER(x[0], y[0], higher_index);
    return type == GPUIPC_TYPE_INT64_INT32 ? integers : reals;
}

/* Whether the result has the value of `a`. Of two equal values it has the later one. */
GPUIPC_INLINE int keeps_value(uint32_t op, pair_order_t order)
{
    return op == GPUIPC_OP_MINLOC ? order.less : order.greater;
}

GPUIPC_INLINE int keeps_index(uint32_t op, pair_order_t order)
{
    return keeps_value(op, order) | (order.equal & !order.higher_index);
}

GPUIPC_INLINE wide_t combine_pairs(const gpuipc_reduction_t *job, wide_t a, wide_t b)
{
    uint32_t op = job->op;
    if (job->element_size == sizeof(wide_t)) {
        pair_order_t order = order_long_pairs(job->type, a, b);
        longs_t pair = {keeps_value(op, order) ? ((longs_t) a)[0] : ((longs_t) b)[0],
                        keeps_index(op, order) ? ((longs_t) a)[1] : ((longs_t) b)[1]};
        return (wide_t) pair;
    }
    wide_t second_a = {a[2], a[3], 0, 0};
    wide_t second_b = {b[2], b[3], 0, 0};
    pair_order_t first = order_short_pairs(job->type, a, b);
    pair_order_t second = order_short_pairs(job->type, second_a, second_b);
    wide_t pairs = {keeps_value(op, first) ? a[0] : b[0], keeps_index(op, first) ? a[1] : b[1],
                    keeps_value(op, second) ? a[2] : b[2], keeps_index(op, second) ? a[3] : b[3]};
    return pairs;
}

GPUIPC_INLINE wide_t combine(const gpuipc_reduction_t *job, wide_t a, wide_t b)
{
    uint32_t op = job->op;
    uint32_t type = job->type;
    if (type <= GPUIPC_TYPE_UINT64) {
        return (wide_t) combine_integers(job, (longs_t) a, (longs_t) b);
    }
    if (type == GPUIPC_TYPE_HALF) {
        return combine_halves(op, a, b);
    }
    if (type > GPUIPC_TYPE_DOUBLE_COMPLEX) {
        return combine_pairs(job, a, b);
    }
    if (type >= GPUIPC_TYPE_FLOAT_COMPLEX && op == GPUIPC_OP_PROD) {
        return type == GPUIPC_TYPE_FLOAT_COMPLEX
                   ? (wide_t) multiply_float_complex((floats_t) a, (floats_t) b)
                   : (wide_t) multiply_double_complex((doubles_t) a, (doubles_t) b);
    }
    /* A sum of complex numbers is the sums of their parts. */
    return type == GPUIPC_TYPE_FLOAT || type == GPUIPC_TYPE_FLOAT_COMPLEX
               ? (wide_t) combine_floats(op, (floats_t) a, (floats_t) b)
               : (wide_t) combine_doubles(op, (doubles_t) a, (doubles_t) b);
}

#endif
