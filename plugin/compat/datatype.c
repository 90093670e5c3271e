#include "compat/datatype.h"

#include "opal/datatype/opal_datatype_internal.h"

/* Loops around one entry, which is itself a row of equal blocks. */
static bool read_description(const opal_datatype_t *type, const dt_type_desc_t *description,
                             gpuipc_layout_t *layout, int64_t *first)
{
    const dt_elem_desc_t *entries = description->desc;
    size_t depth = 0;
    uint64_t blocks = 1;
    for (; depth < description->used && entries[depth].elem.common.type == OPAL_DATATYPE_LOOP;
         depth++) {
        blocks *= entries[depth].loop.loops;
    }
    if (description->used != 2 * depth + 1) {
        return false;
    }
    const ddt_elem_desc_t *row = &entries[depth].elem;
    blocks *= row->count;
    if (blocks == 0 || type->size % blocks != 0) {
        return false;
    }
    *layout = gpuipc_layout_of_block(type->size / blocks);
    *first = row->disp;
    bool fits = gpuipc_layout_repeat(layout, row->count, row->extent);
    while (fits && depth-- > 0) {
        fits = gpuipc_layout_repeat(layout, entries[depth].loop.loops, entries[depth].loop.extent);
    }
    /* A release that describes its types in another way would not come to the same bounds. */
    int64_t low = 0;
    int64_t high = 0;
    gpuipc_layout_bounds(layout, &low, &high);
    return fits && *first + low == type->true_lb && *first + high == type->true_ub;
}

/* The optimised description joins unlike entries, but also unrolls short loops. */
bool gpuipc_layout_of(const opal_datatype_t *type, size_t count, gpuipc_layout_t *layout,
                      int64_t *first)
{
    if ((type->flags & OPAL_DATATYPE_FLAG_CONTIGUOUS) != 0) {
        *layout = gpuipc_layout_of_block(type->size);
        *first = type->true_lb;
    } else if (!read_description(type, &type->desc, layout, first) &&
               !read_description(type, &type->opt_desc, layout, first)) {
        return false;
    }
    return gpuipc_layout_repeat(layout, count, type->ub - type->lb);
}
