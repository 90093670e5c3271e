/*
 * The benchmarks, and the job that they run in. A job belongs to main and has one thread. Every
 * function that takes one is collective over its communicator, and only rank 0 prints.
 */
#ifndef GPUIPC_BENCH_BENCH_H
#define GPUIPC_BENCH_BENCH_H

#include "options.h"

#include <mpi.h>

enum {
    ROW_BYTES = 256,
    COMPLEX_BYTES = 16,
    MATRIX_MAX_RANKS = 64
};

typedef struct {
    const options_t *options;
    /* MPI_COMM_WORLD, or its first ranks. */
    MPI_Comm comm;
    int rank;
    int ranks;
    /* Counts the fills, so that no two use one pattern and stale data never passes. */
    uint64_t generation;
    bool counting_ipc;
} job_t;

struct benchmark {
    const char *name;
    const char *help;
    /* NULL where no data moves. */
    const char *default_sizes;
    /* NULL for the start-up, which main times since it encloses the job. */
    void (*run)(job_t *job, const run_t *run, gpu_kind_t kind);
    int min_ranks;
    size_t size_unit;
    /* A buffer is cut into a block for each rank, of at least this many bytes. */
    size_t min_block;
    /* Optional: why a size does not suit this many ranks, or NULL if it does. */
    const char *(*size_objection)(size_t size, int ranks);
    bool needs_gpu_memory;
    bool needs_gpu;
    /* Where it is not "device". */
    const char *default_memory;
    double default_kernel_us;
};

void bench_pingpong(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_pingpong_as(job_t *job, const run_t *run, gpu_kind_t kind, const char *name);
void bench_raw_pingpong(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_crowd(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_first_messages(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_window(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_flood(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_self(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_alltoall(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_allreduce(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_coll_allreduce(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_coll_iallreduce(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_coll_allreduce_init(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_coll_reduce_scatter(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_coll_allgather(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_coll_alltoall(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_coll_bcast(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_kernel_allreduce(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_gradient_step(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_first_reduction(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_comm_dup(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_halo(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_halo_step(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_beside_program(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_matrix(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_progress(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_face(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_rows(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_cube_halo(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_cube_halo_packed(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_transpose(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_transpose_packed(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_put(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_get(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_accumulate(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_free_loop(job_t *job, const run_t *run, gpu_kind_t kind);
void bench_free_reuse(job_t *job, const run_t *run, gpu_kind_t kind);

const char *matrix_objection(size_t size, int ranks);
const char *cube_halo_objection(size_t size, int ranks);
const char *transpose_objection(size_t size, int ranks);

/* Ends the job with status 1 unless every rank's data was right. */
void job_require_right(const job_t *job, bool right, const char *name, gpu_kind_t kind,
                       size_t size);

#endif
