/*
 * What a transport's speed must not cost the program: the time of a synchronisation and of a free
 * right after a ping-pong, and that of a ping-pong while the program's kernels fill the card.
 */
#include "report.h"

enum {
    WARM_UP_STEPS = 3,
    STEPS = 31,
    /* Before each step, so that whatever a transport keeps going for a run of messages is there. */
    LEADING_PINGPONGS = 64,
    TAG_DATA = 1
};

typedef struct {
    job_t *job;
    gpu_buffer_t send;
    gpu_buffer_t receive;
    gpu_spin_t *kernel;
    double kernel_seconds;
} program_t;

static void pingpong(const program_t *program)
{
    const job_t *job = program->job;

    for (int sender = 0; sender < 2; sender++) {
        if (job->rank == sender) {
            MPI_Send(program->send.data, (int) program->send.size, MPI_BYTE, 1 - sender, TAG_DATA,
                     job->comm);
        } else if (job->rank == 1 - sender) {
            MPI_Recv(program->receive.data, (int) program->receive.size, MPI_BYTE, sender, TAG_DATA,
                     job->comm, MPI_STATUS_IGNORE);
        }
    }
}

static double synchronize_after(const program_t *program)
{
    pingpong(program);
    const double start = MPI_Wtime();
    gpu_synchronize();
    return MPI_Wtime() - start;
}

static double free_after(const program_t *program)
{
    gpu_buffer_t other = gpu_alloc(GPU_DEVICE, 2 * MIB);

    pingpong(program);
    const double start = MPI_Wtime();
    gpu_free(other);
    return MPI_Wtime() - start;
}

static double on_full_card(const program_t *program)
{
    gpu_spin_fill_card(program->kernel, program->kernel_seconds);
    MPI_Barrier(program->job->comm);
    const double start = MPI_Wtime();
    pingpong(program);
    const double seconds = MPI_Wtime() - start;
    gpu_spin_stop(program->kernel);
    return seconds / 2;
}

static void measure(const program_t *program, const char *name, double (*step)(const program_t *))
{
    job_t *job = program->job;
    result_t result = {
        .name = name, .kind = program->send.kind, .size = program->send.size, .messages = 1};
    double seconds[STEPS];

    for (int i = -WARM_UP_STEPS; i < STEPS; i++) {
        if (i == -WARM_UP_STEPS || i == 0) {
            gpu_fill(program->send, 2 * ++job->generation + (uint64_t) job->rank);
        }
        MPI_Barrier(job->comm);
        for (int j = 0; j < LEADING_PINGPONGS; j++) {
            pingpong(program);
        }
        seconds[i < 0 ? 0 : i] = step(program);
    }
    result.timing = timing_of(seconds, STEPS);
    job_require_right(job,
                      job->rank >= 2 || gpu_verify(program->receive,
                                                   2 * job->generation + 1 - (uint64_t) job->rank),
                      name, result.kind, result.size);
    report_result(job, &result);
}

void bench_beside_program(job_t *job, const run_t *run, gpu_kind_t kind)
{
    program_t program = {
        .job = job, .kernel = gpu_spin_create(), .kernel_seconds = run->kernel_seconds};

    for (int i = 0; i < run->size_count; i++) {
        program.send = gpu_alloc(kind, run->sizes[i]);
        program.receive = gpu_alloc(kind, run->sizes[i]);
        measure(&program, "sync-after", synchronize_after);
        measure(&program, "free-after", free_after);
        measure(&program, "full-card", on_full_card);
        gpu_free(program.send);
        gpu_free(program.receive);
    }
    gpu_spin_destroy(program.kernel);
}
