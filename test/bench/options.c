#include "bench.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_SECONDS 0.1
#define HALO_KERNEL_US 200.0
#define PROGRESS_KERNEL_US 20000.0
#define BETWEEN_KERNEL_US 20.0
#define GRADIENT_KERNEL_US 2000.0
#define REDUCED_SIZES "8,64K,1M,16M,64M"
#define BLOCK_SIZES "128,64K,1M,64M"
#define FACE_SIZES "128K,512K"
#define PENCIL_SIZES "64M"
#define MAX_SECONDS 3600.0

static const benchmark_t benchmarks[] = {
    {"pingpong", "one-way time of a message between ranks 0 and 1", "8,4K,64K,1M,16M,128M",
     bench_pingpong, .min_ranks = 2},
    {"first-messages", "pingpong's mean over 100 messages with no warm-up; run it first", "4K",
     bench_first_messages, .min_ranks = 2, .default_memory = "host"},
    {"crowd", "pingpong, while all other ranks sleep after a few messages to those two", "8",
     bench_crowd, .min_ranks = 2},
    {"window", "time a message with 64 in flight, one way and both ways", "8,512,4K,64K,1M",
     bench_window, .min_ranks = 2},
    {"flood", "time a message with 14,000 in flight", "512", bench_flood, .min_ranks = 2},
    {"self", "a message from rank 0 to itself", "256M", bench_self, .min_ranks = 1},
    {"alltoall", "MPI_Alltoall; the size is what each pair exchanges", "8,64K,1M,16M",
     bench_alltoall, .min_ranks = 1},
    {"allreduce", "MPI_Allreduce, a sum of doubles", "8,64M", bench_allreduce,
     .size_unit = sizeof(double)},
    {"coll-allreduce", "MPI_Allreduce, a sum of floats", REDUCED_SIZES, bench_coll_allreduce,
     .size_unit = sizeof(float)},
    {"coll-iallreduce", "the same with MPI_Iallreduce and MPI_Wait", REDUCED_SIZES,
     bench_coll_iallreduce, .size_unit = sizeof(float)},
    {"coll-allreduce-init", "the same with MPI_Start and MPI_Wait of a persistent request",
     REDUCED_SIZES, bench_coll_allreduce_init, .size_unit = sizeof(float)},
    {"coll-reduce-scatter", "MPI_Reduce_scatter_block, a sum of floats", "64M",
     bench_coll_reduce_scatter, .size_unit = sizeof(float), .min_block = sizeof(float)},
    {"coll-allgather", "MPI_Allgather", BLOCK_SIZES, bench_coll_allgather, .min_block = 1},
    {"coll-alltoall", "MPI_Alltoall", BLOCK_SIZES, bench_coll_alltoall, .min_block = 1},
    {"coll-bcast", "MPI_Bcast from rank 0", "8,64K,1M,64M", bench_coll_bcast, .min_ranks = 2},
    {"kernel-allreduce", "a kernel on every rank, and then coll-allreduce", REDUCED_SIZES,
     bench_kernel_allreduce, .size_unit = sizeof(float), .needs_gpu = true,
     .default_kernel_us = BETWEEN_KERNEL_US},
    {"gradient-step", "the same with a longer kernel and four buckets of the size", "16M",
     bench_gradient_step, .size_unit = sizeof(float), .needs_gpu = true,
     .default_kernel_us = GRADIENT_KERNEL_US},
    {"first-reduction", "the longest of a job's first 16 all-reduces, with no compile cache", "1M",
     bench_first_reduction, .size_unit = sizeof(float), .needs_gpu_memory = true},
    {"comm-dup", "MPI_Comm_dup and MPI_Comm_free; only GPU memory starts the driver", NULL,
     bench_comm_dup, .default_memory = "host"},
    {"halo", "six packed faces of a 3-D grid while a kernel runs, then each alone; for 4 ranks",
     "512K", bench_halo, .needs_gpu = true, .default_kernel_us = HALO_KERNEL_US},
    {"halo-step", "a kernel, then halo's faces, then two all-reduces of 8 B; for 4 ranks", "32K",
     bench_halo_step, .needs_gpu = true, .default_kernel_us = HALO_KERNEL_US},
    {"beside-program", "a synchronisation and a free after a pingpong; a pingpong on a full card",
     "8,64K", bench_beside_program, .min_ranks = 2, .needs_gpu_memory = true,
     .default_kernel_us = GRADIENT_KERNEL_US},
    {"matrix", "the driver's reads and writes between every two ranks, alone and all at once",
     "8,64M", bench_matrix, .min_ranks = 2, .size_objection = matrix_objection},
    {"progress", "each MPI_Test of a sender and a receiver, while kernels fill the card",
     "8K,1M,128M", bench_progress, .min_ranks = 2, .needs_gpu_memory = true,
     .default_memory = "pool", .default_kernel_us = PROGRESS_KERNEL_US},
    {"face", "pingpong of doubles that lie 1 KiB apart, as a vector type", "128K", bench_face,
     .min_ranks = 2, .size_unit = sizeof(double)},
    {"rows", "pingpong of rows of 256 B that lie 512 B apart, as a vector type", "2K,1M,8M",
     bench_rows, .min_ranks = 2, .size_unit = ROW_BYTES},
    {"cube-halo", "the six faces of a cube of doubles, as subarrays; for 4 ranks", FACE_SIZES,
     bench_cube_halo, .size_unit = sizeof(double), .size_objection = cube_halo_objection},
    {"cube-halo-packed", "the same, packed by hand", FACE_SIZES, bench_cube_halo_packed,
     .size_unit = sizeof(double), .size_objection = cube_halo_objection, .needs_gpu_memory = true},
    {"transpose", "pencils of complex doubles, by MPI_Alltoallw with subarrays; for 4 ranks",
     PENCIL_SIZES, bench_transpose, .size_unit = COMPLEX_BYTES,
     .size_objection = transpose_objection},
    {"transpose-packed", "the same, packed by hand, by MPI_Alltoall", PENCIL_SIZES,
     bench_transpose_packed, .size_unit = COMPLEX_BYTES, .size_objection = transpose_objection,
     .needs_gpu_memory = true},
    {"put", "MPI_Put from rank 0 to rank 1, and a fence", "8,64K,16M", bench_put, .min_ranks = 2},
    {"get", "the same with MPI_Get", "8,64K,16M", bench_get, .min_ranks = 2},
    {"accumulate", "the same with MPI_Accumulate, a sum of 64-bit integers", "8,64K",
     bench_accumulate, .min_ranks = 2, .size_unit = sizeof(int64_t)},
    {"free-loop", "allocate, broadcast, free: time a turn, and card memory held after 30", "80M",
     bench_free_loop, .min_ranks = 2},
    {"free-reuse", "use 60% of the card in MPI and free it: can it be allocated again?", "80M",
     bench_free_reuse, .min_ranks = 2, .needs_gpu_memory = true},
    {"startup", "MPI_Init plus MPI_Finalize on rank 0; it runs alone, and uses no memory", NULL,
     NULL, .min_ranks = 1},
};

#define BENCHMARK_COUNT (sizeof benchmarks / sizeof *benchmarks)

static void print_help(void)
{
    printf("Usage: mpirun -n RANKS gpuipc-bench [OPTION]... [BENCHMARK[:MEMORY[:SIZES]]]...\n"
           "Times MPI on GPU memory, over any transport, and checks the data.\n"
           "With no BENCHMARK, runs pingpong. MEMORY and SIZES override the options for one.\n\n"
           "Benchmarks:\n");
    for (size_t i = 0; i < BENCHMARK_COUNT; i++) {
        printf("  %-19s %s\n", benchmarks[i].name, benchmarks[i].help);
        if (benchmarks[i].default_sizes != NULL) {
            printf("%22s(sizes %s)\n", "", benchmarks[i].default_sizes);
        }
    }
    printf(
        "\nFrom coll-allreduce to comm-dup, a time is that of the slowest rank after a barrier.\n"
        "A size there is a rank's whole buffer, and a block is the size divided by the ranks,\n"
        "rounded down.\n"
        "From cube-halo to transpose-packed, a time is also that of the slowest rank. The halo's\n"
        "size is a face, 8 N^2 for an edge of N. That of the transpose is a rank's share of the\n"
        "cube, 16 N^3 / RANKS, where RANKS divides N.\n");
    printf("\nOptions:\n"
           "  --memory KINDS  any of device (the default), pool (that of progress), managed\n"
           "                  (resident on the device), vmm and vmm-shareable (in 20 MiB\n"
           "                  pieces), host and pinned, with commas between\n"
           "  --sizes SIZES   bytes, with K, M or G for powers of 1024, with commas between\n"
           "  --seconds S     how long to measure each result (default %g)\n"
           "  --kernel-us N   how long the kernel runs (default %g in halo and halo-step,\n"
           "                  %g in progress, %g in kernel-allreduce, %g in gradient-step\n"
           "                  and beside-program)\n"
           "  --gpu-first     start CUDA before MPI_Init, not after\n"
           "  --raw           pingpong on device memory with the driver's copies, not MPI's\n"
           "  --count-ipc     show how many IPC handles the transport opens; this patches the\n"
           "                  driver's cuIpcOpenMemHandle in memory\n"
           "  --json          print one JSON object a line\n"
           "  --dry-run       only check the arguments\n"
           "  --help\n\n"
           "Example: mpirun -n 2 gpuipc-bench window pingpong:pool,vmm:128M\n"
           "Exit status: 0; 1 after wrong data or a failure; 2 after a bad argument.\n",
           DEFAULT_SECONDS, HALO_KERNEL_US, PROGRESS_KERNEL_US, BETWEEN_KERNEL_US,
           GRADIENT_KERNEL_US);
}

__attribute__((noreturn, format(printf, 1, 2))) static void reject(const char *format, ...)
{
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "gpuipc-bench: %s (see --help)\n", text);
    exit(2);
}

static double parse_number(const char *option, const char *text, double limit)
{
    char *end;
    double value = strtod(text, &end);

    if (end == text || *end != '\0' || !(value >= 0 && value <= limit)) {
        reject("%s takes a number from 0 to %.0f, not '%s'", option, limit, text);
    }
    return value;
}

static size_t parse_size(const char *text)
{
    static const char suffixes[] = "KMG";
    char *end;
    unsigned long long value = strtoull(text, &end, 10);
    const char *suffix = *end != '\0' ? strchr(suffixes, toupper((unsigned char) *end)) : NULL;
    int shift = suffix != NULL ? 10 * (int) (suffix - suffixes + 1) : 0;

    if (!isdigit((unsigned char) *text) || end[suffix != NULL] != '\0') {
        reject("'%s' is not a size such as 512, 4K or 16M", text);
    }
    if (value == 0 || value > (unsigned long long) INT_MAX >> shift) {
        reject("the size '%s' is not between 1 byte and MPI's limit of 2G - 1", text);
    }
    return (size_t) value << shift;
}

static char *duplicate(const char *text)
{
    char *copy = strdup(text);

    if (copy == NULL) {
        reject("there is no memory for the arguments");
    }
    return copy;
}

static void parse_sizes(const char *list, run_t *run)
{
    const size_t unit = run->benchmark->size_unit;
    char *copy = duplicate(list);

    for (char *rest = copy; rest != NULL;) {
        size_t size = parse_size(strsep(&rest, ","));

        if (run->size_count == MAX_SIZES) {
            reject("there are more than %d sizes", MAX_SIZES);
        }
        if (unit != 0 && size % unit != 0) {
            reject("%s needs sizes that are multiples of %zu, not %zu", run->benchmark->name, unit,
                   size);
        }
        run->sizes[run->size_count++] = size;
    }
    free(copy);
}

static void parse_kinds(const char *list, run_t *run)
{
    char *copy = duplicate(list);

    for (char *rest = copy; rest != NULL;) {
        const char *name = strsep(&rest, ",");
        gpu_kind_t kind;

        if (!gpu_kind_parse(name, &kind)) {
            reject("'%s' is not a kind of memory", name);
        }
        if (run->kind_count == GPU_KIND_COUNT) {
            reject("'%s' names a kind of memory more than once", list);
        }
        if (run->benchmark->needs_gpu_memory && gpu_kind_is_host(kind)) {
            reject("%s needs GPU memory, not %s", run->benchmark->name, name);
        }
        run->kinds[run->kind_count++] = kind;
    }
    free(copy);
}

/* What the options say for every benchmark: NULL or a negative number where they say nothing. */
typedef struct {
    const char *memory;
    const char *sizes;
    double kernel_us;
} given_t;

static const char *first_of(const char *preferred, const char *otherwise)
{
    return preferred != NULL ? preferred : otherwise;
}

static void add_run(options_t *options, const char *text, const given_t *given)
{
    if (options->run_count == MAX_RUNS) {
        reject("there are more than %d benchmarks", MAX_RUNS);
    }
    run_t *run = &options->runs[options->run_count++];
    char *copy = duplicate(text);
    char *rest = copy;
    const char *name = strsep(&rest, ":");
    const char *own_memory = strsep(&rest, ":");

    run->text = text;
    for (size_t i = 0; i < BENCHMARK_COUNT; i++) {
        if (strcmp(name, benchmarks[i].name) == 0) {
            run->benchmark = &benchmarks[i];
        }
    }
    if (run->benchmark == NULL) {
        reject("'%s' is not a benchmark", name);
    }
    if (run->benchmark->run != NULL) {
        const benchmark_t *benchmark = run->benchmark;
        const char *memory = first_of(given->memory, first_of(benchmark->default_memory, "device"));

        parse_kinds(own_memory != NULL && *own_memory != '\0' ? own_memory : memory, run);
        if (benchmark->default_sizes != NULL) {
            parse_sizes(first_of(rest, first_of(given->sizes, benchmark->default_sizes)), run);
        } else if (rest != NULL) {
            reject("%s takes no sizes", name);
        }
        run->kernel_seconds =
            (given->kernel_us >= 0 ? given->kernel_us : benchmark->default_kernel_us) / 1e6;
    } else if (own_memory != NULL) {
        reject("%s takes no memory or sizes", name);
    }
    free(copy);
}

static void check_combination(const options_t *options)
{
    for (const run_t *run = options->runs; run < options->runs + options->run_count; run++) {
        if (run->benchmark->run == NULL && options->run_count > 1) {
            reject("%s needs a job of its own", run->text);
        }
        if (run->benchmark->run == bench_first_reduction &&
            (run != options->runs || run->kind_count != 1 || run->size_count != 1)) {
            reject("first-reduction must come first, with one kind of memory and one size");
        }
        bool on_device = run->kind_count == 1 && run->kinds[0] == GPU_DEVICE;
        if (run->benchmark->run == bench_matrix) {
            if (!on_device) {
                reject("matrix is for device memory only");
            }
        } else if (options->raw && (run->benchmark->run != bench_pingpong || !on_device)) {
            reject("--raw is for pingpong on device memory only");
        }
    }
}

void options_parse(int argc, char **argv, options_t *options)
{
    static const struct option known[] = {
        {"memory", required_argument, NULL, 'm'},
        {"sizes", required_argument, NULL, 's'},
        {"seconds", required_argument, NULL, 't'},
        {"kernel-us", required_argument, NULL, 'k'},
        {"gpu-first", no_argument, NULL, 'g'},
        {"count-ipc", no_argument, NULL, 'c'},
        {"json", no_argument, NULL, 'j'},
        {"dry-run", no_argument, NULL, 'd'},
        {"raw", no_argument, NULL, 'r'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    given_t given = {.kernel_us = -1};
    bool dry_run = false;

    *options = (options_t){.seconds = DEFAULT_SECONDS};
    for (int option; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
        switch (option) {
        case 'm':
            given.memory = optarg;
            break;
        case 's':
            given.sizes = optarg;
            break;
        case 't':
            options->seconds = parse_number("--seconds", optarg, MAX_SECONDS);
            break;
        case 'k':
            given.kernel_us = parse_number("--kernel-us", optarg, 1e6);
            break;
        case 'g':
            options->gpu_first = true;
            break;
        case 'r':
            options->raw = true;
            break;
        case 'c':
            options->count_ipc = true;
            break;
        case 'j':
            options->json = true;
            break;
        case 'd':
            dry_run = true;
            break;
        case 'h':
            print_help();
            exit(0);
        case ':':
            reject("%s needs a value", argv[optind - 1]);
        default:
            /* Within a group of short options, optind has not moved on yet. */
            if (optopt != 0 && strncmp(argv[optind - 1], "--", 2) != 0) {
                reject("'-%c' is not an option", optopt);
            }
            reject("'%s' is not an option", argv[optind - 1]);
        }
    }
    for (int i = optind; i < argc; i++) {
        add_run(options, argv[i], &given);
    }
    if (options->run_count == 0) {
        add_run(options, "pingpong", &given);
    }
    check_combination(options);
    if (dry_run) {
        exit(0);
    }
}
