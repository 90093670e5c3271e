/*
 * The ping-pong with no MPI in its steps, which shows what the driver's copy alone costs. Each of
 * ranks 0 and 1 maps the other's send buffer once, and copies from it when its turn has come.
 */
#include "exchange.h"
#include "peer_buffer.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    /* About a millisecond. Yielding after that lets ranks that share a core go on. */
    SPINS_BEFORE_YIELD = 1 << 20
};

typedef struct {
    MPI_Comm pair;
    MPI_Win window;
    /* In shared memory: how many messages have been sent. Rank 0 sends the odd ones. */
    atomic_ulong *sent;
    unsigned long steps;
    peer_buffer_t *peer;
} raw_t;

static void receive(const exchange_t *exchange, unsigned long message)
{
    const raw_t *raw = exchange->scheme->context;

    for (unsigned spins = 0; atomic_load_explicit(raw->sent, memory_order_acquire) != message;
         spins++) {
        if (spins >= SPINS_BEFORE_YIELD) {
            sched_yield();
        }
    }
    peer_buffer_start_read(raw->peer, exchange->receive);
    peer_buffer_wait(raw->peer);
}

static void raw_step(const exchange_t *exchange)
{
    raw_t *raw = exchange->scheme->context;
    const unsigned long ping = 2 * raw->steps++ + 1;

    if (exchange->job->rank == 0) {
        atomic_store_explicit(raw->sent, ping, memory_order_release);
        receive(exchange, ping + 1);
    } else {
        receive(exchange, ping);
        atomic_store_explicit(raw->sent, ping + 1, memory_order_release);
    }
}

static void map_peer(const exchange_t *exchange, gpu_buffer_t send)
{
    raw_t *raw = exchange->scheme->context;
    const int other = 1 - exchange->job->rank;
    peer_handle_t handle = peer_buffer_export(send);
    MPI_Aint size = sizeof *raw->sent;
    void *own;
    int unit;

    MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, raw->pair, &own, &raw->window);
    atomic_store((atomic_ulong *) own, 0);
    MPI_Win_shared_query(raw->window, 0, &size, &unit, &raw->sent);
    MPI_Sendrecv_replace(&handle, sizeof handle, MPI_CHAR, other, 0, other, 0, raw->pair,
                         MPI_STATUS_IGNORE);
    raw->peer = peer_buffer_try_open(&handle);
    if (raw->peer == NULL) {
        fprintf(stderr, "gpuipc-bench: --raw needs peer access between ranks 0 and 1\n");
        MPI_Abort(exchange->job->comm, 1);
    }
}

static void unmap_peer(const exchange_t *exchange)
{
    raw_t *raw = exchange->scheme->context;

    peer_buffer_close(raw->peer);
    /* Neither frees its buffer while the other has it mapped. */
    MPI_Barrier(raw->pair);
    MPI_Win_free(&raw->window);
}

void bench_raw_pingpong(job_t *job, const run_t *run, gpu_kind_t kind)
{
    raw_t raw = {0};
    const scheme_t scheme = {.name = "pingpong",
                             .ranks = 2,
                             .parts = 1,
                             .messages_per_part = 1,
                             .messages_per_step = 2,
                             .sizes_moved = 1,
                             .step = raw_step,
                             .origin = exchange_from_the_other,
                             .set_up = map_peer,
                             .tear_down = unmap_peer,
                             .context = &raw};
    int together = 2;

    MPI_Comm_split_type(job->comm, job->rank < 2 ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED, 0,
                        MPI_INFO_NULL, &raw.pair);
    if (raw.pair != MPI_COMM_NULL) {
        MPI_Comm_size(raw.pair, &together);
    }
    if (together != 2) {
        fprintf(stderr, "gpuipc-bench: --raw needs ranks 0 and 1 on one host\n");
        MPI_Abort(job->comm, 1);
    }
    exchange_run(job, run, kind, &scheme);
    if (raw.pair != MPI_COMM_NULL) {
        MPI_Comm_free(&raw.pair);
    }
}
