/*
 * The driver's copies between the GPUs of every two ranks, with no MPI in them: read by the rank
 * that gets the data or written by the one that has it, each pair alone or all pairs at once.
 *
 * A rank has one allocation. Its first block is the source, and block 1 + r takes rank r's data.
 */
#include "peer_buffer.h"
#include "report.h"

#include <stdio.h>

enum {
    WARM_UP_STEPS = 2,
    STEPS = 25,
    ANY = -1
};

typedef struct {
    job_t *job;
    gpu_buffer_t own;
    /* NULL for this rank, and for one whose memory the driver does not map here. */
    peer_buffer_t *peers[MATRIX_MAX_RANKS];
    size_t size;
    bool writes;
} matrix_t;

static gpu_buffer_t block(const matrix_t *matrix, int index)
{
    return gpu_slice(matrix->own, (size_t) index * matrix->size, matrix->size);
}

static void start_copy(const matrix_t *matrix, int peer)
{
    if (matrix->writes) {
        peer_buffer_start_write(matrix->peers[peer],
                                (size_t) (1 + matrix->job->rank) * matrix->size, block(matrix, 0));
    } else {
        peer_buffer_start_read(matrix->peers[peer], block(matrix, 1 + peer));
    }
}

/* Starts a copy with each of the `chosen` peers, and notes when each has ended. */
static void step(const matrix_t *matrix, uint64_t chosen, double *seconds)
{
    const job_t *job = matrix->job;

    MPI_Barrier(job->comm);
    const double start = MPI_Wtime();
    for (int i = 1; i < job->ranks; i++) {
        if ((chosen >> (job->rank + i) % job->ranks & 1) != 0) {
            start_copy(matrix, (job->rank + i) % job->ranks);
        }
    }
    for (int peer = 0; chosen != 0; peer = (peer + 1) % job->ranks) {
        if ((chosen >> peer & 1) != 0 && peer_buffer_is_idle(matrix->peers[peer])) {
            seconds[peer] = MPI_Wtime() - start;
            chosen &= ~((uint64_t) 1 << peer);
        }
    }
}

/* Sets the timing of the copies that rank `copier` makes with rank `other`. Either may be ANY. */
static void time_copies(const matrix_t *matrix, int copier, int other, timing_t *timings)
{
    static double seconds[STEPS][MATRIX_MAX_RANKS];
    const job_t *job = matrix->job;
    uint64_t chosen = 0;

    for (int peer = 0; peer < job->ranks && (copier == ANY || copier == job->rank); peer++) {
        chosen |= (uint64_t) (matrix->peers[peer] != NULL && (other == ANY || other == peer))
                  << peer;
    }
    for (int i = -WARM_UP_STEPS; i < STEPS; i++) {
        step(matrix, chosen, seconds[i < 0 ? 0 : i]);
    }
    for (int peer = 0; peer < job->ranks; peer++) {
        if ((chosen >> peer & 1) != 0) {
            double times[STEPS];

            for (int i = 0; i < STEPS; i++) {
                times[i] = seconds[i][peer];
            }
            timings[peer] = timing_of(times, STEPS);
        }
    }
}

static uint64_t seed_of(const job_t *job, int rank)
{
    return job->generation * (uint64_t) job->ranks + (uint64_t) rank;
}

static void measure(const matrix_t *matrix, bool at_once)
{
    static const char *const names[2][2] = {{"matrix-read", "matrix-read-all"},
                                            {"matrix-write", "matrix-write-all"}};
    static timing_t by_copier[MATRIX_MAX_RANKS][MATRIX_MAX_RANKS];
    static timing_t by_source[MATRIX_MAX_RANKS][MATRIX_MAX_RANKS];
    job_t *job = matrix->job;
    timing_t own[MATRIX_MAX_RANKS] = {{0}};

    job->generation++;
    gpu_fill(block(matrix, 0), seed_of(job, job->rank));
    for (int pair = 0; pair < (at_once ? 1 : job->ranks * job->ranks); pair++) {
        time_copies(matrix, at_once ? ANY : pair / job->ranks, at_once ? ANY : pair % job->ranks,
                    own);
    }
    MPI_Allgather(own, sizeof own, MPI_CHAR, by_copier, sizeof own, MPI_CHAR, job->comm);
    bool right = true;
    for (int from = 0; from < job->ranks; from++) {
        for (int to = 0; to < job->ranks; to++) {
            by_source[from][to] = matrix->writes ? by_copier[from][to] : by_copier[to][from];
        }
        if (by_source[from][job->rank].samples > 0) {
            right &= gpu_verify(block(matrix, 1 + from), seed_of(job, from));
        }
    }
    job_require_right(job, right, names[matrix->writes][at_once], GPU_DEVICE, matrix->size);
    report_matrix(job, names[matrix->writes][at_once], matrix->size, by_source);
}

static void open_peers(matrix_t *matrix)
{
    const job_t *job = matrix->job;
    const peer_handle_t own = peer_buffer_export(matrix->own);
    peer_handle_t handles[MATRIX_MAX_RANKS];

    MPI_Allgather(&own, sizeof own, MPI_CHAR, handles, sizeof own, MPI_CHAR, job->comm);
    for (int peer = 0; peer < job->ranks; peer++) {
        matrix->peers[peer] = peer != job->rank ? peer_buffer_try_open(&handles[peer]) : NULL;
    }
}

const char *matrix_objection(size_t size, int ranks)
{
    (void) size;
    return ranks > MATRIX_MAX_RANKS ? "it takes 64 ranks at most" : NULL;
}

void bench_matrix(job_t *job, const run_t *run, gpu_kind_t kind)
{
    for (int i = 0; i < run->size_count; i++) {
        matrix_t matrix = {.job = job,
                           .own = gpu_alloc(kind, (size_t) (1 + job->ranks) * run->sizes[i]),
                           .size = run->sizes[i]};

        open_peers(&matrix);
        for (int form = 0; form < 4; form++) {
            matrix.writes = form % 2 == 1;
            measure(&matrix, form >= 2);
        }
        for (int peer = 0; peer < job->ranks; peer++) {
            if (matrix.peers[peer] != NULL) {
                peer_buffer_close(matrix.peers[peer]);
            }
        }
        /* No rank frees its buffer while another has it mapped. */
        MPI_Barrier(job->comm);
        gpu_free(matrix.own);
    }
}
