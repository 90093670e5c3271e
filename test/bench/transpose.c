/*
 * A cube of complex doubles goes from pencils along x to pencils along y, by MPI_Alltoallw with
 * subarrays or packed by hand. A rank has a share of y before, and a share of x after, so neither
 * side of a block is contiguous. A size is that of a rank's share of the cube.
 */
#include "doubles.h"
#include "subarrays.h"

#include <stdlib.h>

enum {
    DOUBLES_PER_ELEMENT = 2
};

typedef struct {
    /* NULL with datatypes. */
    gpu_packer_t *packer;
    int edge;
    /* The edge divided by the ranks. */
    int share;
    subarrays_t sends;
    subarrays_t receives;
    /* A 1 and a 0 for each rank: the counts and the displacements. */
    int *ones;
    int *zeroes;
} pencils_t;

/* 0 unless the ranks' shares make a cube. */
static int edge_of(size_t size, int ranks)
{
    return whole_root(size / COMPLEX_BYTES * (size_t) ranks, DIMENSIONS);
}

const char *transpose_objection(size_t size, int ranks)
{
    const int edge = edge_of(size, ranks);

    return edge == 0 || edge % ranks != 0
               ? "the shares must make a cube of 16-byte values, whose edge the ranks divide"
               : NULL;
}

static subarray_t sent_to(const void *context, int rank)
{
    const pencils_t *pencils = context;

    return (subarray_t){{rank * pencils->share, 0, 0},
                        {pencils->share, pencils->share, pencils->edge}};
}

static subarray_t received_from(const void *context, int rank)
{
    const pencils_t *pencils = context;

    return (subarray_t){{0, rank * pencils->share, 0},
                        {pencils->share, pencils->share, pencils->edge}};
}

static void make_subarrays(const exchange_t *exchange)
{
    pencils_t *pencils = exchange->scheme->context;
    const bool by_hand = pencils->packer != NULL;
    const int ranks = exchange->job->ranks;
    const int edge = edge_of((size_t) exchange->size, ranks);
    const array_t before = {exchange->send, {edge, edge / ranks, edge}, MPI_C_DOUBLE_COMPLEX};
    const array_t after = {exchange->receive, {edge / ranks, edge, edge}, MPI_C_DOUBLE_COMPLEX};

    pencils->edge = edge;
    pencils->share = edge / ranks;
    pencils->sends = subarrays_create(before, ranks, by_hand, sent_to, pencils);
    pencils->receives = subarrays_create(after, ranks, by_hand, received_from, pencils);
}

static void free_subarrays(const exchange_t *exchange)
{
    pencils_t *pencils = exchange->scheme->context;

    subarrays_destroy(&pencils->sends);
    subarrays_destroy(&pencils->receives);
}

static void alltoallw_step(const exchange_t *exchange)
{
    const pencils_t *pencils = exchange->scheme->context;

    MPI_Alltoallw(exchange->send.data, pencils->ones, pencils->zeroes, pencils->sends.types,
                  exchange->receive.data, pencils->ones, pencils->zeroes, pencils->receives.types,
                  exchange->job->comm);
}

static void packed_step(const exchange_t *exchange)
{
    const pencils_t *pencils = exchange->scheme->context;
    const message_t send = subarrays_message(&pencils->sends, 0);
    const message_t receive = subarrays_message(&pencils->receives, 0);

    subarrays_pack(&pencils->sends, pencils->packer);
    MPI_Alltoall(send.data, send.count, send.type, receive.data, receive.count, receive.type,
                 exchange->job->comm);
    subarrays_unpack(&pencils->receives, pencils->packer);
}

static source_t before_the_transpose(const exchange_t *exchange, size_t index)
{
    const pencils_t *pencils = exchange->scheme->context;
    const size_t edge = (size_t) pencils->edge;
    const size_t share = (size_t) pencils->share;
    const size_t element = index / DOUBLES_PER_ELEMENT;
    const size_t x = (size_t) exchange->job->rank * share + element % share;
    const size_t y = element / share % edge;
    const size_t z = element / share / edge;
    const size_t there = (z * share + y % share) * edge + x;

    return (source_t){(int) (y / share), there * DOUBLES_PER_ELEMENT + index % DOUBLES_PER_ELEMENT};
}

static bool verify_transpose(const exchange_t *exchange)
{
    return doubles_verify(exchange, before_the_transpose);
}

static void run_transpose(job_t *job, const run_t *run, gpu_kind_t kind, gpu_packer_t *packer)
{
    pencils_t pencils = {.packer = packer,
                         .ones = zeroed_array(job->ranks, sizeof(int)),
                         .zeroes = zeroed_array(job->ranks, sizeof(int))};
    scheme_t scheme = exchange_collective(job, run, packer != NULL ? packed_step : alltoallw_step);

    for (int rank = 0; rank < job->ranks; rank++) {
        pencils.ones[rank] = 1;
    }
    scheme.fill = doubles_fill;
    scheme.verify = verify_transpose;
    scheme.begin_size = make_subarrays;
    scheme.end_size = free_subarrays;
    scheme.context = &pencils;
    exchange_run(job, run, kind, &scheme);
    free(pencils.ones);
    free(pencils.zeroes);
}

void bench_transpose(job_t *job, const run_t *run, gpu_kind_t kind)
{
    run_transpose(job, run, kind, NULL);
}

void bench_transpose_packed(job_t *job, const run_t *run, gpu_kind_t kind)
{
    gpu_packer_t *packer = gpu_packer_create();

    run_transpose(job, run, kind, packer);
    gpu_packer_destroy(packer);
}
