#include "core/half.h"

enum {
    SIGN = 0x8000,
    INFINITE = 0x7c00,
    QUIET_NAN = 0x7e00,
    LEAST_NORMAL = 0x0400,
    /* How much longer a float's fraction is, and how much greater the bias of its exponent. */
    EXTRA_BITS = 13,
    EXTRA_BIAS = 112 << 23,
    FLOAT_INFINITE = 0x7f800000
};

union single {
    float value;
    uint32_t bits;
};

float emu_half_to_float(uint16_t half)
{
    uint32_t magnitude = half & (SIGN - 1);
    union single single = {.bits = magnitude << EXTRA_BITS};
    if (magnitude < LEAST_NORMAL) {
        single.value = (float) magnitude * 0x1p-24F;
    } else if (magnitude < INFINITE) {
        single.bits += EXTRA_BIAS;
    } else {
        single.bits |= FLOAT_INFINITE;
    }
    return half & SIGN ? -single.value : single.value;
}

static uint32_t round_magnitude(union single single)
{
    if (single.bits > FLOAT_INFINITE) {
        return QUIET_NAN;
    }
    if (single.value >= 0x1p16F) {
        return INFINITE;
    }
    if (single.value < 0x1p-14F) {
        /* From 0.5 on, floats lie as far apart as the smallest halves, so the sum rounds. */
        union single sum = {single.value + 0.5F};
        return sum.bits & (SIGN - 1);
    }
    uint32_t odd = single.bits >> EXTRA_BITS & 1;
    return (single.bits - EXTRA_BIAS + (1 << (EXTRA_BITS - 1)) - 1 + odd) >> EXTRA_BITS;
}

uint16_t emu_float_to_half(float value)
{
    union single single = {value};
    uint32_t sign = single.bits >> 16 & SIGN;
    single.bits &= INT32_MAX;
    return (uint16_t) (sign | round_magnitude(single));
}
