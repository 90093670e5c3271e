/*
 * A read-modify-write of one word in a peer's window. The caller sees to it that no other runs on
 * that word meanwhile. It owns the object, and fills its access as for a get of the word's former
 * value. The size is 4 or 8, and the processor is little-endian.
 *
 * It is a get and a put. A target that is polling just now does it faster in its own host memory,
 * so ATOMIC proposes the work to it for a moment first. If it takes it, it answers DONE.
 */
#ifndef GPUIPC_WINDOW_ATOMIC_H
#define GPUIPC_WINDOW_ATOMIC_H

#include "window/access.h"

typedef enum {
    GPUIPC_ATOMIC_ADD,
    GPUIPC_ATOMIC_AND,
    GPUIPC_ATOMIC_OR,
    GPUIPC_ATOMIC_XOR,
    GPUIPC_ATOMIC_SWAP,
    GPUIPC_ATOMIC_SWAP_IF_EQUAL,
} gpuipc_atomic_kind_t;

typedef struct {
    gpuipc_atomic_kind_t kind;
    uint64_t operand;
    uint64_t compare;
} gpuipc_operation_t;

typedef struct gpuipc_atomic {
    gpuipc_access_t access;
    gpuipc_operation_t operation;

    /* The caller's, while the access gets and puts `word`. */
    void *result;
    void (*done)(gpuipc_access_t *access);
    uint64_t word;
} gpuipc_atomic_t;

void gpuipc_windows_add_atomics(gpuipc_windows_t *windows);

/* May call `done` before it returns. */
void gpuipc_atomic_start(gpuipc_atomic_t *atomic);

#endif
