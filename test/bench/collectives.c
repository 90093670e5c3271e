/* Collectives that reduce nothing. A size is a rank's whole buffer, cut into a block a rank. */
#include "exchange.h"
#include "report.h"

static int block_size(const exchange_t *exchange)
{
    return exchange->size / exchange->job->ranks;
}

static gpu_buffer_t block_of(const exchange_t *exchange, gpu_buffer_t buffer, int block)
{
    const size_t size = (size_t) block_size(exchange);

    return gpu_slice(buffer, (size_t) block * size, size);
}

static uint64_t seed_of(const job_t *job, int sender, int block)
{
    const uint64_t ranks = (uint64_t) job->ranks;

    return (job->generation * ranks + (uint64_t) sender) * ranks + (uint64_t) block;
}

static void fill_blocks(const exchange_t *exchange)
{
    const job_t *job = exchange->job;

    for (int block = 0; block < job->ranks; block++) {
        gpu_fill(block_of(exchange, exchange->send, block), seed_of(job, job->rank, block));
    }
}

/* Whether the given block of every rank has arrived, in the order of the ranks. */
static bool received_from_all(const exchange_t *exchange, int block)
{
    for (int sender = 0; sender < exchange->job->ranks; sender++) {
        if (!gpu_verify(block_of(exchange, exchange->receive, sender),
                        seed_of(exchange->job, sender, block))) {
            return false;
        }
    }
    return true;
}

static void allgather_step(const exchange_t *exchange)
{
    MPI_Allgather(exchange->send.data, block_size(exchange), MPI_BYTE, exchange->receive.data,
                  block_size(exchange), MPI_BYTE, exchange->job->comm);
}

static bool verify_allgather(const exchange_t *exchange)
{
    return received_from_all(exchange, 0);
}

void bench_coll_allgather(job_t *job, const run_t *run, gpu_kind_t kind)
{
    scheme_t scheme = exchange_collective(job, run, allgather_step);

    scheme.fill = fill_blocks;
    scheme.verify = verify_allgather;
    exchange_run(job, run, kind, &scheme);
}

static void alltoall_step(const exchange_t *exchange)
{
    MPI_Alltoall(exchange->send.data, block_size(exchange), MPI_BYTE, exchange->receive.data,
                 block_size(exchange), MPI_BYTE, exchange->job->comm);
}

static bool verify_alltoall(const exchange_t *exchange)
{
    return received_from_all(exchange, exchange->job->rank);
}

void bench_coll_alltoall(job_t *job, const run_t *run, gpu_kind_t kind)
{
    scheme_t scheme = exchange_collective(job, run, alltoall_step);

    scheme.fill = fill_blocks;
    scheme.verify = verify_alltoall;
    exchange_run(job, run, kind, &scheme);
}

static void bcast_step(const exchange_t *exchange)
{
    MPI_Bcast(exchange->job->rank == 0 ? exchange->send.data : exchange->receive.data,
              exchange->size, MPI_BYTE, 0, exchange->job->comm);
}

static origin_t from_the_root(const exchange_t *exchange, int part)
{
    return (origin_t){exchange->job->rank == 0 ? -1 : 0, part};
}

void bench_coll_bcast(job_t *job, const run_t *run, gpu_kind_t kind)
{
    scheme_t scheme = exchange_collective(job, run, bcast_step);

    scheme.origin = from_the_root;
    exchange_run(job, run, kind, &scheme);
}

static void dup_step(void *argument)
{
    const job_t *job = argument;
    MPI_Comm copy;

    MPI_Comm_dup(job->comm, &copy);
    MPI_Comm_free(&copy);
}

void bench_comm_dup(job_t *job, const run_t *run, gpu_kind_t kind)
{
    result_t result = {.name = run->benchmark->name, .kind = kind, .messages = 1};

    timing_warm_up_collective(job->comm, dup_step, job, job->options->seconds);
    result.timing = timing_measure_collective(job->comm, dup_step, job, job->options->seconds);
    report_result(job, &result);
}
