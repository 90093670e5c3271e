/*
 * The kernels that make many copies at once, for both vendors. They need Clang and no GPU toolkit:
 * contrib/build-kernels turns them into the images that the plugin carries.
 */
#include "copy_kernel.h"

#define DEVICE static inline __attribute__((device, always_inline))
#define GLOBAL __attribute__((address_space(1)))

#ifdef __HIP__
#    define THREAD __builtin_amdgcn_workitem_id_x()
#    define PART __builtin_amdgcn_workgroup_id_x()
#    define ENTRY __builtin_amdgcn_workgroup_id_y()
#else
#    define THREAD __nvvm_read_ptx_sreg_tid_x()
#    define PART __nvvm_read_ptx_sreg_ctaid_x()
#    define ENTRY __nvvm_read_ptx_sreg_ctaid_y()
#endif

typedef uint32_t wide_t __attribute__((vector_size(16)));

/* `lane` is this thread's place among the `lanes` that share the copy. */
template <typename word_t>
DEVICE void copy_words(uint64_t to, uint64_t from, uint64_t count, uint64_t lane, uint64_t lanes)
{
    GLOBAL word_t *target = (GLOBAL word_t *) to;
    const GLOBAL word_t *source = (const GLOBAL word_t *) from;
    uint64_t i = lane;
#pragma nounroll
    for (; i + 3 * lanes < count; i += 4 * lanes) {
        word_t held[] = {source[i], source[i + lanes], source[i + 2 * lanes],
                         source[i + 3 * lanes]};
        target[i] = held[0];
        target[i + lanes] = held[1];
        target[i + 2 * lanes] = held[2];
        target[i + 3 * lanes] = held[3];
    }
#pragma nounroll
    for (; i < count; i += lanes) {
        target[i] = source[i];
    }
}

/* The two addresses lie alike within a word. The bytes before the first and after the last whole
 * word go one to a thread. */
template <typename word_t>
DEVICE void copy_by(gpuipc_batch_entry_t copy, uint64_t lane, uint64_t lanes)
{
    uint64_t head = -copy.to % sizeof(word_t);
    head = head < copy.size ? head : copy.size;
    uint64_t words = (copy.size - head) / sizeof(word_t);
    uint64_t edge = lane < head ? lane : lane + words * sizeof(word_t);
    copy_words<word_t>(copy.to + head, copy.from + head, words, lane, lanes);
    if (edge < copy.size) {
        ((GLOBAL uint8_t *) copy.to)[edge] = ((const GLOBAL uint8_t *) copy.from)[edge];
    }
}

extern "C" __attribute__((global)) void gpuipc_copy_many(const gpuipc_batch_t batch)
{
    const gpuipc_batch_entry_t copy = {batch.entries[ENTRY].to, batch.entries[ENTRY].from,
                                       batch.entries[ENTRY].size};
    uint64_t lane = (uint64_t) PART * GPUIPC_KERNEL_THREADS + THREAD;
    uint64_t lanes = (uint64_t) batch.width * GPUIPC_KERNEL_THREADS;
    uint64_t skew = copy.to ^ copy.from;
    if (skew % sizeof(wide_t) == 0) {
        copy_by<wide_t>(copy, lane, lanes);
    } else if (skew % sizeof(uint32_t) == 0) {
        copy_by<uint32_t>(copy, lane, lanes);
    } else {
        copy_by<uint8_t>(copy, lane, lanes);
    }
}

extern "C" __attribute__((global)) void gpuipc_copy_pieces(const gpuipc_pieces_t job)
{
    uint32_t thread = PART * GPUIPC_KERNEL_THREADS + THREAD;
    uint32_t index = thread >> __builtin_ctz(job.lanes);
    uint32_t lane = thread & (job.lanes - 1);
    if (index >= job.count) {
        return;
    }
    /* In one load, since it crosses the bus. */
    const wide_t piece = ((const GLOBAL wide_t *) job.table)[index];
    uint64_t scattered = piece[0] | (uint64_t) piece[1] << 32;
    uint64_t packed = job.packed + piece[2];
    uint64_t size = piece[3];
    uint64_t to = job.scatters ? scattered : packed;
    uint64_t from = job.scatters ? packed : scattered;
    if ((to | from | size) % sizeof(uint64_t) == 0) {
        copy_words<uint64_t>(to, from, size / sizeof(uint64_t), lane, job.lanes);
    } else if ((to | from | size) % sizeof(uint32_t) == 0) {
        copy_words<uint32_t>(to, from, size / sizeof(uint32_t), lane, job.lanes);
    } else {
        copy_words<uint8_t>(to, from, size, lane, job.lanes);
    }
}
