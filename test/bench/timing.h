/* Repeats a step on all ranks for about a given time. Collective; only rank 0 has the result. */
#ifndef GPUIPC_BENCH_TIMING_H
#define GPUIPC_BENCH_TIMING_H

#include <mpi.h>

typedef void (*step_t)(void *argument);

typedef struct {
    double median;
    double fastest;
    double slowest;
    long long samples;
} timing_t;

/* Steps go on for `seconds`, and then up to `min_steps` for `patience` more. There is always one.
 */
typedef struct {
    double seconds;
    int min_steps;
    double patience;
} budget_t;

/* Sorts the times, of which there is at least one. */
timing_t timing_of(double *times, int count);

/* The same for each step's longest time on any rank. */
timing_t timing_of_slowest_rank(MPI_Comm comm, double *times, int count);

/* A step's time is that of rank 0. */
timing_t timing_repeat(MPI_Comm comm, step_t step, void *argument, budget_t budget);
timing_t timing_warm_up(MPI_Comm comm, step_t step, void *argument, double seconds);
timing_t timing_measure(MPI_Comm comm, step_t step, void *argument, double seconds);

/* Each step follows a barrier, which is not timed, and its time is that of the slowest rank. */
timing_t timing_warm_up_collective(MPI_Comm comm, step_t step, void *argument, double seconds);
timing_t timing_measure_collective(MPI_Comm comm, step_t step, void *argument, double seconds);

#endif
