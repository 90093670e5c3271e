/*
 * Which paths messages should take, held against gpuipc's counters.
 *
 * A paths_t is a plain value that counts the messages of the whole job since counters_mark.
 */
#ifndef GPUIPC_TEST_PATHS_H
#define GPUIPC_TEST_PATHS_H

#include "check.h"
#include "counters.h"

typedef struct {
    /* A lower bound, because MPI's own collectives add to it. The others are exact. */
    uint64_t host;
    uint64_t eager;
    uint64_t direct;
    uint64_t staged;
    uint64_t host_staged;
    /* How many of the direct and staged ones may be host-staged; see expect_overlapping. */
    uint64_t may_bounce;
} paths_t;

/* Without CUDA, ob1 has one eager limit for all memory, and Open MPI has no coll/cuda. */
bool open_mpi_has_cuda(void);

/* The largest payload that is sure to fit the default eager limits, with ob1's header. */
#define HEADER_MAX 128
#define EAGER_MAX (4 * KIB - HEADER_MAX)
#define HOST_EAGER_MAX (8 * KIB - HEADER_MAX)

/* Which of the two holds for such memory. */
size_t eager_max_of(gpu_kind_t source);

/* Memory whose large messages are staged: the pool, unless that hands out ordinary allocations. */
gpu_kind_t staged_kind(void);

/*
 * Each adds `count` contiguous messages on the path that the table in paths.c gives them. Sizes
 * just below an eager limit, whose path depends on ob1's header, are refused.
 *
 * These are between ranks on one card, and each has arrived before the next of its pair starts.
 */
void expect_messages(paths_t *paths, int count, gpu_kind_t source, gpu_kind_t destination,
                     size_t size);
/*
 * These are under way together, so timing decides which of them is alone. Only those that would be
 * host-staged if they were alone have two right paths.
 */
void expect_overlapping(paths_t *paths, int count, gpu_kind_t source, gpu_kind_t destination,
                        size_t size);
void expect_messages_to_self(paths_t *paths, int count, gpu_kind_t source, gpu_kind_t destination,
                             size_t size);
/* These go to device memory on another card, which has peer access. */
void expect_messages_across(paths_t *paths, int count, gpu_kind_t source, size_t size);

/* Collective. */
void check_paths(const char *file, int line, paths_t wanted);

#define CHECK_EXPECTED(paths) check_paths(__FILE__, __LINE__, paths)
/* For example CHECK_PATHS(.eager = 2, .direct = 4). Device paths left out must be unused. */
#define CHECK_PATHS(...) CHECK_EXPECTED(((paths_t){__VA_ARGS__}))

#define HAS_DEVICE_WINDOWS (OMPI_MAJOR_VERSION >= 5)
#define SKIP_WITHOUT_DEVICE_WINDOWS() test_skip_if(!HAS_DEVICE_WINDOWS, "4.1 has no device windows")

/* A kind of memory, and the counter that a case expects for puts and gets in a window of it. */
typedef struct {
    gpu_kind_t kind;
    const char *path;
} window_kind_t;

/* That many puts and gets of this rank since the mark, all on the one path. */
void check_window_path(const char *counter, uint64_t count);

/* False where gpuipc's kernels do not load. */
bool gpu_runs_our_kernels(void);

/*
 * Collective: passes new buffers around on each path, and checks the data, the counts of messages
 * and bytes, and that the current context stays current. Moves the mark.
 */
void use_every_path(void);

#endif
