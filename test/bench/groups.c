/* Benchmarks in which every rank takes part. Bandwidths are of what one rank sends. */
#include "exchange.h"
#include "report.h"
#include "torus.h"

#include <stdio.h>

static void alltoall_step(const exchange_t *exchange)
{
    MPI_Alltoall(exchange->send.data, exchange->size, MPI_BYTE, exchange->receive.data,
                 exchange->size, MPI_BYTE, MPI_COMM_WORLD);
}

static origin_t transposed(const exchange_t *exchange, int part)
{
    return (origin_t){part, exchange->job->rank};
}

void bench_alltoall(job_t *job, const run_t *run, gpu_kind_t kind)
{
    const scheme_t scheme = {.name = "alltoall",
                             .ranks = job->ranks,
                             .parts = job->ranks,
                             .messages_per_part = 1,
                             .messages_per_step = 1,
                             .sizes_moved = job->ranks,
                             .step = alltoall_step,
                             .origin = transposed};

    exchange_run(job, run, kind, &scheme);
}

static void allreduce_step(const exchange_t *exchange)
{
    MPI_Allreduce(exchange->send.data, exchange->receive.data,
                  exchange->size / (int) sizeof(double), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

/* Rank r gives r + 1 times this. Small whole numbers sum exactly in any order. */
static double term(const exchange_t *exchange, size_t index)
{
    return (double) (exchange->job->generation + index % 65521);
}

static void fill_terms(const exchange_t *exchange)
{
    gpu_buffer_t host = gpu_alloc(GPU_HOST, exchange->send.size);
    double *values = (double *) (void *) host.data;

    for (size_t i = 0; i < host.size / sizeof *values; i++) {
        values[i] = term(exchange, i) * (exchange->job->rank + 1);
    }
    gpu_write(exchange->send, values);
    gpu_free(host);
}

static bool verify_sums(const exchange_t *exchange)
{
    const double weight = exchange->job->ranks * (exchange->job->ranks + 1.0) / 2;
    gpu_buffer_t host = gpu_alloc(GPU_HOST, exchange->receive.size);
    double *values = (double *) (void *) host.data;
    bool right = true;

    gpu_read(values, exchange->receive);
    for (size_t i = 0; right && i < host.size / sizeof *values; i++) {
        right = values[i] == term(exchange, i) * weight;
        if (!right) {
            fprintf(stderr, "sum %zu is %g, not %g\n", i, values[i], term(exchange, i) * weight);
        }
    }
    gpu_free(host);
    return right;
}

void bench_allreduce(job_t *job, const run_t *run, gpu_kind_t kind)
{
    const scheme_t scheme = {.name = "allreduce",
                             .ranks = job->ranks,
                             .parts = 1,
                             .messages_per_part = 1,
                             .messages_per_step = 1,
                             .sizes_moved = 1,
                             .step = allreduce_step,
                             .fill = fill_terms,
                             .verify = verify_sums};

    exchange_run(job, run, kind, &scheme);
}

typedef struct {
    torus_t torus;
    gpu_spin_t *kernel;
    double kernel_seconds;
    /* For halo-step: a term of 1, and then its two sums. */
    gpu_buffer_t scalars;
} halo_t;

static origin_t across_the_face(const exchange_t *exchange, int face)
{
    const halo_t *halo = exchange->scheme->context;

    return (origin_t){halo->torus.neighbours[face], face ^ 1};
}

static void exchange_faces(const exchange_t *exchange)
{
    const halo_t *halo = exchange->scheme->context;
    message_t sends[FACES];
    message_t receives[FACES];

    for (int face = 0; face < FACES; face++) {
        sends[face] =
            (message_t){exchange_message(exchange, exchange->send, face), exchange->size, MPI_BYTE};
        receives[face] = sends[face];
        receives[face].data = exchange_message(exchange, exchange->receive, face);
    }
    torus_exchange(&halo->torus, sends, receives);
}

/* The kernel has a non-blocking stream, and nothing of ours waits for it before the faces are in.
 */
static void halo_step(const exchange_t *exchange)
{
    const halo_t *halo = exchange->scheme->context;

    gpu_spin_start(halo->kernel, halo->kernel_seconds);
    exchange_faces(exchange);
    gpu_synchronize();
}

/* The barrier keeps the ranks in step, as the exchange does. */
static void kernel_step(void *argument)
{
    const halo_t *halo = argument;

    gpu_spin_start(halo->kernel, halo->kernel_seconds);
    MPI_Barrier(halo->torus.comm);
    gpu_synchronize();
}

/* The two overlap by as much as the whole step is shorter than these together. */
static void time_each_alone(job_t *job, const run_t *run, gpu_kind_t kind, scheme_t scheme)
{
    result_t kernel = {.name = "halo-kernel", .kind = kind, .messages = 1};

    scheme.name = "halo-exchange";
    scheme.step = exchange_faces;
    exchange_run(job, run, kind, &scheme);
    kernel.timing = timing_measure(job->comm, kernel_step, scheme.context, job->options->seconds);
    report_result(job, &kernel);
}

static scheme_t begin_halo(const job_t *job, const run_t *run, halo_t *halo,
                           void (*step)(const exchange_t *exchange))
{
    *halo = (halo_t){.torus = torus_create(),
                     .kernel = gpu_spin_create(),
                     .kernel_seconds = run->kernel_seconds};
    return (scheme_t){.name = run->benchmark->name,
                      .ranks = job->ranks,
                      .parts = FACES,
                      .messages_per_part = 1,
                      .messages_per_step = 1,
                      .step = step,
                      .origin = across_the_face,
                      .context = halo};
}

static void end_halo(halo_t *halo)
{
    torus_destroy(&halo->torus);
    gpu_spin_destroy(halo->kernel);
}

void bench_halo(job_t *job, const run_t *run, gpu_kind_t kind)
{
    halo_t halo;
    const scheme_t scheme = begin_halo(job, run, &halo, halo_step);

    exchange_run(job, run, kind, &scheme);
    time_each_alone(job, run, kind, scheme);
    end_halo(&halo);
}

/* As a step of conjugate gradients. */
static void solver_step(const exchange_t *exchange)
{
    const halo_t *halo = exchange->scheme->context;

    gpu_spin_start(halo->kernel, halo->kernel_seconds);
    gpu_synchronize();
    exchange_faces(exchange);
    for (size_t i = 1; i <= 2; i++) {
        MPI_Allreduce(halo->scalars.data, halo->scalars.data + i * sizeof(double), 1, MPI_DOUBLE,
                      MPI_SUM, MPI_COMM_WORLD);
    }
}

void bench_halo_step(job_t *job, const run_t *run, gpu_kind_t kind)
{
    halo_t halo;
    const scheme_t scheme = begin_halo(job, run, &halo, solver_step);
    double scalars[3] = {1, 0, 0};

    halo.scalars = gpu_alloc(kind, sizeof scalars);
    gpu_write(halo.scalars, scalars);
    exchange_run(job, run, kind, &scheme);
    gpu_read(scalars, halo.scalars);
    job_require_right(job, scalars[1] == job->ranks && scalars[2] == job->ranks, scheme.name, kind,
                      sizeof(double));
    gpu_free(halo.scalars);
    end_halo(&halo);
}
