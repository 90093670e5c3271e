/* The most that a thread loads or stores at once. */
#ifndef GPUIPC_KERNELS_WIDE_H
#define GPUIPC_KERNELS_WIDE_H

#include <stdint.h>

/* The widest word. A narrower one is held in its first elements. */
typedef uint32_t wide_t __attribute__((vector_size(16)));

#endif
