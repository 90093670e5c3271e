#include "report.h"

#include "ipc_count.h"

#include <stdio.h>
#include <string.h>

#define RECORD "{\"version\": 1, \"type\": "

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static void end_line(const char *text)
{
    puts(text);
    fflush(stdout);
}

void report_start(const job_t *job, int device)
{
    char name[256] = "no GPU";

    if (job->rank != 0) {
        return;
    }
    bool emulated = device >= 0 && gpu_is_emulated();
    if (device >= 0) {
        gpu_device_name(device, name, sizeof name);
        name[strcspn(name, "\"\\")] = '\0';
    }
    if (job->options->json) {
        char library[MPI_MAX_LIBRARY_VERSION_STRING];
        int length;

        MPI_Get_library_version(library, &length);
        library[strcspn(library, ",\"\\\t\n")] = '\0';
        printf(RECORD "\"start\", \"mpi\": \"%s\", \"ranks\": %d, \"emulated\": %s, \"gpu_first\": "
                      "%s, \"device\": ",
               library, job->ranks, truth(emulated), truth(job->options->gpu_first));
        if (device >= 0) {
            printf("\"%s\"", name);
        }
        end_line(device >= 0 ? "}" : "null}");
        return;
    }
    printf("# %d rank%s, %s. Times are medians, and the data is checked.\n", job->ranks,
           job->ranks == 1 ? "" : "s", name);
    if (job->options->raw) {
        printf("# These are the driver's own copies, with no MPI.\n");
    }
    if (emulated) {
        printf("# This is the emulator: these figures say nothing of a GPU.\n");
    }
    printf("%-19s %-8s %10s %12s %10s %8s", "benchmark", "memory", "size", "time (us)", "GB/s",
           "samples");
    end_line("");
}

static double microseconds(const result_t *result, double step_seconds)
{
    return step_seconds / result->messages * 1e6;
}

static double bandwidth(const result_t *result)
{
    return (double) result->bytes_moved / microseconds(result, result->timing.median) / 1e3;
}

static void print_json(const result_t *result)
{
    const timing_t *timing = &result->timing;

    printf(RECORD "\"result\", \"benchmark\": \"%s\", \"memory\": \"%s\", \"bytes\": %zu",
           result->name, gpu_kind_name(result->kind), result->size);
    if (timing->samples > 0) {
        printf(", \"time_us\": %.6g, \"fastest_us\": %.6g, \"slowest_us\": %.6g, \"samples\": %lld",
               microseconds(result, timing->median), microseconds(result, timing->fastest),
               microseconds(result, timing->slowest), timing->samples);
    }
    if (result->bytes_moved > 0) {
        printf(", \"gb_per_s\": %.6g", bandwidth(result));
    }
    if (result->has_held) {
        printf(", \"held_mib\": %.1f, \"held_total_mib\": %.1f", result->held_mib,
               result->held_total_mib);
    }
    if (result->has_reusable) {
        printf(", \"reusable\": %s", truth(result->reusable));
    }
    if (result->has_target) {
        printf(", \"target_us\": %g, \"over_target\": %d", CALL_TARGET_SECONDS * 1e6,
               result->over_target);
    }
}

static void print_row(const result_t *result)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    size_t size = result->size;
    size_t unit = 0;

    while (size > 0 && size % KIB == 0 && unit + 1 < sizeof units / sizeof *units) {
        size /= KIB;
        unit++;
    }
    printf("%-19s %-8s %6zu %-3s", result->name, gpu_kind_name(result->kind), size, units[unit]);
    if (result->timing.samples > 0) {
        printf(" %12.2f", microseconds(result, result->timing.median));
        if (result->bytes_moved > 0) {
            printf(" %10.3f", bandwidth(result));
        } else {
            printf(" %10s", "-");
        }
        printf(" %8lld", result->timing.samples);
    }
    if (result->has_held) {
        printf("  holds %.0f MiB more than after warm-up, %.0f MiB in all", result->held_mib,
               result->held_total_mib);
    }
    if (result->has_reusable) {
        printf("  %s be allocated again", result->reusable ? "can" : "CANNOT");
    }
    if (result->has_target) {
        printf("  longest %.0f us, %d over the target of %g us",
               microseconds(result, result->timing.slowest), result->over_target,
               CALL_TARGET_SECONDS * 1e6);
    }
}

void report_result(const job_t *job, const result_t *result)
{
    const bool json = job->options->json;
    unsigned opens = ipc_count_take();

    if (job->counting_ipc) {
        MPI_Allreduce(MPI_IN_PLACE, &opens, 1, MPI_UNSIGNED, MPI_SUM, job->comm);
    }
    if (job->rank != 0) {
        return;
    }
    if (json) {
        print_json(result);
    } else {
        print_row(result);
    }
    if (job->counting_ipc) {
        printf(json ? ", \"ipc_opens\": %u" : "  (%u IPC opens)", opens);
    }
    end_line(json ? "}" : "");
}

static void print_matrix(const job_t *job, result_t result,
                         timing_t timings[MATRIX_MAX_RANKS][MATRIX_MAX_RANKS])
{
    const bool as_time = result.size < MIB;

    print_row(&result);
    printf("  %s from the row's rank to the column's\n    ", as_time ? "us" : "GB/s");
    for (int to = 0; to < job->ranks; to++) {
        printf(" %8d", to);
    }
    for (int from = 0; from < job->ranks; from++) {
        printf("\n%4d", from);
        for (int to = 0; to < job->ranks; to++) {
            result.timing = timings[from][to];
            if (result.timing.samples == 0) {
                printf(" %8s", "-");
            } else {
                printf(" %8.2f",
                       as_time ? microseconds(&result, result.timing.median) : bandwidth(&result));
            }
        }
    }
    end_line("");
}

void report_matrix(const job_t *job, const char *name, size_t size,
                   timing_t timings[MATRIX_MAX_RANKS][MATRIX_MAX_RANKS])
{
    result_t result = {
        .name = name, .kind = GPU_DEVICE, .size = size, .messages = 1, .bytes_moved = size};

    /* The matrix opens its handles itself, so they count for no later result. */
    (void) ipc_count_take();
    if (job->rank == 0 && !job->options->json) {
        print_matrix(job, result, timings);
    }
    for (int pair = 0; pair < job->ranks * job->ranks && job->rank == 0 && job->options->json;
         pair++) {
        result.timing = timings[pair / job->ranks][pair % job->ranks];
        if (result.timing.samples > 0) {
            print_json(&result);
            printf(", \"from\": %d, \"to\": %d", pair / job->ranks, pair % job->ranks);
            end_line("}");
        }
    }
}

void report_done(const job_t *job, const run_t *run)
{
    /* The text needs no escapes, since it was parsed as names and numbers. */
    if (job->rank == 0 && job->options->json) {
        printf(RECORD "\"done\", \"run\": \"%s\"", run->text);
        end_line("}");
    }
}
