/* Sums of floats over all ranks. A size is that of a rank's input, or of one bucket of it. */
#include "exchange.h"
#include "report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#    include <mpi-ext.h>
#    ifdef OMPI_HAVE_MPI_EXT_PCOLLREQ
#        define ALLREDUCE_INIT MPIX_Allreduce_init
#    endif
#elif defined(OPEN_MPI) || MPI_VERSION >= 4
#    define ALLREDUCE_INIT MPI_Allreduce_init
#endif

enum {
    /* The terms repeat after this many. It is prime, so that a misplaced block shows. */
    PERIOD = 4093,
    BUCKETS = 4,
    FIRST_CALLS = 16
};

typedef struct {
    /* Host memory as large as the largest input. */
    gpu_buffer_t values;
    /* Each rank receives only its block of the sums. */
    bool scattered;
    MPI_Request persistent;
    gpu_spin_t *kernel;
    double kernel_seconds;
} sums_t;

static int count_of(const exchange_t *exchange)
{
    return exchange->size / (int) sizeof(float);
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Each rank adds its number to this. Small whole numbers sum exactly in any order. */
static int term(const job_t *job, size_t index)
{
    return (int) ((job->generation + index) % PERIOD) + 1;
}

static void fill_terms(const exchange_t *exchange)
{
    const sums_t *sums = exchange->scheme->context;
    const size_t size = exchange->send.size;
    float period[PERIOD];

    for (size_t i = 0; i < PERIOD; i++) {
        period[i] = (float) (term(exchange->job, i) + exchange->job->rank);
    }
    for (size_t at = 0; at < size; at += sizeof period) {
        memcpy(sums->values.data + at, period, least(sizeof period, size - at));
    }
    gpu_write(exchange->send, sums->values.data);
}

static bool verify_sums(const exchange_t *exchange)
{
    const job_t *job = exchange->job;
    const sums_t *sums = exchange->scheme->context;
    const float *found = (const float *) (const void *) sums->values.data;
    const size_t blocks = sums->scattered ? (size_t) job->ranks : 1;
    const size_t count = exchange->receive.size / sizeof(float) / blocks;
    const size_t first = sums->scattered ? count * (size_t) job->rank : 0;
    const int sum_of_ranks = job->ranks * (job->ranks - 1) / 2;
    float period[PERIOD];

    for (size_t i = 0; i < PERIOD; i++) {
        period[i] = (float) (term(job, first + i) * job->ranks + sum_of_ranks);
    }
    gpu_read(sums->values.data, gpu_slice(exchange->receive, 0, count * sizeof(float)));
    for (size_t at = 0; at < count; at += PERIOD) {
        for (size_t i = 0; i < least(PERIOD, count - at); i++) {
            if (found[at + i] != period[i]) {
                fprintf(stderr, "sum %zu is %g, not %g\n", at + i, (double) found[at + i],
                        (double) period[i]);
                return false;
            }
        }
    }
    return true;
}

static void set_up(const exchange_t *exchange, gpu_buffer_t send)
{
    sums_t *sums = exchange->scheme->context;

    sums->values = gpu_alloc(GPU_HOST, send.size);
    sums->persistent = MPI_REQUEST_NULL;
}

static void free_request(sums_t *sums)
{
    if (sums->persistent != MPI_REQUEST_NULL) {
        MPI_Request_free(&sums->persistent);
    }
}

static void tear_down(const exchange_t *exchange)
{
    sums_t *sums = exchange->scheme->context;

    free_request(sums);
    gpu_free(sums->values);
}

static scheme_t scheme_of(const job_t *job, const run_t *run, sums_t *sums,
                          void (*step)(const exchange_t *exchange))
{
    scheme_t scheme = exchange_collective(job, run, step);

    scheme.fill = fill_terms;
    scheme.verify = verify_sums;
    scheme.set_up = set_up;
    scheme.tear_down = tear_down;
    scheme.context = sums;
    return scheme;
}

static void allreduce_step(const exchange_t *exchange)
{
    for (int bucket = 0; bucket < exchange->scheme->parts; bucket++) {
        MPI_Allreduce(exchange_message(exchange, exchange->send, bucket),
                      exchange_message(exchange, exchange->receive, bucket), count_of(exchange),
                      MPI_FLOAT, MPI_SUM, exchange->job->comm);
    }
}

void bench_coll_allreduce(job_t *job, const run_t *run, gpu_kind_t kind)
{
    sums_t sums = {0};
    const scheme_t scheme = scheme_of(job, run, &sums, allreduce_step);

    exchange_run(job, run, kind, &scheme);
}

static void nonblocking_step(const exchange_t *exchange)
{
    MPI_Request request;

    MPI_Iallreduce(exchange->send.data, exchange->receive.data, count_of(exchange), MPI_FLOAT,
                   MPI_SUM, exchange->job->comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void bench_coll_iallreduce(job_t *job, const run_t *run, gpu_kind_t kind)
{
    sums_t sums = {0};
    const scheme_t scheme = scheme_of(job, run, &sums, nonblocking_step);

    exchange_run(job, run, kind, &scheme);
}

/* The size may have changed since the last fill, so the request is made anew. */
static void fill_and_init(const exchange_t *exchange)
{
    sums_t *sums = exchange->scheme->context;

    free_request(sums);
    fill_terms(exchange);
#ifdef ALLREDUCE_INIT
    ALLREDUCE_INIT(exchange->send.data, exchange->receive.data, count_of(exchange), MPI_FLOAT,
                   MPI_SUM, exchange->job->comm, MPI_INFO_NULL, &sums->persistent);
#else
    fprintf(stderr, "gpuipc-bench: this MPI has no persistent collectives\n");
    exit(1);
#endif
}

static void persistent_step(const exchange_t *exchange)
{
    sums_t *sums = exchange->scheme->context;

    MPI_Start(&sums->persistent);
    MPI_Wait(&sums->persistent, MPI_STATUS_IGNORE);
}

void bench_coll_allreduce_init(job_t *job, const run_t *run, gpu_kind_t kind)
{
    sums_t sums = {0};
    scheme_t scheme = scheme_of(job, run, &sums, persistent_step);

    scheme.fill = fill_and_init;
    exchange_run(job, run, kind, &scheme);
}

static void reduce_scatter_step(const exchange_t *exchange)
{
    MPI_Reduce_scatter_block(exchange->send.data, exchange->receive.data,
                             count_of(exchange) / exchange->job->ranks, MPI_FLOAT, MPI_SUM,
                             exchange->job->comm);
}

void bench_coll_reduce_scatter(job_t *job, const run_t *run, gpu_kind_t kind)
{
    sums_t sums = {.scattered = true};
    const scheme_t scheme = scheme_of(job, run, &sums, reduce_scatter_step);

    exchange_run(job, run, kind, &scheme);
}

static void kernel_step(const exchange_t *exchange)
{
    const sums_t *sums = exchange->scheme->context;

    gpu_spin_start(sums->kernel, sums->kernel_seconds);
    gpu_synchronize();
    allreduce_step(exchange);
}

static void run_with_kernel(job_t *job, const run_t *run, gpu_kind_t kind, int buckets)
{
    sums_t sums = {.kernel = gpu_spin_create(), .kernel_seconds = run->kernel_seconds};
    scheme_t scheme = scheme_of(job, run, &sums, kernel_step);

    scheme.parts = buckets;
    scheme.sizes_moved = 0;
    exchange_run(job, run, kind, &scheme);
    gpu_spin_destroy(sums.kernel);
}

void bench_kernel_allreduce(job_t *job, const run_t *run, gpu_kind_t kind)
{
    run_with_kernel(job, run, kind, 1);
}

void bench_gradient_step(job_t *job, const run_t *run, gpu_kind_t kind)
{
    run_with_kernel(job, run, kind, BUCKETS);
}

/* An MPI may put its preparations off for a few calls, so the longest of the first few counts. */
void bench_first_reduction(job_t *job, const run_t *run, gpu_kind_t kind)
{
    const size_t size = run->sizes[0];
    sums_t sums = {0};
    const scheme_t scheme = scheme_of(job, run, &sums, allreduce_step);
    const exchange_t exchange = {job, &scheme, (int) size, gpu_alloc(kind, size),
                                 gpu_alloc(kind, size)};
    double times[FIRST_CALLS];

    set_up(&exchange, exchange.send);
    job->generation++;
    fill_terms(&exchange);
    for (int i = 0; i < FIRST_CALLS; i++) {
        MPI_Barrier(job->comm);
        const double start = MPI_Wtime();
        allreduce_step(&exchange);
        times[i] = MPI_Wtime() - start;
    }
    const double longest = timing_of_slowest_rank(job->comm, times, FIRST_CALLS).slowest;
    const result_t result = {.name = scheme.name,
                             .kind = kind,
                             .size = size,
                             .messages = 1,
                             .timing = {longest, longest, longest, .samples = 1}};

    job_require_right(job, verify_sums(&exchange), scheme.name, kind, size);
    report_result(job, &result);
    tear_down(&exchange);
    gpu_free(exchange.send);
    gpu_free(exchange.receive);
}
