/* The kernel that copies between layouts, in the words that kernels.h explains. */
#ifndef GPUIPC_KERNELS_LAYOUT_SOURCE_H
#define GPUIPC_KERNELS_LAYOUT_SOURCE_H

#include "kernels/copy_source.h"
#include "kernels/layout.h"

GPUIPC_INLINE uint64_t place_in_table(const gpuipc_layout_t *layout, uint64_t byte)
{
    uint64_t block = layout->blocks;
    for (uint64_t left = layout->block_count; left > 1; left -= left / 2) {
        uint64_t middle = block + left / 2 * sizeof(gpuipc_block_t);
        block = GPUIPC_LOAD(uint64_t, middle, 0) <= byte ? middle : block;
    }
    return GPUIPC_LOAD(uint64_t, block, 1) + byte - GPUIPC_LOAD(uint64_t, block, 0);
}

/* A division would take longer, to run and to compile. */
GPUIPC_INLINE uint64_t place_in(const gpuipc_layout_t *layout, uint64_t byte)
{
    uint64_t place = 0;
    uint64_t index = byte;
    for (uint32_t i = 0; i < (uint32_t) layout->level_count; i++) {
        uint64_t count = layout->levels[i].count;
        uint64_t outer =
            (uint64_t) (__extension__(unsigned __int128) index * layout->levels[i].reciprocal >>
                        64);
        outer += index - outer * count >= count;
        uint64_t inner = index - outer * count;
        place += i == 0 && layout->block_count > 0 ? place_in_table(layout, inner)
                                                   : inner * layout->levels[i].stride;
        index = outer;
    }
    return place;
}

/* The driver compiles this at a rank's first kernel, so the code is kept short. */
GPUIPC_ENTRY(gpuipc_copy_layouts, gpuipc_layout_copies_t, job)
{
    const gpuipc_layout_copy_t *copy = &job->copies[GPUIPC_BLOCK_Y];
    uint64_t word_size = copy->word_size;
    uint64_t thread = (uint64_t) GPUIPC_BLOCK_X * GPUIPC_KERNEL_THREADS + GPUIPC_THREAD;
    uint64_t step = (uint64_t) job->width * GPUIPC_KERNEL_THREADS * word_size;
    uint64_t end = copy->first + copy->bytes;
    for (uint64_t byte = copy->first + thread * word_size; byte < end; byte += step) {
        uint64_t from = 0;
        uint64_t to = 0;
        for (uint32_t side = 0; side < 2; side++) {
            from = to;
            to = copy->sides[side].address + place_in(&copy->sides[side].layout, byte);
        }
        store_word(word_size, to, 0, load_word(word_size, from, 0));
    }
}

#endif
