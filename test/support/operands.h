/*
 * The datatypes and ops of reductions, and values for them whose result is exact in any order.
 * The tables are set by operands_open, and constant afterwards.
 */
#ifndef GPUIPC_TEST_OPERANDS_H
#define GPUIPC_TEST_OPERANDS_H

#include "check.h"

typedef enum {
    FAMILY_SIGNED,
    FAMILY_UNSIGNED,
    FAMILY_ADDRESS,
    FAMILY_REAL,
    FAMILY_COMPLEX,
    FAMILY_LOGICAL,
    FAMILY_BYTE,
    FAMILY_INTEGER_AND_INDEX,
    FAMILY_REAL_AND_INDEX,
    FAMILY_TWO_REALS,
    /* Two 32-bit words, somewhere in the extent. */
    FAMILY_DERIVED
} family_t;

typedef struct {
    /* For a predefined type, Open MPI's symbol without its prefix, such as "double_int". */
    const char *name;
    family_t family;
    /* The bytes of a number, or of the first where there are two. */
    size_t width;
    MPI_Datatype handle;
    size_t size;
    size_t extent;
} element_t;

/* An op on a type. The users' ops are "add", and "compose", which does not commute. */
typedef struct {
    const element_t *element;
    const char *op_name;
    MPI_Op op;
} pairing_t;

/* Call it after MPI has started. It sends no message, and touches no GPU. */
void operands_open(void);

/* All that MPI allows and this Open MPI has: those with predefined ops, or those with users'. */
size_t pairing_count(bool predefined);
pairing_t pairing_at(bool predefined, size_t index);
/* For example ("sum", "int"), or ("compose", "gapped"). */
pairing_t pairing_named(const char *op, const char *element);

/* Whether gpuipc promises to compute it on the device. */
bool pairing_suits_gpu(pairing_t pairing);

/* Writes the values that one of up to 8 ranks gives to a reduction. Padding is left alone. */
void operands_write(pairing_t pairing, char *data, size_t count, int rank, uint64_t seed);
/* Clears the bits that equal results may differ in: the sign of a zero, and inner padding. */
void operands_normalize(const element_t *element, char *data, size_t count);

#endif
