/*
 * The list of gpuipc's GPU kernels. The enumeration, the functions that a module is asked for and
 * the images all come from it. To add a kernel, write its source, name it here, and run
 * contrib/build-kernels.
 *
 * A kernel takes one struct by value, and runs in blocks of GPUIPC_KERNEL_THREADS threads. It uses
 * no barrier and no shared memory, and no thread waits for another, so that its threads may also
 * run one after the other. With an argument of zeroes, in a grid of one block, every kernel does
 * nothing, so that a first launch can be made just to have the driver load it.
 *
 * Sources are written in what C and C++ have in common, with these words, which whoever compiles
 * them defines (gpu.cu does so for both vendors):
 *
 *   GPUIPC_ENTRY(name, type, argument)    the head of a kernel; `argument` points to a const `type`
 *   GPUIPC_INLINE                         stands before a function that kernels call
 *   GPUIPC_THREAD                         the thread's place in its block
 *   GPUIPC_BLOCK_X, GPUIPC_BLOCK_Y        the block's place in the grid
 *   GPUIPC_LOAD(type, address, i)         element `i` of the array at an integer address
 *   GPUIPC_STORE(type, address, i, value)
 *   GPUIPC_HALF_TO_FLOAT(bits)            from a half-precision number in a uint16_t
 *   GPUIPC_FLOAT_TO_HALF(value)           the other way, to the nearest and on a tie to the even
 *
 * A kernel of one block may instead run its threads in step. All of them then run the same code
 * with the same values, but for what follows GPUIPC_EACH_THREAD:
 *
 *   GPUIPC_EACH_THREAD { ... }            the only place where GPUIPC_THREAD has a meaning
 *   GPUIPC_SHARED                         stands before a variable that the threads share
 *   GPUIPC_BARRIER()
 *   GPUIPC_CLOCK()                        nanoseconds
 *   GPUIPC_LOAD_FRESH(type, address, i)   of what may have changed since the kernel began
 *   GPUIPC_POLL(address, i)               the same for a uint64_t that may change at any time
 *   GPUIPC_PUBLISH(address, value)        a uint64_t, behind all stores before the last barrier
 *
 * The oldest cards have no arithmetic in half precision, so a kernel converts to float and back.
 * Sources are compiled with -ffp-contract=off, so that every build rounds alike.
 */
#ifndef GPUIPC_KERNELS_KERNELS_H
#define GPUIPC_KERNELS_KERNELS_H

#include "kernels/grid.h"

/* Each has its constant, its function and the type of its argument. */
#define GPUIPC_KERNELS(X)                                                                          \
    X(COPY_MANY, gpuipc_copy_many, gpuipc_batch_t)                                                 \
    X(COPY_PIECES, gpuipc_copy_pieces, gpuipc_pieces_t)                                            \
    X(COPY_LAYOUTS, gpuipc_copy_layouts, gpuipc_layout_copies_t)                                   \
    X(LINGER, gpuipc_linger, gpuipc_stay_t)                                                        \
    X(REDUCE, gpuipc_reduce, gpuipc_reduction_t)

#define GPUIPC_KERNEL_CONSTANT(constant, function, type) GPUIPC_KERNEL_##constant,
typedef enum {
    GPUIPC_KERNELS(GPUIPC_KERNEL_CONSTANT) GPUIPC_KERNEL_COUNT
} gpuipc_kernel_t;
#undef GPUIPC_KERNEL_CONSTANT

/* The name of the kernel's function in the images. */
static inline const char *gpuipc_kernel_name(gpuipc_kernel_t kernel)
{
#define GPUIPC_KERNEL_NAME(constant, function, type) #function,
    static const char *const names[] = {GPUIPC_KERNELS(GPUIPC_KERNEL_NAME)};
#undef GPUIPC_KERNEL_NAME
    return names[kernel];
}

#endif

/* The sources, for whoever includes this after defining their words. */
#ifdef GPUIPC_ENTRY
#include "kernels/copy_source.h"
#include "kernels/layout_source.h"
#include "kernels/linger_source.h"
#include "kernels/reduce_source.h"
#endif
