#include "strided.h"

#include <stdlib.h>
#include <string.h>

enum {
    CLEAR = 0xee
};

strided_t strided_alloc(gpu_kind_t kind, size_t blocks, size_t block, bool irregular)
{
    strided_t strided = {.buffer = gpu_alloc(kind, 2 * blocks * block), .size = blocks * block};
    if (irregular) {
        MPI_Aint *places = malloc(blocks * sizeof(*places));
        if (places == NULL) {
            FAIL("there is no memory for %zu places", blocks);
        }
        for (size_t i = 0; i < blocks; i++) {
            size_t other = (i * i / 3) % (i + 1);
            places[i] = other < i ? places[other] : 0;
            places[other] = (MPI_Aint) (2 * i * block);
        }
        MPI_Type_create_hindexed_block((int) blocks, (int) block, places, MPI_BYTE, &strided.type);
        free(places);
    } else {
        MPI_Type_vector((int) blocks, (int) block, 2 * (int) block, MPI_BYTE, &strided.type);
    }
    MPI_Type_commit(&strided.type);
    strided_clear(strided);
    return strided;
}

void strided_free(strided_t strided)
{
    MPI_Type_free(&strided.type);
    gpu_free(strided.buffer);
}

static gpu_buffer_t image_of(strided_t strided, uint64_t seed, size_t bytes)
{
    gpu_buffer_t packed = gpu_alloc(GPU_HOST, strided.size);
    gpu_buffer_t image = gpu_alloc(GPU_HOST, strided.buffer.size);
    int position = 0;
    gpu_fill(packed, seed);
    memset(packed.data + bytes, CLEAR, packed.size - bytes);
    memset(image.data, CLEAR, image.size);
    MPI_Unpack(packed.data, (int) packed.size, &position, image.data, 1, strided.type,
               MPI_COMM_SELF);
    gpu_free(packed);
    return image;
}

static void write_image(strided_t strided, uint64_t seed, size_t bytes)
{
    gpu_buffer_t image = image_of(strided, seed, bytes);
    gpu_copy(strided.buffer, image);
    gpu_free(image);
}

void strided_fill(strided_t strided, uint64_t seed)
{
    write_image(strided, seed, strided.size);
}

void strided_clear(strided_t strided)
{
    write_image(strided, 0, 0);
}

bool strided_holds(strided_t strided, uint64_t seed, size_t bytes)
{
    gpu_buffer_t wanted = image_of(strided, seed, bytes);
    gpu_buffer_t seen = gpu_alloc(GPU_HOST, wanted.size);
    gpu_copy(seen, strided.buffer);
    bool holds = memcmp(seen.data, wanted.data, seen.size) == 0;
    gpu_free(seen);
    gpu_free(wanted);
    return holds;
}
