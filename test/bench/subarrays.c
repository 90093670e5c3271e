#include "subarrays.h"

#include <stdlib.h>
#include <string.h>

int whole_root(size_t number, int degree)
{
    for (size_t root = 1;; root++) {
        size_t power = 1;

        for (int i = 0; i < degree; i++) {
            power *= root;
        }
        if (power >= number) {
            return power == number ? (int) root : 0;
        }
    }
}

void *zeroed_array(int count, size_t size)
{
    const gpu_buffer_t buffer = gpu_alloc(GPU_HOST, (size_t) count * size);

    return memset(buffer.data, 0, buffer.size);
}

static gpu_box_side_t side_in(const char *array, const int extents[DIMENSIONS],
                              const int starts[DIMENSIONS], size_t element_size)
{
    const size_t row = (size_t) extents[0] * element_size;
    const size_t plane = (size_t) extents[1] * row;
    const size_t offset =
        (size_t) starts[0] * element_size + (size_t) starts[1] * row + (size_t) starts[2] * plane;

    return (gpu_box_side_t){(uintptr_t) array + offset, row, plane};
}

static size_t size_of(subarray_t subarray, size_t element_size)
{
    return element_size * (size_t) subarray.extents[0] * (size_t) subarray.extents[1] *
           (size_t) subarray.extents[2];
}

static gpu_box_t packing_of(array_t array, subarray_t subarray, const char *packed,
                            size_t element_size)
{
    static const int corner[DIMENSIONS] = {0};

    return (gpu_box_t){.from =
                           side_in(array.buffer.data, array.extents, subarray.starts, element_size),
                       .to = side_in(packed, subarray.extents, corner, element_size),
                       .columns = (uint32_t) subarray.extents[0],
                       .rows = (uint32_t) subarray.extents[1],
                       .planes = (uint32_t) subarray.extents[2],
                       .element_size = (uint32_t) element_size};
}

subarrays_t subarrays_create(array_t array, int count, bool by_hand,
                             subarray_t (*subarray_at)(const void *context, int index),
                             const void *context)
{
    subarrays_t made = {.array = array, .count = count};
    int element_size;

    MPI_Type_size(array.element, &element_size);
    const size_t size = size_of(subarray_at(context, 0), (size_t) element_size);
    if (by_hand) {
        made.packed = gpu_alloc(array.buffer.kind, (size_t) count * size);
        made.boxes = zeroed_array(count, sizeof *made.boxes);
    } else {
        made.types = zeroed_array(count, sizeof(MPI_Datatype));
    }
    for (int i = 0; i < count; i++) {
        const subarray_t subarray = subarray_at(context, i);

        if (by_hand) {
            made.boxes[i] = packing_of(array, subarray, made.packed.data + (size_t) i * size,
                                       (size_t) element_size);
        } else {
            MPI_Type_create_subarray(DIMENSIONS, array.extents, subarray.extents, subarray.starts,
                                     MPI_ORDER_FORTRAN, array.element, &made.types[i]);
            MPI_Type_commit(&made.types[i]);
        }
    }
    return made;
}

void subarrays_destroy(subarrays_t *subarrays)
{
    if (subarrays->types != NULL) {
        for (int i = 0; i < subarrays->count; i++) {
            MPI_Type_free(&subarrays->types[i]);
        }
    } else {
        gpu_free(subarrays->packed);
    }
    free(subarrays->types);
    free(subarrays->boxes);
}

message_t subarrays_message(const subarrays_t *subarrays, int index)
{
    if (subarrays->types != NULL) {
        return (message_t){subarrays->array.buffer.data, 1, subarrays->types[index]};
    }
    const size_t size = subarrays->packed.size / (size_t) subarrays->count;

    return (message_t){subarrays->packed.data + (size_t) index * size, (int) size, MPI_BYTE};
}

static void copy_boxes(const subarrays_t *subarrays, gpu_packer_t *packer, bool unpacking)
{
    gpu_boxes_t batch = {0};

    for (int i = 0; i < subarrays->count; i++) {
        gpu_box_t *box = &batch.boxes[batch.count++];

        *box = subarrays->boxes[i];
        if (unpacking) {
            box->from = subarrays->boxes[i].to;
            box->to = subarrays->boxes[i].from;
        }
        if (batch.count == GPU_MOST_BOXES || i + 1 == subarrays->count) {
            gpu_packer_start(packer, &batch);
            batch.count = 0;
        }
    }
    gpu_packer_wait(packer);
}

void subarrays_pack(const subarrays_t *subarrays, gpu_packer_t *packer)
{
    copy_boxes(subarrays, packer, false);
}

void subarrays_unpack(const subarrays_t *subarrays, gpu_packer_t *packer)
{
    copy_boxes(subarrays, packer, true);
}
