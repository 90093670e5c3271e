/*
 * The benchmark's output: a table, or one JSON object a line so that a job that is cut off leaves
 * whole records. Every line is flushed. All functions are collective.
 *
 * Each object has "version" and "type":
 *   start   mpi, ranks, device (null without a GPU), emulated, gpu_first
 *   result  benchmark, memory, bytes (0 where no data moves); and those that apply of time_us (the
 *           median), fastest_us, slowest_us, samples, gb_per_s, held_mib, held_total_mib, reusable,
 *           target_us with over_target (how many samples took longer), ipc_opens; in a
 *           matrix, from and to (the ranks between which the data goes)
 *   done    run: the argument whose results are now complete
 */
#ifndef GPUIPC_BENCH_REPORT_H
#define GPUIPC_BENCH_REPORT_H

#include "bench.h"
#include "timing.h"

/* The longest that a call which only polls should take. */
#define CALL_TARGET_SECONDS 1e-3

typedef struct {
    const char *name;
    gpu_kind_t kind;
    size_t size;
    /* Of one step; no samples when nothing was timed. */
    timing_t timing;
    /* The time is reported for one of this many equal parts of a step. */
    int messages;
    /* What one such part moves; 0 when a bandwidth would mean nothing. */
    size_t bytes_moved;
    bool has_held;
    double held_mib;
    double held_total_mib;
    bool has_reusable;
    bool reusable;
    /* The samples are such calls. */
    bool has_target;
    int over_target;
} result_t;

/* `device` is negative when the job uses no GPU. */
void report_start(const job_t *job, int device);
/* The rest call MPI only where the job counts IPC opens, so they can follow MPI_Finalize. */
void report_result(const job_t *job, const result_t *result);
/* Takes the timings by source and destination. A pair without samples is left out. */
void report_matrix(const job_t *job, const char *name, size_t size,
                   timing_t timings[MATRIX_MAX_RANKS][MATRIX_MAX_RANKS]);
void report_done(const job_t *job, const run_t *run);

#endif
