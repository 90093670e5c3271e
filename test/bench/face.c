/* A face of a grid that is not contiguous, back and forth between ranks 0 and 1. */
#include "exchange.h"

#include <stdio.h>

enum {
    /* Doubles from one element of the face to the next. */
    STRIDE = 128
};

static void face_step(const exchange_t *exchange)
{
    const int rank = exchange->job->rank;
    MPI_Datatype *face = exchange->scheme->context;

    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender) {
            MPI_Send(exchange->send.data, 1, *face, 1 - rank, 0, exchange->job->comm);
        } else {
            MPI_Recv(exchange->receive.data, 1, *face, sender, 0, exchange->job->comm,
                     MPI_STATUS_IGNORE);
        }
    }
}

/* What a rank's send buffer holds. Its receive buffer starts with the negative. */
static double value(const exchange_t *exchange, int rank, size_t index)
{
    return (double) (2 * (exchange->job->generation + index) + (size_t) rank);
}

static void fill_grids(const exchange_t *exchange)
{
    MPI_Datatype *face = exchange->scheme->context;
    gpu_buffer_t host = gpu_alloc(GPU_HOST, exchange->send.size);
    double *values = (double *) (void *) host.data;

    for (int sign = 1; sign >= -1; sign -= 2) {
        for (size_t i = 0; i < host.size / sizeof *values; i++) {
            values[i] = sign * value(exchange, exchange->job->rank, i);
        }
        gpu_write(sign > 0 ? exchange->send : exchange->receive, values);
    }
    gpu_free(host);
    if (*face != MPI_DATATYPE_NULL) {
        MPI_Type_free(face);
    }
    MPI_Type_vector(exchange->size / (int) sizeof(double), 1, STRIDE, MPI_DOUBLE, face);
    MPI_Type_commit(face);
}

static bool verify_grid(const exchange_t *exchange)
{
    const int rank = exchange->job->rank;
    gpu_buffer_t host = gpu_alloc(GPU_HOST, exchange->receive.size);
    double *values = (double *) (void *) host.data;
    bool right = true;

    gpu_read(values, exchange->receive);
    for (size_t i = 0; right && i < host.size / sizeof *values; i++) {
        double wanted = i % STRIDE == 0 ? value(exchange, 1 - rank, i) : -value(exchange, rank, i);

        right = values[i] == wanted;
        if (!right) {
            fprintf(stderr, "element %zu is %g, not %g\n", i, values[i], wanted);
        }
    }
    gpu_free(host);
    return right;
}

void bench_face(job_t *job, const run_t *run, gpu_kind_t kind)
{
    MPI_Datatype face = MPI_DATATYPE_NULL;
    const scheme_t scheme = {.name = "face",
                             .ranks = 2,
                             .parts = 1,
                             .messages_per_part = STRIDE,
                             .messages_per_step = 2,
                             .sizes_moved = 1,
                             .step = face_step,
                             .fill = fill_grids,
                             .verify = verify_grid,
                             .context = &face};

    exchange_run(job, run, kind, &scheme);
    if (face != MPI_DATATYPE_NULL) {
        MPI_Type_free(&face);
    }
}
