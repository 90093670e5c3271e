/* Benchmarks between ranks 0 and 1, and from rank 0 to itself. */
#include "exchange.h"

enum {
    FIRST_MESSAGES = 100,
    WINDOW = 64,
    FLOOD = 14000,
    TAG_DATA = 1,
    TAG_RECEIVED
};

static origin_t from_rank_0(const exchange_t *exchange, int part)
{
    return (origin_t){exchange->job->rank == exchange->scheme->ranks - 1 ? 0 : -1, part};
}

static void pingpong_step(const exchange_t *exchange)
{
    const int rank = exchange->job->rank;

    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender) {
            MPI_Send(exchange->send.data, exchange->size, MPI_BYTE, 1 - rank, TAG_DATA,
                     exchange->job->comm);
        } else {
            MPI_Recv(exchange->receive.data, exchange->size, MPI_BYTE, sender, TAG_DATA,
                     exchange->job->comm, MPI_STATUS_IGNORE);
        }
    }
}

void bench_pingpong_as(job_t *job, const run_t *run, gpu_kind_t kind, const char *name)
{
    const scheme_t scheme = {.name = name,
                             .ranks = 2,
                             .parts = 1,
                             .messages_per_part = 1,
                             .messages_per_step = 2,
                             .sizes_moved = 1,
                             .step = pingpong_step,
                             .origin = exchange_from_the_other};

    exchange_run(job, run, kind, &scheme);
}

void bench_pingpong(job_t *job, const run_t *run, gpu_kind_t kind)
{
    if (job->options->raw) {
        bench_raw_pingpong(job, run, kind);
    } else {
        bench_pingpong_as(job, run, kind, "pingpong");
    }
}

static void first_messages_step(const exchange_t *exchange)
{
    for (int i = 0; i < FIRST_MESSAGES / 2; i++) {
        pingpong_step(exchange);
    }
}

void bench_first_messages(job_t *job, const run_t *run, gpu_kind_t kind)
{
    const scheme_t scheme = {.name = "first-messages",
                             .ranks = 2,
                             .parts = 1,
                             .messages_per_part = 1,
                             .messages_per_step = FIRST_MESSAGES,
                             .sizes_moved = 1,
                             .once = true,
                             .step = first_messages_step,
                             .origin = exchange_from_the_other};

    exchange_run(job, run, kind, &scheme);
}

/* A send may complete before its data has arrived, so the step ends when rank 1 says it has. */
static void window_step(const exchange_t *exchange)
{
    static MPI_Request requests[2 * FLOOD];
    const int count = exchange->scheme->messages_per_part;
    const bool two_way = exchange->scheme->messages_per_step > count;
    const int peer = 1 - exchange->job->rank;
    int posted = 0;

    for (int i = 0; i < count && (two_way || peer == 0); i++) {
        MPI_Irecv(exchange_message(exchange, exchange->receive, i), exchange->size, MPI_BYTE, peer,
                  TAG_DATA, exchange->job->comm, &requests[posted++]);
    }
    for (int i = 0; i < count && (two_way || peer == 1); i++) {
        MPI_Isend(exchange_message(exchange, exchange->send, i), exchange->size, MPI_BYTE, peer,
                  TAG_DATA, exchange->job->comm, &requests[posted++]);
    }
    MPI_Waitall(posted, requests, MPI_STATUSES_IGNORE);
    if (peer == 0) {
        MPI_Send(NULL, 0, MPI_INT, peer, TAG_RECEIVED, exchange->job->comm);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, peer, TAG_RECEIVED, exchange->job->comm, MPI_STATUS_IGNORE);
    }
}

static void run_window(job_t *job, const run_t *run, gpu_kind_t kind, const char *name, int count,
                       int ways)
{
    const scheme_t scheme = {.name = name,
                             .ranks = 2,
                             .parts = 1,
                             .messages_per_part = count,
                             .messages_per_step = ways * count,
                             .sizes_moved = 1,
                             .step = window_step,
                             .origin = ways == 2 ? exchange_from_the_other : from_rank_0};

    exchange_run(job, run, kind, &scheme);
}

void bench_window(job_t *job, const run_t *run, gpu_kind_t kind)
{
    run_window(job, run, kind, "window", WINDOW, 1);
    run_window(job, run, kind, "window-two-way", WINDOW, 2);
}

void bench_flood(job_t *job, const run_t *run, gpu_kind_t kind)
{
    run_window(job, run, kind, "flood", FLOOD, 1);
}

static void self_step(const exchange_t *exchange)
{
    MPI_Sendrecv(exchange->send.data, exchange->size, MPI_BYTE, 0, TAG_DATA, exchange->receive.data,
                 exchange->size, MPI_BYTE, 0, TAG_DATA, exchange->job->comm, MPI_STATUS_IGNORE);
}

void bench_self(job_t *job, const run_t *run, gpu_kind_t kind)
{
    const scheme_t scheme = {.name = "self",
                             .ranks = 1,
                             .parts = 1,
                             .messages_per_part = 1,
                             .messages_per_step = 1,
                             .sizes_moved = 1,
                             .step = self_step,
                             .origin = from_rank_0};

    exchange_run(job, run, kind, &scheme);
}
