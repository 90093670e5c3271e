#include "check.h"

#include "counters.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SKIP_STATUS 77
#define MPI_ERROR_STATUS 3
#define MAX_TEXT 512

#define FORMAT_INTO(text, format)                                                                  \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(text, sizeof(text), format, arguments);                                          \
        va_end(arguments);                                                                         \
    } while (0)

int world_rank;
int world_size;

static _Thread_local char current_step[MAX_TEXT];

static void start_mpi(int level)
{
    int provided = MPI_THREAD_SINGLE;
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init_thread(NULL, NULL, level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    CHECK(provided >= level);
    /* MPI_T counts from the moment that a handle is made. */
    counters_mark();
}

void test_start(void)
{
    gpu_choose(0);
    start_mpi(MPI_THREAD_SINGLE);
}

void test_start_threaded(void)
{
    gpu_choose(0);
    start_mpi(MPI_THREAD_MULTIPLE);
}

void test_start_without_gpu(void)
{
    start_mpi(MPI_THREAD_SINGLE);
}

int test_finish(void)
{
    counters_close();
    return MPI_Finalize() == MPI_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void give_up(MPI_Comm *communicator, int *error, ...)
{
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(*error, text, &length);
    test_note("got an MPI error: %s", text);
    MPI_Abort(*communicator, MPI_ERROR_STATUS);
}

void test_report_mpi_errors(void)
{
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_create_errhandler(give_up, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
}

void test_skip_if(bool condition, const char *reason)
{
    MPI_Allreduce(MPI_IN_PLACE, &condition, 1, MPI_C_BOOL, MPI_LOR, MPI_COMM_WORLD);
    if (!condition) {
        return;
    }
    if (world_rank == 0) {
        printf("SKIP: %s\n", reason);
    }
    test_finish();
    exit(SKIP_STATUS);
}

void test_note(const char *format, ...)
{
    char text[MAX_TEXT];
    FORMAT_INTO(text, format);
    printf("rank %d: %s\n", world_rank, text);
}

void test_step(const char *format, ...)
{
    FORMAT_INTO(current_step, format);
}

void test_fail(const char *file, int line, const char *format, ...)
{
    char text[MAX_TEXT];
    FORMAT_INTO(text, format);
    fflush(stdout);
    fprintf(stderr, "FAILED on rank %d at %s:%d: %s%s%s\n", world_rank, basename(file), line, text,
            current_step[0] != '\0' ? "; step: " : "", current_step);
    counters_print(stderr, world_rank);
    _exit(EXIT_FAILURE);
}

void check_true(const char *file, int line, const char *what, bool holds)
{
    if (!holds) {
        test_fail(file, line, "%s", what);
    }
}

void check_range(const char *file, int line, const char *what, uint64_t value, uint64_t least,
                 uint64_t most)
{
    if (value < least || value > most) {
        const char *relation = value < least ? "at least " : "at most ";
        test_fail(file, line, "%s is %" PRIu64 " and should be %s%" PRIu64, what, value,
                  least == most ? "" : relation, value < least ? least : most);
    }
}

static uint64_t parameter_of(const char *framework, const char *name, uint64_t otherwise)
{
    char variable[MAX_TEXT];
    snprintf(variable, sizeof variable, "OMPI_MCA_%s_gpuipc_%s", framework, name);
    const char *text = getenv(variable);
    if (text == NULL) {
        return otherwise;
    }
    char *unit = NULL;
    uint64_t value = strtoull(text, &unit, 10);
    switch (*unit) {
    case 'K':
        return value * KIB;
    case 'M':
        return value * MIB;
    case 'G':
        return value * GIB;
    default:
        return value;
    }
}

uint64_t test_parameter(const char *name, uint64_t otherwise)
{
    return parameter_of("btl", name, otherwise);
}

uint64_t test_coll_parameter(const char *name, uint64_t otherwise)
{
    return parameter_of("coll", name, otherwise);
}

bool test_pml_is_ob1(void)
{
    const char *name = getenv("OMPI_MCA_pml");
    return name != NULL && strcmp(name, "ob1") == 0;
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double) now.tv_sec + (double) now.tv_nsec * 1e-9;
}

void sleep_seconds(double seconds)
{
    struct timespec left = {.tv_sec = (time_t) seconds};
    left.tv_nsec = (long) ((seconds - (double) left.tv_sec) * 1e9);
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}
