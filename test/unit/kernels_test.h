/* What the files of the kernels' test share. */
#ifndef GPUIPC_TEST_UNIT_KERNELS_TEST_H
#define GPUIPC_TEST_UNIT_KERNELS_TEST_H

#include "check.h"
#include "device/vendor.h"
#include "kernels/reduce.h"
#include "util/report.h"

#define MUST(call) (device->call == GPUIPC_OK ? (void) 0 : FAIL("%s: %s", #call, gpuipc_error()))

extern const gpuipc_device_t *device;
extern gpuipc_kernels_t kernels;
extern void *stream;

/* Returns when this copy, and all work before it, is done. */
void copy_now(void *to, const void *from, size_t size);
uint32_t random_bits(void);

void check_reduce(void);
void time_reduce(void);

/* A type of element in plain C. Elements may lie at any address. */
typedef struct {
    size_t size;
    /* Without the padding at the end. */
    size_t last_size;
    /* Makes an element at random, often a special one. */
    void (*make)(void *element);
    /* As MPI's functions do: `inout` becomes `in` combined with it. */
    void (*combine)(gpuipc_reduce_op_t op, const void *in, void *inout);
    /* All NaNs are alike, and padding does not count. */
    bool (*alike)(const void *a, const void *b);
} plain_type_t;

extern const plain_type_t plain_types[GPUIPC_TYPE_DOUBLE_DOUBLE + 1];

#endif
