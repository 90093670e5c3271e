/* Making layouts (kernels/layout.h), and copies between them. They belong to their caller. */
#ifndef GPUIPC_LAYOUT_LAYOUT_H
#define GPUIPC_LAYOUT_LAYOUT_H

#include "kernels/layout.h"

#include <stdbool.h>

static inline gpuipc_layout_t gpuipc_layout_of_block(uint64_t size)
{
    return (gpuipc_layout_t){.level_count = 1, .levels = {{.count = size, .stride = 1}}};
}

/*
 * Repeats the whole layout. Levels that continue each other
 * become one, so equal bytes mostly give equal structs. False if that takes too many levels.
 */
bool gpuipc_layout_repeat(gpuipc_layout_t *layout, uint64_t count, int64_t stride);

uint64_t gpuipc_layout_blocks(const gpuipc_layout_t *layout);

/* From byte 0 to the lowest byte, and to the end of the highest. */
void gpuipc_layout_bounds(const gpuipc_layout_t *layout, int64_t *low, int64_t *high);

/* Adds a copy of some bytes to a job that has room. It sets what follows from them. */
void gpuipc_layout_copies_add(gpuipc_layout_copies_t *job, const gpuipc_layout_copy_t *copy);

#endif
