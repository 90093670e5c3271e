/* Making layouts (kernels/layout.h), and copies between them. They belong to their caller. */
#ifndef GPUIPC_GPU_LAYOUT_H
#define GPUIPC_GPU_LAYOUT_H

#include "kernels/layout.h"

#include <stdbool.h>
#include <stddef.h>

/* The blocks of an irregular layout. They never change. layout/table.h makes and keeps these. */
typedef struct gpuipc_table {
    _Atomic uint32_t holders;
    _Atomic(struct gpuipc_table_copy *) copies;
    /* The lowest place, and the end of the highest block. */
    int64_t low;
    int64_t high;
    /* Those that are set in any place or size. */
    uint64_t bits;
    uint64_t count;
    /* One more follows the last, to give its size. */
    gpuipc_block_t blocks[];
} gpuipc_table_t;

static inline gpuipc_layout_t gpuipc_layout_of_block(uint64_t size)
{
    return (gpuipc_layout_t){.level_count = 1, .levels = {{.count = size, .stride = 1}}};
}

static inline gpuipc_layout_t gpuipc_layout_of_table(gpuipc_table_t *table)
{
    gpuipc_layout_t layout = gpuipc_layout_of_block(table->blocks[table->count].first_byte);
    layout.table = table;
    layout.block_count = table->count;
    return layout;
}

/*
 * Repeats the whole layout. Levels that continue each other become one, so equal bytes mostly give
 * equal structs. False if that takes too many levels.
 */
bool gpuipc_layout_repeat(gpuipc_layout_t *layout, uint64_t count, int64_t stride);

uint64_t gpuipc_layout_blocks(const gpuipc_layout_t *layout);

/* From the layout's address to its lowest byte, and to the end of its highest. */
void gpuipc_layout_bounds(const gpuipc_layout_t *layout, int64_t *low, int64_t *high);

/* Visits the blocks of the first `bytes` bytes in their order. False as soon as a visit is. */
typedef bool (*gpuipc_block_visitor_t)(void *state, uint64_t address, uint64_t size);
bool gpuipc_layout_walk(const gpuipc_layout_t *layout, uint64_t address, uint64_t bytes,
                        gpuipc_block_visitor_t visit, void *state);

/* A copy of the first `bytes` bytes of a layout to `packed`, or from there. */
gpuipc_layout_copy_t gpuipc_packed_copy(const gpuipc_layout_t *layout, uint64_t address,
                                        uint64_t packed, uint64_t bytes, bool scatters);

/*
 * Where the bytes that are bound for a temporary belong in the end. Whoever brings them may put
 * them there at once, with a kernel, and then says so.
 */
typedef struct {
    const gpuipc_layout_t *layout;
    uint64_t address;
    _Atomic bool done;
} gpuipc_scatter_t;

/* Adds a copy of some bytes to a job that has room. It sets what follows from them. */
void gpuipc_layout_copies_add(gpuipc_layout_copies_t *job, const gpuipc_layout_copy_t *copy);

#endif
