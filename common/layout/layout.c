#include "layout/layout.h"

#include "util/size.h"

enum {
    WIDEST_WORD = 16,
    /* Beyond this, a thread takes several words. */
    MOST_THREAD_BLOCKS = 8192
};

bool gpuipc_layout_repeat(gpuipc_layout_t *layout, uint64_t count, int64_t stride)
{
    gpuipc_level_t *next = &layout->levels[layout->level_count];
    if (count == 1) {
        return true;
    }
    if ((uint64_t) stride == next[-1].count * next[-1].stride) {
        next[-1].count *= count;
    } else if (layout->level_count < GPUIPC_LAYOUT_LEVELS) {
        *next = (gpuipc_level_t){.count = count, .stride = (uint64_t) stride};
        layout->level_count++;
    } else {
        return false;
    }
    return true;
}

uint64_t gpuipc_layout_blocks(const gpuipc_layout_t *layout)
{
    uint64_t blocks = 1;
    for (uint64_t i = 1; i < layout->level_count; i++) {
        blocks *= layout->levels[i].count;
    }
    return blocks;
}

void gpuipc_layout_bounds(const gpuipc_layout_t *layout, int64_t *low, int64_t *high)
{
    *low = 0;
    *high = 1;
    for (uint64_t i = 0; i < layout->level_count; i++) {
        int64_t reach = (int64_t) ((layout->levels[i].count - 1) * layout->levels[i].stride);
        *(reach < 0 ? low : high) += reach;
    }
}

void gpuipc_layout_copies_add(gpuipc_layout_copies_t *job, const gpuipc_layout_copy_t *copy)
{
    gpuipc_layout_copy_t *added = &job->copies[job->count];
    uint64_t bits = copy->first | copy->bytes | WIDEST_WORD;
    *added = *copy;
    for (int side = GPUIPC_FROM; side <= GPUIPC_TO; side++) {
        gpuipc_layout_t *layout = &added->sides[side].layout;
        bits |= copy->sides[side].address;
        for (uint64_t i = 0; i < layout->level_count; i++) {
            gpuipc_level_t *level = &layout->levels[i];
            bits |= i == 0 ? level->count : level->stride;
            level->reciprocal = UINT64_MAX / level->count;
        }
    }
    uint64_t lowest = bits & -bits;
    uint64_t word_size = lowest == 2 ? 1 : lowest;
    uint64_t width =
        gpuipc_round_up(copy->bytes / word_size, GPUIPC_KERNEL_THREADS) / GPUIPC_KERNEL_THREADS;
    job->width = (uint32_t) gpuipc_max(job->count > 0 ? job->width : 0,
                                       gpuipc_min(width, MOST_THREAD_BLOCKS));
    added->word_size = word_size;
    job->count++;
}
