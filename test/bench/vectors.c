/* Blocks of doubles with gaps between them, as a vector type, back and forth between ranks 0 and 1.
 */
#include "doubles.h"

enum {
    FACE_STRIDE = 128,
    ROW_DOUBLES = ROW_BYTES / sizeof(double)
};

typedef struct {
    /* In doubles. The stride is a multiple of the block. */
    int block;
    int stride;
    MPI_Datatype type;
} vector_t;

static void vector_step(const exchange_t *exchange)
{
    const int rank = exchange->job->rank;
    const vector_t *vector = exchange->scheme->context;

    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender) {
            MPI_Send(exchange->send.data, 1, vector->type, 1 - rank, 0, exchange->job->comm);
        } else {
            MPI_Recv(exchange->receive.data, 1, vector->type, sender, 0, exchange->job->comm,
                     MPI_STATUS_IGNORE);
        }
    }
}

static void make_type(const exchange_t *exchange)
{
    vector_t *vector = exchange->scheme->context;

    MPI_Type_vector(exchange->size / (int) sizeof(double) / vector->block, vector->block,
                    vector->stride, MPI_DOUBLE, &vector->type);
    MPI_Type_commit(&vector->type);
}

static void free_type(const exchange_t *exchange)
{
    vector_t *vector = exchange->scheme->context;

    MPI_Type_free(&vector->type);
}

static source_t same_place(const exchange_t *exchange, size_t index)
{
    const vector_t *vector = exchange->scheme->context;
    const bool sent = index % (size_t) vector->stride < (size_t) vector->block;

    return (source_t){sent ? 1 - exchange->job->rank : -1, index};
}

static bool verify_vector(const exchange_t *exchange)
{
    return doubles_verify(exchange, same_place);
}

static void run_vector(job_t *job, const run_t *run, gpu_kind_t kind, vector_t vector)
{
    const scheme_t scheme = {.name = run->benchmark->name,
                             .ranks = 2,
                             .parts = 1,
                             .messages_per_part = vector.stride / vector.block,
                             .messages_per_step = 2,
                             .sizes_moved = 1,
                             .step = vector_step,
                             .fill = doubles_fill,
                             .verify = verify_vector,
                             .begin_size = make_type,
                             .end_size = free_type,
                             .context = &vector};

    exchange_run(job, run, kind, &scheme);
}

void bench_face(job_t *job, const run_t *run, gpu_kind_t kind)
{
    run_vector(job, run, kind, (vector_t){.block = 1, .stride = FACE_STRIDE});
}

void bench_rows(job_t *job, const run_t *run, gpu_kind_t kind)
{
    run_vector(job, run, kind, (vector_t){.block = ROW_DOUBLES, .stride = 2 * ROW_DOUBLES});
}
