/*
 * A read-modify-write of one word in a peer's window. The caller sees to it that no other runs on
 * that word meanwhile. It owns the object and fills its first part, and that of the access but for
 * `local`, `writes` and `done`. The size is 4 or 8, and the processor is little-endian.
 *
 * It is a get and a put. A target that is polling just now does it faster in its own host memory,
 * so it is offered the work for a moment first.
 */
#ifndef GPUIPC_TRANSFER_ATOMIC_H
#define GPUIPC_TRANSFER_ATOMIC_H

#include "transfer/access.h"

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
    /* Takes the word's former value. */
    void *result;
    void (*done)(gpuipc_access_t *access);

    uint64_t word;
} gpuipc_atomic_t;

/* May call `done` before it returns. */
void gpuipc_atomic_start(gpuipc_engine_t *engine, gpuipc_atomic_t *atomic);

/* These take the body of a GPUIPC_TAG_ATOMIC and of a GPUIPC_TAG_ATOMIC_DONE record. */
void gpuipc_atomic_serve(gpuipc_engine_t *engine, gpuipc_peer_t *origin, void *body);
void gpuipc_atomic_served(const void *body);

#endif
