/* The kernel that lingers for small copies, in the words that kernels.h explains. */
#ifndef GPUIPC_KERNELS_LINGER_SOURCE_H
#define GPUIPC_KERNELS_LINGER_SOURCE_H

#include "kernels/linger.h"
#include "kernels/wide.h"

GPUIPC_INLINE void copy_fresh(gpuipc_batch_entry_t copy, uint32_t thread, uint32_t threads)
{
    uint32_t size = (uint32_t) copy.size;
    uint32_t bits = (uint32_t) (copy.to | copy.from);
    uint32_t wide = bits % sizeof(wide_t) == 0 ? size / (uint32_t) sizeof(wide_t) : 0;
    for (uint32_t i = thread; i < wide; i += GPUIPC_JOB_WORDS_AT_ONCE * threads) {
        /* Beyond the end, a thread moves its first word again. */
        uint32_t at[] = {i, i + threads < wide ? i + threads : i,
                         i + 2 * threads < wide ? i + 2 * threads : i,
                         i + 3 * threads < wide ? i + 3 * threads : i};
        wide_t held[] = {GPUIPC_LOAD_FRESH(wide_t, copy.from, at[0]), {0}, {0}, {0}};
        if (at[1] != i) {
            held[1] = GPUIPC_LOAD_FRESH(wide_t, copy.from, at[1]);
            held[2] = GPUIPC_LOAD_FRESH(wide_t, copy.from, at[2]);
            held[3] = GPUIPC_LOAD_FRESH(wide_t, copy.from, at[3]);
            GPUIPC_STORE(wide_t, copy.to, at[1], held[1]);
            GPUIPC_STORE(wide_t, copy.to, at[2], held[2]);
            GPUIPC_STORE(wide_t, copy.to, at[3], held[3]);
        }
        GPUIPC_STORE(wide_t, copy.to, at[0], held[0]);
    }
    uint32_t word_size = (bits | size) % sizeof(uint32_t) == 0 ? sizeof(uint32_t) : sizeof(uint8_t);
    for (uint32_t at = wide * (uint32_t) sizeof(wide_t) + thread * word_size; at < size;
         at += threads * word_size) {
        if (word_size == sizeof(uint32_t)) {
            GPUIPC_STORE(uint32_t, copy.to + at, 0, GPUIPC_LOAD_FRESH(uint32_t, copy.from + at, 0));
        } else {
            GPUIPC_STORE(uint8_t, copy.to + at, 0, GPUIPC_LOAD_FRESH(uint8_t, copy.from + at, 0));
        }
    }
}

GPUIPC_INLINE void do_job(const uint64_t *job, const uint64_t *copies)
{
    const uint64_t value = ((uint64_t) 1 << GPUIPC_JOB_NUMBER_SHIFT) - 1;
    uint32_t shape = (uint32_t) job[GPUIPC_JOB_SHAPE];
    uint32_t threads = 1U << shape % 256;
    uint32_t index = GPUIPC_THREAD >> shape % 256;
    if (index < shape / 256) {
        const uint64_t *words = index == 0 ? job : copies + (uint64_t) index * GPUIPC_WORDS_IN_COPY;
        const gpuipc_batch_entry_t copy = {words[GPUIPC_JOB_TO] & value,
                                           words[GPUIPC_JOB_FROM] & value,
                                           words[GPUIPC_JOB_SIZE] & value};
        copy_fresh(copy, GPUIPC_THREAD & (threads - 1), threads);
    }
}

GPUIPC_ENTRY(gpuipc_linger, gpuipc_stay_t, stay)
{
    /* The time, and then the words of the job and the pulse. */
    GPUIPC_SHARED uint64_t seen[1 + GPUIPC_JOB_PULSE + 1];
    GPUIPC_SHARED uint64_t copies[GPUIPC_JOB_MOST_COPIES * GPUIPC_WORDS_IN_COPY];
    const uint64_t *job = seen + 1;
    const uint64_t value = ((uint64_t) 1 << GPUIPC_JOB_NUMBER_SHIFT) - 1;
    const uint64_t report = stay->mailbox + __builtin_offsetof(gpuipc_mailbox_t, report);
    uint64_t jobs = stay->jobs;
    uint64_t began = 0;
    uint64_t idle_since = 0;
    uint64_t pulse = 0;
    if (stay->mailbox == 0) {
        return;
    }
    for (int has_news = 1, stays = 1; stays;) {
        GPUIPC_EACH_THREAD
        {
            if (GPUIPC_THREAD == 0) {
                if (has_news) {
                    GPUIPC_PUBLISH(report, jobs * GPUIPC_STAY_STATES + GPUIPC_STAY_RUNNING);
                }
                seen[0] = GPUIPC_CLOCK();
            } else if (GPUIPC_THREAD <= 1 + GPUIPC_JOB_PULSE) {
                seen[GPUIPC_THREAD] = GPUIPC_POLL(stay->mailbox, GPUIPC_THREAD - 1);
            }
        }
        GPUIPC_BARRIER();
        uint64_t now = seen[0];
        uint64_t number = (jobs + 1) << GPUIPC_JOB_NUMBER_SHIFT;
        began = began != 0 ? began : now;
        idle_since = has_news || job[GPUIPC_JOB_PULSE] != pulse ? now : idle_since;
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): other threads wrote it */
        pulse = job[GPUIPC_JOB_PULSE];
        has_news = ((job[0] ^ number) | (job[1] ^ number) | (job[2] ^ number) |
                    (job[3] ^ number)) <= value;
        /* Loads of one line of host memory go one after the other, so no word is loaded twice. */
        if (has_news && (uint32_t) job[GPUIPC_JOB_SHAPE] / 256 > 1) {
            GPUIPC_EACH_THREAD
            {
                if (GPUIPC_THREAD < GPUIPC_JOB_MOST_COPIES * GPUIPC_WORDS_IN_COPY) {
                    copies[GPUIPC_THREAD] = GPUIPC_LOAD_FRESH(
                        uint64_t, stay->mailbox + __builtin_offsetof(gpuipc_mailbox_t, copies),
                        GPUIPC_THREAD);
                }
            }
            GPUIPC_BARRIER();
        }
        if (has_news) {
            GPUIPC_EACH_THREAD
            {
                do_job(job, copies);
            }
            jobs++;
        }
        stays = now - began <= stay->longest_ns && (has_news || now - idle_since <= stay->idle_ns);
        GPUIPC_BARRIER();
    }
    GPUIPC_EACH_THREAD
    {
        if (GPUIPC_THREAD == 0) {
            GPUIPC_PUBLISH(report, jobs * GPUIPC_STAY_STATES + GPUIPC_STAY_ENDED);
        }
    }
}

#endif
