/* The benchmark's command line. It is parsed once, before MPI_Init, and never changes after. */
#ifndef GPUIPC_BENCH_OPTIONS_H
#define GPUIPC_BENCH_OPTIONS_H

#include "gpu.h"

enum {
    MAX_RUNS = 64,
    MAX_SIZES = 64
};

typedef struct benchmark benchmark_t;

/* One argument of the form NAME[:MEMORY[:SIZES]], with its defaults filled in. */
typedef struct {
    const char *text;
    const benchmark_t *benchmark;
    gpu_kind_t kinds[GPU_KIND_COUNT];
    int kind_count;
    size_t sizes[MAX_SIZES];
    int size_count;
    double kernel_seconds;
} run_t;

typedef struct {
    run_t runs[MAX_RUNS];
    int run_count;
    double seconds;
    bool gpu_first;
    bool raw;
    bool count_ipc;
    bool json;
} options_t;

/* Ends the process after --help or --dry-run, and with status 2 and a message after a bad argument.
 */
void options_parse(int argc, char **argv, options_t *options);

#endif
