/*
 * Which GPUs the peers work on. A mark is a device's UUID, cut short to fit in every record. The
 * node owns the object, and any thread may use it.
 */
#ifndef GPUIPC_NODE_MARKS_H
#define GPUIPC_NODE_MARKS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    GPUIPC_MARKS = 4096
};

typedef struct {
    /* Of the GPU that we used last; 0 for none. */
    _Atomic uint16_t own;
    /* Those that a peer has sent. */
    _Atomic bool seen[GPUIPC_MARKS];
} gpuipc_marks_t;

#endif
