/* One operation of rank 0 on the window of rank 1, and the fence that completes it. */
#include "exchange.h"

#include <stdio.h>

typedef struct {
    MPI_Win window;
    /* The window is the send buffer, and not the receive buffer. */
    bool gets;
    /* Accumulates since the last fill. */
    int64_t steps;
} access_t;

static void create_window(const exchange_t *exchange, gpu_buffer_t send)
{
    access_t *access = exchange->scheme->context;
    gpu_buffer_t exposed = access->gets ? send : exchange->receive;

    MPI_Win_create(exposed.data, (MPI_Aint) exposed.size, 1, MPI_INFO_NULL, exchange->job->comm,
                   &access->window);
    MPI_Win_fence(0, access->window);
}

static void free_window(const exchange_t *exchange)
{
    access_t *access = exchange->scheme->context;

    MPI_Win_fence(MPI_MODE_NOSUCCEED, access->window);
    MPI_Win_free(&access->window);
}

static void copy_step(const exchange_t *exchange)
{
    const access_t *access = exchange->scheme->context;
    const int size = exchange->size;

    if (exchange->job->rank == 0 && access->gets) {
        MPI_Get(exchange->receive.data, size, MPI_BYTE, 1, 0, size, MPI_BYTE, access->window);
    } else if (exchange->job->rank == 0) {
        MPI_Put(exchange->send.data, size, MPI_BYTE, 1, 0, size, MPI_BYTE, access->window);
    }
    MPI_Win_fence(0, access->window);
}

static origin_t copy_origin(const exchange_t *exchange, int part)
{
    const access_t *access = exchange->scheme->context;
    const int receiver = access->gets ? 0 : 1;

    return (origin_t){exchange->job->rank == receiver ? 1 - receiver : -1, part};
}

static void accumulate_step(const exchange_t *exchange)
{
    access_t *access = exchange->scheme->context;
    const int count = exchange->size / (int) sizeof(int64_t);

    if (exchange->job->rank == 0) {
        MPI_Accumulate(exchange->send.data, count, MPI_INT64_T, 1, 0, count, MPI_INT64_T, MPI_SUM,
                       access->window);
    }
    access->steps++;
    MPI_Win_fence(0, access->window);
}

static int64_t term(const exchange_t *exchange, size_t index)
{
    return (int64_t) (exchange->job->generation + index);
}

/* The window starts with the negative of each term. */
static void fill_terms(const exchange_t *exchange)
{
    access_t *access = exchange->scheme->context;
    gpu_buffer_t host = gpu_alloc(GPU_HOST, exchange->send.size);
    int64_t *values = (int64_t *) (void *) host.data;

    for (int sign = 1; sign >= -1; sign -= 2) {
        for (size_t i = 0; i < host.size / sizeof *values; i++) {
            values[i] = sign * term(exchange, i);
        }
        gpu_write(sign > 0 ? exchange->send : exchange->receive, values);
    }
    access->steps = 0;
    gpu_free(host);
}

static bool verify_terms(const exchange_t *exchange)
{
    const access_t *access = exchange->scheme->context;
    const int64_t times = (exchange->job->rank == 1 ? access->steps : 0) - 1;
    gpu_buffer_t host = gpu_alloc(GPU_HOST, exchange->receive.size);
    int64_t *values = (int64_t *) (void *) host.data;
    size_t count = host.size / sizeof *values;
    size_t i = 0;

    gpu_read(values, exchange->receive);
    while (i < count && values[i] == times * term(exchange, i)) {
        i++;
    }
    if (i < count) {
        fprintf(stderr, "element %zu is not the sum\n", i);
    }
    gpu_free(host);
    return i == count;
}

static void run_on_window(job_t *job, const run_t *run, gpu_kind_t kind, scheme_t scheme, bool gets)
{
    access_t access = {.gets = gets};

    scheme.ranks = job->ranks;
    scheme.parts = 1;
    scheme.messages_per_part = 1;
    scheme.messages_per_step = 1;
    scheme.sizes_moved = 1;
    scheme.set_up = create_window;
    scheme.tear_down = free_window;
    scheme.context = &access;
    exchange_run(job, run, kind, &scheme);
}

void bench_put(job_t *job, const run_t *run, gpu_kind_t kind)
{
    run_on_window(job, run, kind, (scheme_t){"put", .step = copy_step, .origin = copy_origin},
                  false);
}

void bench_get(job_t *job, const run_t *run, gpu_kind_t kind)
{
    run_on_window(job, run, kind, (scheme_t){"get", .step = copy_step, .origin = copy_origin},
                  true);
}

void bench_accumulate(job_t *job, const run_t *run, gpu_kind_t kind)
{
    run_on_window(job, run, kind,
                  (scheme_t){"accumulate", .step = accumulate_step, .fill = fill_terms,
                             .verify = verify_terms},
                  false);
}
