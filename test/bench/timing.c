#include "timing.h"

#include <stdbool.h>
#include <stdlib.h>

enum {
    MAX_SAMPLES = 1 << 18,
    /* smcuda sets IPC up during the first exchange, and maps the buffer in the second. */
    MIN_WARM_UP_STEPS = 2,
    MIN_MEASURED_STEPS = 5
};

#define PATIENCE_SECONDS 0.5
/* An MPI that reduces through the host takes about this long for one large call. */
#define COLLECTIVE_PATIENCE_SECONDS 0.2
#define WARM_UP_SHARE 0.2

static int by_value(const void *left, const void *right)
{
    double a = *(const double *) left;
    double b = *(const double *) right;

    return (a > b) - (a < b);
}

timing_t timing_of(double *times, int count)
{
    qsort(times, (size_t) count, sizeof *times, by_value);
    return (timing_t){.median = (times[(count - 1) / 2] + times[count / 2]) / 2,
                      .fastest = times[0],
                      .slowest = times[count - 1],
                      .samples = count};
}

timing_t timing_of_slowest_rank(MPI_Comm comm, double *times, int count)
{
    int rank;

    MPI_Comm_rank(comm, &rank);
    MPI_Reduce(rank == 0 ? MPI_IN_PLACE : times, rank == 0 ? times : NULL, count, MPI_DOUBLE,
               MPI_MAX, 0, comm);
    return timing_of(times, count);
}

static double least(double a, double b)
{
    return a < b ? a : b;
}

/* Batches at most double, so that the ranks confer seldom and yet stop near the time. */
static int next_batch(int done, double elapsed, budget_t budget)
{
    double pace = done / elapsed;
    double wanted = (budget.seconds - elapsed) * pace;

    if (wanted < budget.min_steps - done) {
        wanted =
            least(budget.min_steps - done, (budget.seconds + budget.patience - elapsed) * pace);
    }
    wanted = least(wanted, least(done, MAX_SAMPLES - done));
    return wanted > 0 ? (int) wanted : 0;
}

static timing_t repeat(MPI_Comm comm, step_t step, void *argument, budget_t budget, bool collective)
{
    static double times[MAX_SAMPLES];
    int done = 0;

    MPI_Barrier(comm);
    const double start = MPI_Wtime();
    for (int batch = 1; batch > 0;) {
        double before = MPI_Wtime();

        for (int i = 0; i < batch; i++) {
            if (collective) {
                MPI_Barrier(comm);
                before = MPI_Wtime();
            }
            step(argument);
            double after = MPI_Wtime();
            times[done++] = after - before;
            before = after;
        }
        batch = next_batch(done, before - start, budget);
        MPI_Bcast(&batch, 1, MPI_INT, 0, comm);
    }
    return collective ? timing_of_slowest_rank(comm, times, done) : timing_of(times, done);
}

timing_t timing_repeat(MPI_Comm comm, step_t step, void *argument, budget_t budget)
{
    return repeat(comm, step, argument, budget, false);
}

timing_t timing_warm_up(MPI_Comm comm, step_t step, void *argument, double seconds)
{
    return timing_repeat(comm, step, argument,
                         (budget_t){seconds * WARM_UP_SHARE, MIN_WARM_UP_STEPS, PATIENCE_SECONDS});
}

timing_t timing_measure(MPI_Comm comm, step_t step, void *argument, double seconds)
{
    return timing_repeat(comm, step, argument,
                         (budget_t){seconds, MIN_MEASURED_STEPS, PATIENCE_SECONDS});
}

timing_t timing_warm_up_collective(MPI_Comm comm, step_t step, void *argument, double seconds)
{
    const budget_t budget = {seconds * WARM_UP_SHARE, MIN_WARM_UP_STEPS,
                             COLLECTIVE_PATIENCE_SECONDS};

    return repeat(comm, step, argument, budget, true);
}

timing_t timing_measure_collective(MPI_Comm comm, step_t step, void *argument, double seconds)
{
    const budget_t budget = {seconds, MIN_MEASURED_STEPS, COLLECTIVE_PATIENCE_SECONDS};

    return repeat(comm, step, argument, budget, true);
}
