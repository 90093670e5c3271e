/* gpuipc-bench: starts the GPU and MPI in the order asked for, and runs each benchmark. */
#include "bench.h"
#include "ipc_count.h"
#include "report.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static bool uses_gpu(const options_t *options)
{
    for (const run_t *run = options->runs; run < options->runs + options->run_count; run++) {
        for (int i = 0; i < run->kind_count; i++) {
            if (run->kinds[i] != GPU_HOST || run->benchmark->needs_gpu) {
                return true;
            }
        }
    }
    return options->gpu_first;
}

/* From the launcher, since it may be needed before MPI_Init. */
static int local_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                        "SLURM_LOCALID"};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);

        if (value != NULL) {
            return (int) (strtoul(value, NULL, 10) & 0xffff);
        }
    }
    return 0;
}

static int start_gpu(void)
{
    int count = gpu_device_count();

    if (count == 0) {
        fprintf(stderr, "gpuipc-bench: found no GPU; only --memory host works without one\n");
        exit(1);
    }
    int device = local_rank() % count;
    gpu_choose(device);
    return device;
}

static bool start_counting_ipc(void)
{
    const char *refusal = ipc_count_start();
    int everywhere = refusal == NULL;

    if (refusal != NULL) {
        fprintf(stderr, "gpuipc-bench: IPC opens cannot be counted: %s\n", refusal);
    }
    MPI_Allreduce(MPI_IN_PLACE, &everywhere, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return everywhere;
}

static bool has_enough_ranks(const job_t *job)
{
    for (int i = 0; i < job->options->run_count; i++) {
        const benchmark_t *benchmark = job->options->runs[i].benchmark;

        if (job->ranks < benchmark->min_ranks) {
            fprintf(stderr,
                    "gpuipc-bench: %s needs at least %d ranks; start it with mpirun -n %d\n",
                    benchmark->name, benchmark->min_ranks, benchmark->min_ranks);
            return false;
        }
    }
    return true;
}

static bool has_suitable_sizes(const job_t *job)
{
    const options_t *options = job->options;

    for (const run_t *run = options->runs; run < options->runs + options->run_count; run++) {
        const size_t least = run->benchmark->min_block * (size_t) job->ranks;

        for (int i = 0; i < run->size_count; i++) {
            if (run->sizes[i] < least) {
                fprintf(stderr, "gpuipc-bench: %s on %d ranks needs at least %zu bytes, not %zu\n",
                        run->benchmark->name, job->ranks, least, run->sizes[i]);
                return false;
            }
            const char *objection = run->benchmark->size_objection != NULL
                                        ? run->benchmark->size_objection(run->sizes[i], job->ranks)
                                        : NULL;
            if (objection != NULL) {
                fprintf(stderr, "gpuipc-bench: %s on %d ranks cannot take %zu bytes: %s\n",
                        run->benchmark->name, job->ranks, run->sizes[i], objection);
                return false;
            }
        }
    }
    return true;
}

void job_require_right(const job_t *job, bool right, const char *name, gpu_kind_t kind, size_t size)
{
    int everywhere = right;

    if (!right) {
        fprintf(stderr, "gpuipc-bench: rank %d got wrong data in %s, %zu bytes of %s memory\n",
                job->rank, name, size, gpu_kind_name(kind));
    }
    MPI_Allreduce(MPI_IN_PLACE, &everywhere, 1, MPI_INT, MPI_LAND, job->comm);
    if (!everywhere) {
        if (job->comm != MPI_COMM_WORLD) {
            /* The other ranks know nothing of it, and would never finalize. */
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
        MPI_Finalize();
        exit(1);
    }
}

static double seconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

static void finalize_timed(const job_t *job, double init_seconds)
{
    const double start = seconds_now();

    MPI_Finalize();
    const double seconds = init_seconds + seconds_now() - start;
    const result_t result = {.name = "startup",
                             .kind = GPU_HOST,
                             .messages = 1,
                             .timing = {seconds, seconds, seconds, .samples = 1}};

    report_result(job, &result);
    report_done(job, &job->options->runs[0]);
}

int main(int argc, char **argv)
{
    static options_t options;
    job_t job = {.options = &options, .comm = MPI_COMM_WORLD};

    options_parse(argc, argv, &options);
    if (options.runs[0].benchmark->run == bench_first_reduction) {
        setenv("CUDA_CACHE_DISABLE", "1", 0);
    }
    int device = options.gpu_first ? start_gpu() : -1;
    const double start = seconds_now();
    MPI_Init(&argc, &argv);
    const double init_seconds = seconds_now() - start;
    MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job.ranks);
    if (!has_enough_ranks(&job) || !has_suitable_sizes(&job)) {
        MPI_Finalize();
        return 2;
    }
    if (device < 0 && uses_gpu(&options)) {
        device = start_gpu();
    }
    report_start(&job, device);
    if (options.runs[0].benchmark->run == NULL) {
        finalize_timed(&job, init_seconds);
        return 0;
    }

    job.counting_ipc = options.count_ipc && device >= 0 && start_counting_ipc();
    for (const run_t *run = options.runs; run < options.runs + options.run_count; run++) {
        for (int i = 0; i < run->kind_count; i++) {
            run->benchmark->run(&job, run, run->kinds[i]);
        }
        report_done(&job, run);
    }
    MPI_Finalize();
    return 0;
}
