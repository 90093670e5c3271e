/* The types and ops of a reduction in plain C, one element at a time. */
#include "kernels_test.h"

#include <math.h>

static uint64_t random_integer(size_t size)
{
    uint64_t top = UINT64_C(1) << (8 * size - 1);
    const uint64_t special[] = {0, 0, 1, 2, UINT64_MAX, top, top - 1, top / 2};
    uint64_t high = random_bits();
    uint32_t choice = random_bits() % (3 * COUNT_OF(special));
    return choice < COUNT_OF(special) ? special[choice] : high << 32 | random_bits();
}

/* Infinities and NaNs are rare, since one of them decides the result of many inputs. */
static double random_real(void)
{
    static const double special[] = {0.0,   -0.0,  INFINITY, -INFINITY, NAN,
                                     65504, -1e-7, 3e-5,     1e-40,     -1e-310};
    uint32_t choice = random_bits() % (16 * COUNT_OF(special));
    return choice < COUNT_OF(special) ? special[choice] : random_bits() / 1e9 - 2;
}

static bool reals_alike(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static uint64_t combine_integer(gpuipc_reduce_op_t op, uint64_t in, uint64_t inout, bool in_is_less)
{
    const uint64_t results[] = {[GPUIPC_OP_SUM] = in + inout,
                                [GPUIPC_OP_PROD] = in * inout,
                                [GPUIPC_OP_MIN] = in_is_less ? in : inout,
                                [GPUIPC_OP_MAX] = in_is_less ? inout : in,
                                [GPUIPC_OP_LAND] = in && inout,
                                [GPUIPC_OP_LOR] = in || inout,
                                [GPUIPC_OP_LXOR] = !in != !inout,
                                [GPUIPC_OP_BAND] = in & inout,
                                [GPUIPC_OP_BOR] = in | inout,
                                [GPUIPC_OP_BXOR] = in ^ inout};
    return results[op];
}

/* A double is so much longer than a float that rounding its result again does no harm. */
static double combine_real(gpuipc_reduce_op_t op, double in, double inout)
{
    const double results[] = {[GPUIPC_OP_SUM] = inout + in,
                              [GPUIPC_OP_PROD] = inout * in,
                              [GPUIPC_OP_MIN] = inout < in ? inout : in,
                              [GPUIPC_OP_MAX] = inout > in ? inout : in};
    return results[op];
}

static double from_half(uint16_t half)
{
    int exponent = half >> 10 & 31;
    int fraction = half & 1023;
    double magnitude = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31) {
        magnitude = fraction ? NAN : INFINITY;
    }
    return half >> 15 ? -magnitude : magnitude;
}

static uint16_t to_half(double value)
{
    int sign = signbit(value) ? 0x8000 : 0;
    if (isnan(value) || fabs(value) >= 65520) {
        return (uint16_t) (sign | 31 << 10 | (isnan(value) ? 512 : 0));
    }
    int exponent = fabs(value) < 0x1p-14 ? -14 : ilogb(value);
    int steps = (int) rint(ldexp(fabs(value), 10 - exponent));
    return (uint16_t) (sign | (((exponent + 14) << 10) + steps));
}

/* Defines the three functions of a plain_type_t from expressions in the elements `a` and `b`. */
#define DEFINE_TYPE(name, type, made, combined, are_alike)                                         \
    static void make_##name(void *element)                                                         \
    {                                                                                              \
        type a = (made);                                                                           \
        memcpy(element, &a, sizeof(a));                                                            \
    }                                                                                              \
    static void combine_##name(gpuipc_reduce_op_t op, const void *in, void *inout)                 \
    {                                                                                              \
        type a;                                                                                    \
        type b;                                                                                    \
        memcpy(&a, in, sizeof(a));                                                                 \
        memcpy(&b, inout, sizeof(b));                                                              \
        b = (combined);                                                                            \
        memcpy(inout, &b, sizeof(b));                                                              \
    }                                                                                              \
    static bool alike_##name(const void *first, const void *second)                                \
    {                                                                                              \
        type a;                                                                                    \
        type b;                                                                                    \
        memcpy(&a, first, sizeof(a));                                                              \
        memcpy(&b, second, sizeof(b));                                                             \
        return (are_alike);                                                                        \
    }

#define DEFINE_INTEGER(type)                                                                       \
    DEFINE_TYPE(type, type, (type) random_integer(sizeof(type)),                                   \
                (type) combine_integer(op, (uint64_t) a, (uint64_t) b, a < b), a == b)
DEFINE_INTEGER(int8_t)
DEFINE_INTEGER(int16_t)
DEFINE_INTEGER(int32_t)
DEFINE_INTEGER(int64_t)
DEFINE_INTEGER(uint8_t)
DEFINE_INTEGER(uint16_t)
DEFINE_INTEGER(uint32_t)
DEFINE_INTEGER(uint64_t)

typedef uint16_t half_t;
DEFINE_TYPE(half_t, half_t, to_half(random_real()),
            to_half(combine_real(op, from_half(a), from_half(b))),
            reals_alike(from_half(a), from_half(b)))
DEFINE_TYPE(float, float, (float) random_real(), (float) combine_real(op, a, b), reals_alike(a, b))
DEFINE_TYPE(double, double, random_real(), combine_real(op, a, b), reals_alike(a, b))

/* Each product is stored, so that no compiler fuses it with the sum. */
#define DEFINE_COMPLEX(name, part)                                                                 \
    typedef struct {                                                                               \
        part re, im;                                                                               \
    } name##_t;                                                                                    \
    static name##_t multiply_##name(name##_t a, name##_t b)                                        \
    {                                                                                              \
        volatile part terms[] = {a.re * b.re, a.im * b.im, a.re * b.im, a.im * b.re};              \
        return (name##_t){terms[0] - terms[1], terms[2] + terms[3]};                               \
    }                                                                                              \
    DEFINE_TYPE(name##_t, name##_t, ((name##_t){(part) random_real(), (part) random_real()}),      \
                op == GPUIPC_OP_SUM ? ((name##_t){a.re + b.re, a.im + b.im})                       \
                                    : multiply_##name(a, b),                                       \
                reals_alike(a.re, b.re) && reals_alike(a.im, b.im))
DEFINE_COMPLEX(float_complex, float)
DEFINE_COMPLEX(double_complex, double)

/* Half of the values are one of three, so that there are ties. The padding is random. */
#define DEFINE_PAIR(name, value_t, index_t)                                                        \
    typedef struct {                                                                               \
        value_t value;                                                                             \
        index_t index;                                                                             \
    } name##_t;                                                                                    \
    static name##_t random_##name(void)                                                            \
    {                                                                                              \
        name##_t pair;                                                                             \
        memset(&pair, (int) (random_bits() % 256), sizeof(pair));                                  \
        make_##value_t(&pair.value);                                                               \
        pair.value = random_bits() % 2 ? pair.value : (value_t) ((int) (random_bits() % 3) - 1);   \
        pair.index = (index_t) ((int) (random_bits() % 64) - 32);                                  \
        return pair;                                                                               \
    }                                                                                              \
    static name##_t choose_##name(gpuipc_reduce_op_t op, name##_t a, name##_t b)                   \
    {                                                                                              \
        if (a.value == b.value) {                                                                  \
            return (name##_t){b.value, b.index < a.index ? b.index : a.index};                     \
        }                                                                                          \
        return (op == GPUIPC_OP_MINLOC ? a.value < b.value : a.value > b.value) ? a : b;           \
    }                                                                                              \
    DEFINE_TYPE(name##_t, name##_t, random_##name(), choose_##name(op, a, b),                      \
                alike_##value_t(&a.value, &b.value) && a.index == b.index)
DEFINE_PAIR(int16_int32, int16_t, int32_t)
DEFINE_PAIR(int32_int32, int32_t, int32_t)
DEFINE_PAIR(int64_int32, int64_t, int32_t)
DEFINE_PAIR(float_int32, float, int32_t)
DEFINE_PAIR(double_int32, double, int32_t)
DEFINE_PAIR(float_float, float, float)
DEFINE_PAIR(double_double, double, double)

#define PLAIN(type, padding)                                                                       \
    {                                                                                              \
        sizeof(type), sizeof(type) - (padding), make_##type, combine_##type, alike_##type          \
    }
const plain_type_t plain_types[] = {
    [GPUIPC_TYPE_INT8] = PLAIN(int8_t, 0),
    [GPUIPC_TYPE_INT16] = PLAIN(int16_t, 0),
    [GPUIPC_TYPE_INT32] = PLAIN(int32_t, 0),
    [GPUIPC_TYPE_INT64] = PLAIN(int64_t, 0),
    [GPUIPC_TYPE_UINT8] = PLAIN(uint8_t, 0),
    [GPUIPC_TYPE_UINT16] = PLAIN(uint16_t, 0),
    [GPUIPC_TYPE_UINT32] = PLAIN(uint32_t, 0),
    [GPUIPC_TYPE_UINT64] = PLAIN(uint64_t, 0),
    [GPUIPC_TYPE_HALF] = PLAIN(half_t, 0),
    [GPUIPC_TYPE_FLOAT] = PLAIN(float, 0),
    [GPUIPC_TYPE_DOUBLE] = PLAIN(double, 0),
    [GPUIPC_TYPE_FLOAT_COMPLEX] = PLAIN(float_complex_t, 0),
    [GPUIPC_TYPE_DOUBLE_COMPLEX] = PLAIN(double_complex_t, 0),
    [GPUIPC_TYPE_INT16_INT32] = PLAIN(int16_int32_t, 0),
    [GPUIPC_TYPE_INT32_INT32] = PLAIN(int32_int32_t, 0),
    [GPUIPC_TYPE_INT64_INT32] = PLAIN(int64_int32_t, 4),
    [GPUIPC_TYPE_FLOAT_INT32] = PLAIN(float_int32_t, 0),
    [GPUIPC_TYPE_DOUBLE_INT32] = PLAIN(double_int32_t, 4),
    [GPUIPC_TYPE_FLOAT_FLOAT] = PLAIN(float_float_t, 0),
    [GPUIPC_TYPE_DOUBLE_DOUBLE] = PLAIN(double_double_t, 0),
};
