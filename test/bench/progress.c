/*
 * How long one MPI_Test lasts while messages go from rank 0 to rank 1 and a kernel of each fills
 * the card. Copies on the device then wait for the kernel, so a transport that waits for its copies
 * shows a call as long as the kernel.
 */
#include "report.h"

enum {
    MAX_IN_FLIGHT = 64,
    MAX_KEPT = 1 << 18,
    TAG_DATA = 1
};

#define MAX_BYTES_IN_FLIGHT (256 * MIB)

/* Every call counts towards the extremes. The median comes from every `stride`th call. */
typedef struct {
    double kept[MAX_KEPT];
    int kept_count;
    int stride;
    timing_t timing;
    int over_target;
} calls_t;

typedef struct {
    job_t *job;
    gpu_spin_t *kernel;
    double kernel_seconds;
    calls_t *calls;
    /* Rank 0's source or rank 1's destination, for all the messages of a step. */
    gpu_buffer_t buffer;
    int size;
    int in_flight;
} traffic_t;

typedef struct {
    const char *names[2];
    gpu_kind_t kinds[2];
} route_t;

static void forget_calls(calls_t *calls)
{
    calls->kept_count = calls->over_target = 0;
    calls->stride = 1;
    calls->timing = (timing_t){0};
}

static void note_call(calls_t *calls, double seconds)
{
    timing_t *timing = &calls->timing;

    if (timing->samples == 0 || seconds < timing->fastest) {
        timing->fastest = seconds;
    }
    if (seconds > timing->slowest) {
        timing->slowest = seconds;
    }
    calls->over_target += seconds > CALL_TARGET_SECONDS;
    if (timing->samples++ % calls->stride != 0) {
        return;
    }
    if (calls->kept_count == MAX_KEPT) {
        for (size_t i = 0; i < MAX_KEPT / 2; i++) {
            calls->kept[i] = calls->kept[2 * i];
        }
        calls->kept_count /= 2;
        calls->stride *= 2;
    }
    calls->kept[calls->kept_count++] = seconds;
}

static void test_until_done(calls_t *calls, MPI_Request *request)
{
    for (int done = 0; !done;) {
        const double start = MPI_Wtime();

        MPI_Test(request, &done, MPI_STATUS_IGNORE);
        note_call(calls, MPI_Wtime() - start);
    }
}

static void step(void *argument)
{
    static MPI_Request requests[MAX_IN_FLIGHT];
    const traffic_t *traffic = argument;
    const job_t *job = traffic->job;

    if (job->rank < 2) {
        gpu_spin_fill_card(traffic->kernel, traffic->kernel_seconds);
    }
    MPI_Barrier(job->comm);
    if (job->rank >= 2) {
        return;
    }
    for (int i = 0; i < traffic->in_flight; i++) {
        char *data = traffic->buffer.data + (size_t) i * (size_t) traffic->size;

        if (job->rank == 0) {
            MPI_Isend(data, traffic->size, MPI_BYTE, 1, TAG_DATA, job->comm, &requests[i]);
        } else {
            MPI_Irecv(data, traffic->size, MPI_BYTE, 0, TAG_DATA, job->comm, &requests[i]);
        }
    }
    for (int i = 0; i < traffic->in_flight; i++) {
        test_until_done(traffic->calls, &requests[i]);
    }
    gpu_spin_stop(traffic->kernel);
}

static void begin_phase(const traffic_t *traffic)
{
    traffic->job->generation++;
    if (traffic->job->rank == 0) {
        gpu_fill(traffic->buffer, traffic->job->generation);
    }
    forget_calls(traffic->calls);
}

static void report_calls(const traffic_t *traffic, const route_t *route, int rank)
{
    calls_t *calls = traffic->calls;
    result_t result = {.name = route->names[rank],
                       .kind = route->kinds[0],
                       .size = (size_t) traffic->size,
                       .timing = calls->timing,
                       .messages = 1,
                       .has_target = true,
                       .over_target = calls->over_target};

    if (traffic->job->rank == rank) {
        result.timing.median = timing_of(calls->kept, calls->kept_count).median;
    }
    MPI_Bcast(&result.timing, sizeof result.timing, MPI_CHAR, rank, traffic->job->comm);
    MPI_Bcast(&result.over_target, 1, MPI_INT, rank, traffic->job->comm);
    report_result(traffic->job, &result);
}

static void measure(traffic_t *traffic, const route_t *route, size_t size)
{
    job_t *job = traffic->job;
    const size_t fitting = size < MAX_BYTES_IN_FLIGHT ? MAX_BYTES_IN_FLIGHT / size : 1;

    traffic->size = (int) size;
    traffic->in_flight = fitting < MAX_IN_FLIGHT ? (int) fitting : MAX_IN_FLIGHT;
    if (job->rank < 2) {
        traffic->buffer = gpu_alloc(route->kinds[job->rank], size * (size_t) traffic->in_flight);
    }
    /* The warm-up makes the transport's rings, and loads its kernels. */
    begin_phase(traffic);
    timing_warm_up(job->comm, step, traffic, job->options->seconds);
    begin_phase(traffic);
    timing_measure(job->comm, step, traffic, job->options->seconds);
    job_require_right(job, job->rank != 1 || gpu_verify(traffic->buffer, job->generation),
                      route->names[1], route->kinds[0], size);
    report_calls(traffic, route, 0);
    report_calls(traffic, route, 1);
    if (job->rank < 2) {
        gpu_free(traffic->buffer);
    }
}

void bench_progress(job_t *job, const run_t *run, gpu_kind_t kind)
{
    static calls_t calls;
    const route_t routes[] = {{{"progress-send", "progress-recv"}, {kind, kind}},
                              {{"progress-d2h-send", "progress-d2h-recv"}, {kind, GPU_HOST}}};
    traffic_t traffic = {.job = job,
                         .kernel = gpu_spin_create(),
                         .kernel_seconds = run->kernel_seconds,
                         .calls = &calls};

    for (size_t route = 0; route < sizeof routes / sizeof *routes; route++) {
        for (int i = 0; i < run->size_count; i++) {
            measure(&traffic, &routes[route], run->sizes[i]);
        }
    }
    gpu_spin_destroy(traffic.kernel);
}
