#include "gpu/layout.h"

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
    if ((uint64_t) stride == next[-1].count * next[-1].stride &&
        (layout->table == NULL || layout->level_count > 1)) {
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
    uint64_t blocks = gpuipc_max(layout->block_count, 1);
    for (uint64_t i = 1; i < layout->level_count; i++) {
        blocks *= layout->levels[i].count;
    }
    return blocks;
}

void gpuipc_layout_bounds(const gpuipc_layout_t *layout, int64_t *low, int64_t *high)
{
    *low = layout->table != NULL ? layout->table->low : 0;
    *high = layout->table != NULL ? layout->table->high : (int64_t) layout->levels[0].count;
    for (uint64_t i = 1; i < layout->level_count; i++) {
        int64_t reach = (int64_t) ((layout->levels[i].count - 1) * layout->levels[i].stride);
        *(reach < 0 ? low : high) += reach;
    }
}

bool gpuipc_layout_walk(const gpuipc_layout_t *layout, uint64_t address, uint64_t bytes,
                        gpuipc_block_visitor_t visit, void *state)
{
    const gpuipc_block_t whole[] = {{0, 0}, {layout->levels[0].count, 0}};
    const gpuipc_block_t *blocks = layout->table != NULL ? layout->table->blocks : whole;
    uint64_t count = layout->table != NULL ? layout->block_count : 1;
    uint64_t indices[GPUIPC_LAYOUT_LEVELS] = {0};
    while (bytes > 0) {
        for (uint64_t i = 0; i < count && bytes > 0; i++) {
            uint64_t size = gpuipc_min(blocks[i + 1].first_byte - blocks[i].first_byte, bytes);
            if (!visit(state, address + blocks[i].place, size)) {
                return false;
            }
            bytes -= size;
        }
        for (uint64_t i = 1; i < layout->level_count; i++) {
            address += layout->levels[i].stride;
            if (++indices[i] < layout->levels[i].count) {
                break;
            }
            address -= indices[i] * layout->levels[i].stride;
            indices[i] = 0;
        }
    }
    return true;
}

gpuipc_layout_copy_t gpuipc_packed_copy(const gpuipc_layout_t *layout, uint64_t address,
                                        uint64_t packed, uint64_t bytes, bool scatters)
{
    gpuipc_layout_copy_t copy = {.bytes = bytes};
    int with_gaps = scatters ? GPUIPC_TO : GPUIPC_FROM;
    int without = scatters ? GPUIPC_FROM : GPUIPC_TO;
    copy.sides[with_gaps].address = address;
    copy.sides[with_gaps].layout = *layout;
    copy.sides[without].address = packed;
    copy.sides[without].layout = gpuipc_layout_of_block(bytes);
    return copy;
}

void gpuipc_layout_copies_add(gpuipc_layout_copies_t *job, const gpuipc_layout_copy_t *copy)
{
    gpuipc_layout_copy_t *added = &job->copies[job->count];
    uint64_t bits = copy->first | copy->bytes | WIDEST_WORD;
    *added = *copy;
    for (int side = GPUIPC_FROM; side <= GPUIPC_TO; side++) {
        gpuipc_layout_t *layout = &added->sides[side].layout;
        bits |= copy->sides[side].address | (layout->table != NULL ? layout->table->bits : 0);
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
