/*
 * The kernel that reduces, in the words that kernels.h explains.
 *
 * A block has one tile of every operand, and a thread has 16 bytes of that tile, which it holds as
 * one wide word. Where the addresses allow only narrow loads, those bytes are several short runs,
 * spread over the tile so that neighbouring threads still reach neighbouring addresses.
 */
#ifndef GPUIPC_KERNELS_REDUCE_SOURCE_H
#define GPUIPC_KERNELS_REDUCE_SOURCE_H

#include "kernels/combine_source.h"

/* The bytes of each operand that one thread has. */
typedef struct {
    uint64_t start;
    /* From `start` to the end of the operand, or of a whole tile if that is less. */
    uint32_t room;
    uint32_t run_size;
    uint32_t access_size;
} share_t;

/* How far from the start of the share this byte of its word lies. */
GPUIPC_INLINE uint32_t place_of(share_t share, uint32_t byte)
{
    uint32_t in_run = byte & (share.run_size - 1);
    return (byte - in_run) * GPUIPC_KERNEL_THREADS + in_run;
}

GPUIPC_INLINE uint32_t load_quarter(share_t share, uint64_t from, uint32_t quarter)
{
    uint32_t place = place_of(share, 4 * quarter);
    return place < share.room ? GPUIPC_LOAD(uint32_t, from + place, 0) : 0;
}

GPUIPC_INLINE void store_quarter(share_t share, uint64_t to, uint32_t quarter, wide_t word)
{
    uint32_t place = place_of(share, 4 * quarter);
    if (place < share.room) {
        GPUIPC_STORE(uint32_t, to + place, 0, word[quarter]);
    }
}

/* What lies beyond the end of the operand reads as zeroes. */
GPUIPC_INLINE wide_t load_narrow(share_t share, uint64_t input)
{
    uint64_t from = input + share.start;
    if (share.access_size == sizeof(uint32_t)) {
        wide_t word = {load_quarter(share, from, 0), load_quarter(share, from, 1),
                       load_quarter(share, from, 2), load_quarter(share, from, 3)};
        return word;
    }
    wide_t word = {0, 0, 0, 0};
    for (uint32_t byte = 0; byte < sizeof(wide_t); byte++) {
        uint32_t place = place_of(share, byte);
        uint32_t last = place < share.room ? GPUIPC_LOAD(uint8_t, from, place) : 0;
        wide_t above = {word[1], word[2], word[3], last};
        word = word >> 8 | above << 24;
    }
    return word;
}

GPUIPC_INLINE void store_share(share_t share, uint64_t output, wide_t word)
{
    uint64_t to = output + share.start;
    if (share.access_size == sizeof(wide_t)) {
        GPUIPC_STORE(wide_t, to, 0, word);
    } else if (share.access_size == sizeof(uint32_t)) {
        store_quarter(share, to, 0, word);
        store_quarter(share, to, 1, word);
        store_quarter(share, to, 2, word);
        store_quarter(share, to, 3, word);
    } else {
        for (uint32_t byte = 0; byte < sizeof(wide_t) && place_of(share, byte) < share.room;
             byte++) {
            GPUIPC_STORE(uint8_t, to, place_of(share, byte), (uint8_t) word[0]);
            wide_t above = {word[1], word[2], word[3], 0};
            word = word >> 8 | above << 24;
        }
    }
}

/* The words of the next inputs. They move up, since an index would put them into memory. */
typedef struct {
    wide_t first, second, third, fourth;
} loaded_t;

/* Makes `first` the word of input `i`. Wide loads go four at a time, to be in flight together. */
GPUIPC_INLINE void load_next(const gpuipc_reduction_t *job, share_t share, uint32_t i,
                             loaded_t *loaded)
{
    if (share.access_size != sizeof(wide_t)) {
        loaded->first = load_narrow(share, job->inputs[i]);
    } else if (i % 4 != 0) {
        loaded->first = loaded->second;
        loaded->second = loaded->third;
        loaded->third = loaded->fourth;
    } else {
        loaded->first = GPUIPC_LOAD(wide_t, job->inputs[i] + share.start, 0);
        if (i + 1 < job->count) {
            loaded->second = GPUIPC_LOAD(wide_t, job->inputs[i + 1] + share.start, 0);
        }
        if (i + 2 < job->count) {
            loaded->third = GPUIPC_LOAD(wide_t, job->inputs[i + 2] + share.start, 0);
        }
        if (i + 3 < job->count) {
            loaded->fourth = GPUIPC_LOAD(wide_t, job->inputs[i + 3] + share.start, 0);
        }
    }
}

/* The padding in a pair is not the reduction's to change. */
GPUIPC_INLINE wide_t keep_padding(const gpuipc_reduction_t *job, share_t share, uint64_t output,
                                  wide_t word)
{
    uint32_t inner = job->type == GPUIPC_TYPE_INT16_INT32 ? 0xffff0000U : 0;
    uint32_t last =
        job->type == GPUIPC_TYPE_INT64_INT32 || job->type == GPUIPC_TYPE_DOUBLE_INT32 ? ~0U : 0;
    if ((inner | last) == 0) {
        return word;
    }
    wide_t padding = {inner, 0, inner, last};
    share.access_size = share.access_size > 1 ? sizeof(uint32_t) : 1;
    return (word & ~padding) | (load_narrow(share, output) & padding);
}

GPUIPC_INLINE void reduce_share(const gpuipc_reduction_t *job, share_t share)
{
    wide_t result = {0, 0, 0, 0};
    loaded_t loaded = {result, result, result, result};
    uint32_t exclusive = job->form == GPUIPC_REDUCE_EXCLUSIVE;
    uint32_t stored = exclusive;
    for (uint32_t i = 0; i < job->count; i++) {
        wide_t before = result;
        load_next(job, share, i, &loaded);
        result = i == 0 ? loaded.first : combine(job, before, loaded.first);
        if (job->form == GPUIPC_REDUCE_ALL && i + 1 < job->count) {
            continue;
        }
        for (; stored <= i; stored++) {
            if (job->outputs[stored] != 0) {
                store_share(
                    share, job->outputs[stored],
                    keep_padding(job, share, job->outputs[stored], exclusive ? before : result));
            }
        }
    }
}

GPUIPC_ENTRY(gpuipc_reduce, gpuipc_reduction_t, job)
{
    uint64_t tile = (uint64_t) GPUIPC_BLOCK_Y * job->width + GPUIPC_BLOCK_X;
    uint32_t in_tile = GPUIPC_THREAD * job->run_size;
    share_t share = {tile * GPUIPC_TILE_SIZE + in_tile, GPUIPC_TILE_SIZE, job->run_size,
                     job->access_size};
    if (share.start >= job->bytes) {
        return;
    }
    if (job->bytes - share.start < GPUIPC_TILE_SIZE) {
        share.room = (uint32_t) (job->bytes - share.start);
    }
    if (place_of(share, sizeof(wide_t) - 1) >= share.room && share.access_size > 1) {
        share.access_size = share.room % sizeof(uint32_t) == 0 ? sizeof(uint32_t) : 1;
    }
    reduce_share(job, share);
}

#endif
