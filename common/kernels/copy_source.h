/* The kernels that make many copies at once, in the words that kernels.h explains. */
#ifndef GPUIPC_KERNELS_COPY_SOURCE_H
#define GPUIPC_KERNELS_COPY_SOURCE_H

#include "kernels/copy.h"
#include "kernels/wide.h"

/* Where `word_size` is a constant, only one branch is compiled. */
GPUIPC_INLINE wide_t load_word(uint64_t word_size, uint64_t from, uint64_t i)
{
    wide_t word = {0};
    if (word_size == sizeof(uint8_t)) {
        word[0] = GPUIPC_LOAD(uint8_t, from, i);
    } else if (word_size == sizeof(uint32_t)) {
        word[0] = GPUIPC_LOAD(uint32_t, from, i);
    } else if (word_size == sizeof(uint64_t)) {
        uint64_t both = GPUIPC_LOAD(uint64_t, from, i);
        word[0] = (uint32_t) both;
        word[1] = (uint32_t) (both >> 32);
    } else {
        word = GPUIPC_LOAD(wide_t, from, i);
    }
    return word;
}

GPUIPC_INLINE void store_word(uint64_t word_size, uint64_t to, uint64_t i, wide_t word)
{
    if (word_size == sizeof(uint8_t)) {
        GPUIPC_STORE(uint8_t, to, i, (uint8_t) word[0]);
    } else if (word_size == sizeof(uint32_t)) {
        GPUIPC_STORE(uint32_t, to, i, word[0]);
    } else if (word_size == sizeof(uint64_t)) {
        GPUIPC_STORE(uint64_t, to, i, word[0] | (uint64_t) word[1] << 32);
    } else {
        GPUIPC_STORE(wide_t, to, i, word);
    }
}

/* `thread` is this thread's place among the `threads` that share the copy. */
GPUIPC_INLINE void copy_words(uint64_t word_size, uint64_t to, uint64_t from, uint64_t count,
                              uint64_t thread, uint64_t threads)
{
    uint64_t i = thread;
    for (; i + 3 * threads < count; i += 4 * threads) {
        wide_t held[] = {load_word(word_size, from, i), load_word(word_size, from, i + threads),
                         load_word(word_size, from, i + 2 * threads),
                         load_word(word_size, from, i + 3 * threads)};
        store_word(word_size, to, i, held[0]);
        store_word(word_size, to, i + threads, held[1]);
        store_word(word_size, to, i + 2 * threads, held[2]);
        store_word(word_size, to, i + 3 * threads, held[3]);
    }
    for (; i < count; i += threads) {
        store_word(word_size, to, i, load_word(word_size, from, i));
    }
}

/* The two addresses lie alike within a word. The bytes before the first and after the last whole
 * word go one to a thread. */
GPUIPC_INLINE void copy_bytes(uint64_t word_size, gpuipc_batch_entry_t copy, uint64_t thread,
                              uint64_t threads)
{
    uint64_t head = -copy.to % word_size;
    head = head < copy.size ? head : copy.size;
    uint64_t words = (copy.size - head) / word_size;
    uint64_t edge = thread < head ? thread : thread + words * word_size;
    copy_words(word_size, copy.to + head, copy.from + head, words, thread, threads);
    if (edge < copy.size) {
        GPUIPC_STORE(uint8_t, copy.to, edge, GPUIPC_LOAD(uint8_t, copy.from, edge));
    }
}

GPUIPC_ENTRY(gpuipc_copy_many, gpuipc_batch_t, batch)
{
    const gpuipc_batch_entry_t *entry = &batch->entries[GPUIPC_BLOCK_Y];
    /* Field by field, or the compiler copies the whole batch for every thread. */
    const gpuipc_batch_entry_t copy = {entry->to, entry->from, entry->size};
    uint64_t thread = (uint64_t) GPUIPC_BLOCK_X * GPUIPC_KERNEL_THREADS + GPUIPC_THREAD;
    uint64_t threads = (uint64_t) batch->width * GPUIPC_KERNEL_THREADS;
    uint64_t skew = copy.to ^ copy.from;
    if (skew % sizeof(wide_t) == 0) {
        copy_bytes(sizeof(wide_t), copy, thread, threads);
    } else if (skew % sizeof(uint32_t) == 0) {
        copy_bytes(sizeof(uint32_t), copy, thread, threads);
    } else {
        copy_bytes(sizeof(uint8_t), copy, thread, threads);
    }
}

GPUIPC_ENTRY(gpuipc_copy_pieces, gpuipc_pieces_t, job)
{
    uint32_t threads = job->threads_per_piece;
    if (threads == 0) {
        return;
    }
    uint32_t in_grid = GPUIPC_BLOCK_X * GPUIPC_KERNEL_THREADS + GPUIPC_THREAD;
    uint32_t index = in_grid >> __builtin_ctz(threads);
    uint32_t thread = in_grid & (threads - 1);
    if (index >= job->count) {
        return;
    }
    /* In one load, since it crosses the bus. */
    const wide_t piece = GPUIPC_LOAD(wide_t, job->table, index);
    uint64_t scattered = piece[0] | (uint64_t) piece[1] << 32;
    uint64_t packed = job->packed + piece[2];
    uint32_t size = piece[3];
    uint64_t to = job->scatters ? scattered : packed;
    uint64_t from = job->scatters ? packed : scattered;
    uint64_t bits = to | from | size;
    uint32_t word_size = bits % sizeof(uint64_t) == 0   ? sizeof(uint64_t)
                         : bits % sizeof(uint32_t) == 0 ? sizeof(uint32_t)
                                                        : sizeof(uint8_t);
    for (uint32_t at = thread * word_size; at < size; at += threads * word_size) {
        store_word(word_size, to + at, 0, load_word(word_size, from + at, 0));
    }
}

#endif
