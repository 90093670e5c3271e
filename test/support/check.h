/*
 * The frame of an MPI test: start, checks, skip and finish.
 *
 * A failed check names the rank and the line and ends the process with status 1, upon which
 * mpirun ends the job. Checks may run on any thread; the rest belongs to the main thread.
 */
#ifndef GPUIPC_TEST_CHECK_H
#define GPUIPC_TEST_CHECK_H

#include "gpu.h"

#include <mpi.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* In MPI_COMM_WORLD. Set by the start functions, and constant afterwards. */
extern int world_rank;
extern int world_size;

/* Chooses the first GPU, then starts MPI. */
void test_start(void);
/* The same under MPI_THREAD_MULTIPLE. */
void test_start_threaded(void);
/* Starts MPI and leaves the GPU alone. */
void test_start_without_gpu(void);
/* Finalizes MPI, and returns the status for main to return. */
int test_finish(void);
/* From now on an MPI error ends the job with a line that says "got an MPI error". */
void test_report_mpi_errors(void);
/* Collective: every rank exits with status 77 if the condition holds on any. */
void test_skip_if(bool condition, const char *reason);
/* A line for the log, with the rank before it. */
void test_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Says what the calling thread is about to try. A failed check repeats it. */
void test_step(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A gpuipc parameter as the runner set it in the environment; sizes may end in K, M or G. */
uint64_t test_parameter(const char *name, uint64_t otherwise);
/* The same for a parameter of the collectives. */
uint64_t test_coll_parameter(const char *name, uint64_t otherwise);
bool test_pml_is_ob1(void);
double seconds_now(void);
void sleep_seconds(double seconds);

_Noreturn void test_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void check_range(const char *file, int line, const char *what, uint64_t value, uint64_t least,
                 uint64_t most);
void check_true(const char *file, int line, const char *what, bool holds);

#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) check_true(__FILE__, __LINE__, #condition, (condition))
#define CHECK_DATA(buffer, seed) CHECK(gpu_verify(buffer, seed))
#define CHECK_BETWEEN(value, least, most)                                                          \
    check_range(__FILE__, __LINE__, #value, value, least, most)
#define CHECK_AT_LEAST(value, least) CHECK_BETWEEN(value, least, UINT64_MAX)
#define CHECK_AT_MOST(value, most) CHECK_BETWEEN(value, 0, most)
/* The wanted value is evaluated twice. */
#define CHECK_EQUAL(value, wanted) CHECK_BETWEEN(value, wanted, wanted)

#endif
