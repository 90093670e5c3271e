/* gpuipc's kernels, compiled for the host from their own source, and run one thread after the other
 * over the grid of a launch. Every load and store is checked: one that a GPU could not make gives a
 * message, ends the kernel and faults its context. The driver lock guards everything here. */
#ifndef EMULATOR_GRID_H
#define EMULATOR_GRID_H

#include "core/stream.h"

#include "kernels/kernels.h"

struct emu_extent {
    uint32_t x, y, z;
};

/* The blocks of a launch, and the threads of each. */
struct emu_grid {
    struct emu_extent blocks;
    struct emu_extent threads;
};

/* Queues the kernel with a copy of its argument. */
enum emu_status emu_grid_submit(struct emu_stream *stream, gpuipc_kernel_t kernel,
                                struct emu_grid grid, const void *argument);

#endif
