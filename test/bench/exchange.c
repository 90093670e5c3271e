#include "exchange.h"

#include "report.h"

/* Beside a step this long, what a transport sets up in it is lost in the noise. */
#define SLOW_STEP_SECONDS 2.0

scheme_t exchange_collective(const job_t *job, const run_t *run,
                             void (*step)(const exchange_t *exchange))
{
    return (scheme_t){.name = run->benchmark->name,
                      .ranks = job->ranks,
                      .parts = 1,
                      .messages_per_part = 1,
                      .messages_per_step = 1,
                      .sizes_moved = 1,
                      .collective = true,
                      .step = step};
}

origin_t exchange_from_the_other(const exchange_t *exchange, int part)
{
    return (origin_t){1 - exchange->job->rank, part};
}

char *exchange_message(const exchange_t *exchange, gpu_buffer_t buffer, int index)
{
    return buffer.data + (size_t) index * (size_t) exchange->size;
}

static bool takes_part(const exchange_t *exchange)
{
    return exchange->job->rank < exchange->scheme->ranks;
}

static gpu_buffer_t part_of(const exchange_t *exchange, gpu_buffer_t buffer, int part)
{
    size_t size = buffer.size / (size_t) exchange->scheme->parts;

    return gpu_slice(buffer, (size_t) part * size, size);
}

static uint64_t seed_of(const exchange_t *exchange, origin_t origin)
{
    const job_t *job = exchange->job;
    uint64_t sender = job->generation * (uint64_t) job->ranks + (uint64_t) origin.rank;

    return sender * (uint64_t) exchange->scheme->parts + (uint64_t) origin.part;
}

static void fill(const exchange_t *exchange)
{
    if (!takes_part(exchange)) {
        return;
    }
    if (exchange->scheme->fill != NULL) {
        exchange->scheme->fill(exchange);
    } else {
        for (int part = 0; part < exchange->scheme->parts; part++) {
            gpu_fill(part_of(exchange, exchange->send, part),
                     seed_of(exchange, (origin_t){exchange->job->rank, part}));
        }
    }
    if (exchange->send.kind == GPU_MANAGED) {
        gpu_managed_move(exchange->send, true);
        gpu_managed_move(exchange->receive, true);
    }
}

static bool verify(const exchange_t *exchange)
{
    if (!takes_part(exchange)) {
        return true;
    }
    if (exchange->scheme->verify != NULL) {
        return exchange->scheme->verify(exchange);
    }
    for (int part = 0; part < exchange->scheme->parts; part++) {
        origin_t origin = exchange->scheme->origin(exchange, part);

        if (origin.rank >= 0 &&
            !gpu_verify(part_of(exchange, exchange->receive, part), seed_of(exchange, origin))) {
            return false;
        }
    }
    return true;
}

static void step(void *argument)
{
    const exchange_t *exchange = argument;

    if (takes_part(exchange)) {
        exchange->scheme->step(exchange);
    }
}

static void measure(job_t *job, exchange_t *exchange, gpu_kind_t kind)
{
    const scheme_t *scheme = exchange->scheme;
    const size_t size = (size_t) exchange->size;
    const double seconds = job->options->seconds;
    result_t result = {.name = scheme->name,
                       .kind = kind,
                       .size = size,
                       .messages = scheme->messages_per_step,
                       .bytes_moved = size * (size_t) scheme->sizes_moved};

    job->generation++;
    fill(exchange);
    result.timing = scheme->once
                        ? timing_repeat(job->comm, step, exchange, (budget_t){0, 1, 0})
                        : (scheme->collective ? timing_warm_up_collective
                                              : timing_warm_up)(job->comm, step, exchange, seconds);

    /* A step that outlasts all the time to be spent on the result is not taken again. A
     * collective is, since its first call may have compiled kernels. */
    int again = !scheme->once &&
                (scheme->collective || result.timing.fastest < SLOW_STEP_SECONDS + seconds);
    MPI_Bcast(&again, 1, MPI_INT, 0, job->comm);
    if (again) {
        job->generation++;
        fill(exchange);
        result.timing = (scheme->collective ? timing_measure_collective
                                            : timing_measure)(job->comm, step, exchange, seconds);
    }
    job_require_right(job, verify(exchange), scheme->name, kind, size);
    report_result(job, &result);
}

static size_t buffer_size(const scheme_t *scheme, size_t size)
{
    if (scheme->buffer_size != NULL) {
        return scheme->buffer_size(size);
    }
    return (size_t) scheme->parts * (size_t) scheme->messages_per_part * size;
}

void exchange_run(job_t *job, const run_t *run, gpu_kind_t kind, const scheme_t *scheme)
{
    exchange_t exchange = {.job = job, .scheme = scheme};
    const bool active = takes_part(&exchange);
    gpu_buffer_t send = {0};
    gpu_buffer_t receive = {0};
    size_t largest = 0;

    for (int i = 0; i < run->size_count; i++) {
        largest = run->sizes[i] > largest ? run->sizes[i] : largest;
    }
    /* One allocation serves all sizes, so that no transport is timed while it cleans up. */
    if (active) {
        send = gpu_alloc(kind, buffer_size(scheme, largest));
        receive = exchange.receive = scheme->one_buffer ? send : gpu_alloc(kind, send.size);
        if (scheme->set_up != NULL) {
            scheme->set_up(&exchange, send);
        }
    }
    for (int i = 0; i < run->size_count; i++) {
        exchange.size = (int) run->sizes[i];
        if (active) {
            exchange.send = gpu_slice(send, 0, buffer_size(scheme, run->sizes[i]));
            exchange.receive = gpu_slice(receive, 0, exchange.send.size);
        }
        if (scheme->begin_size != NULL) {
            scheme->begin_size(&exchange);
        }
        measure(job, &exchange, kind);
        if (scheme->end_size != NULL) {
            scheme->end_size(&exchange);
        }
    }
    if (active) {
        if (scheme->tear_down != NULL) {
            scheme->tear_down(&exchange);
        }
        gpu_free(send);
        if (!scheme->one_buffer) {
            gpu_free(receive);
        }
    }
}
