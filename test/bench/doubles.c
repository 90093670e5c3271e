#include "doubles.h"

#include <stdio.h>

/* What a send buffer holds. A receive buffer of its own starts with the negative. */
static double value(const job_t *job, source_t source)
{
    return (double) ((job->generation + source.index) * (size_t) job->ranks + (size_t) source.rank);
}

static void write_values(const job_t *job, gpu_buffer_t buffer, double sign)
{
    gpu_buffer_t host = gpu_alloc(GPU_HOST, buffer.size);
    double *values = (double *) (void *) host.data;

    for (size_t i = 0; i < host.size / sizeof *values; i++) {
        values[i] = sign * value(job, (source_t){job->rank, i});
    }
    gpu_write(buffer, values);
    gpu_free(host);
}

void doubles_fill(const exchange_t *exchange)
{
    write_values(exchange->job, exchange->send, 1);
    if (!exchange->scheme->one_buffer) {
        write_values(exchange->job, exchange->receive, -1);
    }
}

bool doubles_verify(const exchange_t *exchange,
                    source_t (*source_of)(const exchange_t *exchange, size_t index))
{
    const job_t *job = exchange->job;
    const double own_sign = exchange->scheme->one_buffer ? 1 : -1;
    gpu_buffer_t host = gpu_alloc(GPU_HOST, exchange->receive.size);
    double *values = (double *) (void *) host.data;
    bool right = true;

    gpu_read(values, exchange->receive);
    for (size_t i = 0; right && i < host.size / sizeof *values; i++) {
        const source_t source = source_of(exchange, i);
        const double wanted =
            source.rank >= 0 ? value(job, source) : own_sign * value(job, (source_t){job->rank, i});

        right = values[i] == wanted;
        if (!right) {
            fprintf(stderr, "element %zu is %.0f, not %.0f\n", i, values[i], wanted);
        }
    }
    gpu_free(host);
    return right;
}
