#include "compat/datatype.h"

#include "opal/datatype/opal_datatype_internal.h"

#include "compat/counts.h"
#include "compat/datatype_tables.h"
#include "runtime.h"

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

/*
 * Reading strides is too quick to need a cache. The optimised description joins unlike entries, but
 * also unrolls short loops.
 */
static bool find_strides(const opal_datatype_t *type, size_t count, gpuipc_layout_t *layout,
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

bool gpuipc_layout_of(ompi_datatype_t *type, size_t count, gpuipc_layout_t *layout, int64_t *first)
{
    if (find_strides(&type->super, count, layout, first)) {
        return true;
    }
    gpuipc_table_t *table = gpuipc_table_of(type);
    if (table == NULL) {
        return false;
    }
    *layout = gpuipc_layout_of_table(table);
    *first = 0;
    if (table->count == 1) {
        *layout = gpuipc_layout_of_block(type->super.size);
        *first = table->low;
        gpuipc_table_release(gpuipc_runtime.temporaries, table);
    }
    return gpuipc_layout_repeat(layout, count, type->super.ub - type->super.lb);
}

size_t gpuipc_datatype_sample(const opal_datatype_t *type, int64_t places[GPUIPC_DATATYPE_SAMPLES])
{
    const dt_elem_desc_t *entries = type->desc.desc;
    size_t step = type->desc.used / (GPUIPC_DATATYPE_SAMPLES - 2) + 1;
    size_t count = 0;
    places[count++] = type->true_lb;
    places[count++] = type->true_ub - 1;
    for (size_t i = 0; i < type->desc.used;) {
        bool is_data = entries[i].elem.common.type > OPAL_DATATYPE_END_LOOP;
        if (is_data) {
            places[count++] = entries[i].elem.disp;
        }
        i += is_data ? step : 1;
    }
    return count;
}

static void must(bool succeeded)
{
    if (!succeeded) {
        gpuipc_fatal(&gpuipc_runtime.env.report, "Open MPI could not make a datatype");
    }
}

ompi_datatype_t *gpuipc_datatype_move(const ompi_datatype_t *type, size_t count, int64_t distance)
{
    ompi_datatype_t *made = ompi_datatype_create((gpuipc_coll_count_t) type->super.desc.used + 2);
    must(made != NULL &&
         ompi_datatype_add(made, type, count, distance, type->super.ub - type->super.lb) ==
             OMPI_SUCCESS &&
         ompi_datatype_commit(&made) == OMPI_SUCCESS);
    return made;
}

ompi_datatype_t *gpuipc_datatype_with_gap(size_t size)
{
    ompi_datatype_t *made = ompi_datatype_create(2);
    must(made != NULL && ompi_datatype_add(made, MPI_BYTE, size - 1, 0, 1) == OMPI_SUCCESS &&
         ompi_datatype_add(made, MPI_BYTE, 1, (ptrdiff_t) size, 1) == OMPI_SUCCESS &&
         ompi_datatype_commit(&made) == OMPI_SUCCESS);
    return made;
}
