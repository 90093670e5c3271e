/* Half precision for the kernels, which not every compiler for the host has. */
#ifndef EMULATOR_HALF_H
#define EMULATOR_HALF_H

#include <stdint.h>

float emu_half_to_float(uint16_t half);

/* To the nearest, and on a tie to the even. */
uint16_t emu_float_to_half(float value);

#endif
