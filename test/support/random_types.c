#include "random_types.h"

#include "random.h"

enum {
    MOST_PARTS = 5
};

static int below(uint64_t *state, int limit)
{
    return (int) random_below(state, (size_t) limit);
}

static MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(type, &lower, &extent);
    return extent;
}

/*
 * A type of `parts` copies of `inner`, which do not overlap. Gaps are multiples of the element's
 * extent, `unit`: Open MPI 5.0 rounds other strides on host memory, and so moves the wrong bytes.
 */
static MPI_Datatype spread(uint64_t *state, int parts, MPI_Datatype inner, MPI_Aint unit)
{
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Datatype inners[MOST_PARTS];
    MPI_Aint places[MOST_PARTS];
    int ones[MOST_PARTS];
    MPI_Aint step = extent_of(inner) + below(state, 4) * unit;
    int turned = below(state, parts);
    for (int i = 0; i < parts; i++) {
        inners[i] = inner;
        ones[i] = 1;
        places[(i + turned) % parts] = (2 * i + below(state, 2) - 2) * step;
    }
    switch (below(state, 6)) {
    case 0:
        MPI_Type_contiguous(parts, inner, &type);
        break;
    case 1:
        MPI_Type_vector(parts, 1, 2, inner, &type);
        break;
    case 2:
        MPI_Type_create_hvector(parts, 1, below(state, 2) == 0 ? step : -2 * step, inner, &type);
        break;
    case 3:
        MPI_Type_create_hindexed(parts, ones, places, inner, &type);
        break;
    case 4:
        MPI_Type_create_struct(parts, ones, places, inners, &type);
        break;
    default:
        MPI_Type_create_subarray(2, (int[]){2, parts + 1}, (int[]){1, parts},
                                 (int[]){below(state, 2), below(state, 2)}, MPI_ORDER_C, inner,
                                 &type);
    }
    return type;
}

random_type_t random_type(uint64_t shape, uint64_t *state)
{
    const MPI_Datatype basics[] = {
        MPI_CHAR,      MPI_SHORT,           MPI_INT, MPI_DOUBLE, MPI_DOUBLE_INT,
        MPI_SHORT_INT, MPI_C_DOUBLE_COMPLEX};
    static const int runs[] = {1, 1, 1, 3, 17, 700};
    random_type_t layout = {0};
    int size = 0;
    MPI_Datatype basic = basics[below(&shape, COUNT_OF(basics))];
    MPI_Aint unit = extent_of(basic);
    MPI_Type_contiguous(runs[below(&shape, COUNT_OF(runs))], basic, &layout.type);
    for (int depth = 1 + below(&shape, 3); depth > 0; depth--) {
        MPI_Datatype inner = layout.type;
        MPI_Datatype outer = spread(state, 1 + below(&shape, MOST_PARTS), inner, unit);
        MPI_Aint first = 0;
        MPI_Aint reach = 0;
        MPI_Type_get_true_extent(outer, &first, &reach);
        MPI_Type_create_resized(outer, first, ((reach + unit - 1) / unit + below(state, 3)) * unit,
                                &layout.type);
        MPI_Type_free(&inner);
        MPI_Type_free(&outer);
    }
    MPI_Type_commit(&layout.type);
    MPI_Type_size(layout.type, &size);
    /* Eager, or in several fragments. */
    layout.count = 1 + below(&shape, below(&shape, 3) == 0 ? 2000 : 70000) / size;

    MPI_Aint first = 0;
    MPI_Aint reach = 0;
    MPI_Type_get_true_extent(layout.type, &first, &reach);
    layout.shift = (size_t) (first < 0 ? -first : 0);
    layout.span = layout.shift + (size_t) (first + extent_of(layout.type) * layout.count);
    layout.span = layout.span > layout.shift ? layout.span : layout.shift + 1;
    return layout;
}
