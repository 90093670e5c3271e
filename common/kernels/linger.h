/*
 * The argument of the kernel that lingers, and the mailbox in pinned memory through which its own
 * process gives it jobs. A job is a few small copies. The kernel has one thread block.
 */
#ifndef GPUIPC_KERNELS_LINGER_H
#define GPUIPC_KERNELS_LINGER_H

#include "kernels/copy.h"

enum {
    GPUIPC_JOB_MOST_COPIES = 16,
    GPUIPC_WORDS_IN_COPY = sizeof(gpuipc_batch_entry_t) / sizeof(uint64_t),
    /* Each word of a job has the job's number above this bit, so that they may come in any order.
     */
    GPUIPC_JOB_NUMBER_SHIFT = 56,
    /* How many words of 16 bytes a thread loads before it stores the first. */
    GPUIPC_JOB_WORDS_AT_ONCE = 4
};

/* The words of a job. The first three are its first copy. */
enum {
    GPUIPC_JOB_TO,
    GPUIPC_JOB_FROM,
    GPUIPC_JOB_SIZE,
    /* The number of copies times 256, plus the binary logarithm of the threads that share each. */
    GPUIPC_JOB_SHAPE,
    GPUIPC_JOB_WORDS,
    /* Beside the job. When it changes, the kernel begins its wait anew. */
    GPUIPC_JOB_PULSE = GPUIPC_JOB_WORDS
};

/* A report is one of these, plus the number of the last finished job times GPUIPC_STAY_STATES. */
enum {
    GPUIPC_STAY_LAUNCHED,
    GPUIPC_STAY_RUNNING,
    /* It takes no job after this. */
    GPUIPC_STAY_ENDED,
    GPUIPC_STAY_STATES = 4
};

/* The three parts lie in different cache lines. */
typedef struct {
    uint64_t job[16];
    uint64_t report[16];
    /* The first is not used. */
    gpuipc_batch_entry_t copies[GPUIPC_JOB_MOST_COPIES];
} gpuipc_mailbox_t;

typedef struct {
    uint64_t mailbox;
    /* The number of the job before its first. */
    uint64_t jobs;
    /* It ends after this long without a job or a pulse, and after that long in any case. */
    uint64_t idle_ns;
    uint64_t longest_ns;
} gpuipc_stay_t;

#endif
