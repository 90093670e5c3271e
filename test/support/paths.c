#include "paths.h"

#include "messages.h"

#include <inttypes.h>
#include <mpi-ext.h>
#include <stdlib.h>
#include <string.h>

bool open_mpi_has_cuda(void)
{
    return MPIX_CUDA_AWARE_SUPPORT;
}

size_t eager_max_of(gpu_kind_t source)
{
    const char *accelerator = getenv("OMPI_MCA_accelerator");
    bool has_own_accelerator = accelerator != NULL && strcmp(accelerator, "rocm") == 0;
    return (open_mpi_has_cuda() ? gpu_kind_is_host(source) : has_own_accelerator) ? HOST_EAGER_MAX
                                                                                  : EAGER_MAX;
}

typedef enum {
    HOST,
    EAGER,
    DIRECT,
    STAGED,
    VIA_HOST
} path_t;

typedef enum {
    SMALL,
    TO_HOST,
    TO_DEVICE,
    /* Alone, of up to bounce_limit bytes, and between ranks that take turns on one card. */
    LONE_TO_DEVICE,
    TO_OWN_HOST,
    TO_OWN_DEVICE,
    ROUTES
} route_t;

/* What docs/memory.md promises. A row is the source's kind, and a column is a route. */
/* clang-format off */
static const path_t promised[GPU_KIND_COUNT][ROUTES] = {
    /*                     small  to host   to device lone      own host own device */
    [GPU_HOST]          = {HOST,  HOST,     VIA_HOST, VIA_HOST, HOST,    DIRECT},
    [GPU_PINNED]        = {HOST,  HOST,     VIA_HOST, VIA_HOST, HOST,    DIRECT},
    [GPU_DEVICE]        = {EAGER, VIA_HOST, DIRECT,   VIA_HOST, DIRECT,  DIRECT},
    [GPU_POOL]          = {EAGER, VIA_HOST, STAGED,   VIA_HOST, DIRECT,  DIRECT},
    [GPU_MANAGED]       = {EAGER, VIA_HOST, STAGED,   VIA_HOST, DIRECT,  DIRECT},
    [GPU_VMM]           = {EAGER, VIA_HOST, STAGED,   VIA_HOST, DIRECT,  DIRECT},
    [GPU_VMM_SHAREABLE] = {EAGER, VIA_HOST, STAGED,   VIA_HOST, DIRECT,  DIRECT},
};
/* clang-format on */

static path_t look_up(gpu_kind_t source, route_t route, size_t size)
{
    size_t eager_max = eager_max_of(source);
    CHECK(size > 0 && (size <= eager_max || size > eager_max + HEADER_MAX));
    /* Older releases of ROCm have pools of ordinary allocations, and cannot map huge ones. */
    if (gpu_is_hip() && (source == GPU_DEVICE || source == GPU_POOL)) {
        source = gpu_can_map(source, size) ? GPU_DEVICE : GPU_POOL;
    }
    return promised[source][size <= eager_max ? SMALL : route];
}

static void add(paths_t *paths, int count, path_t path)
{
    uint64_t *const totals[] = {[HOST] = &paths->host,
                                [EAGER] = &paths->eager,
                                [DIRECT] = &paths->direct,
                                [STAGED] = &paths->staged,
                                [VIA_HOST] = &paths->host_staged};
    *totals[path] += (uint64_t) count;
}

static route_t route_alone(gpu_kind_t source, gpu_kind_t destination, size_t size)
{
    if (gpu_kind_is_host(destination)) {
        return TO_HOST;
    }
    /* A rank that names no device buffer as a source may have no driver to ask. */
    bool lone = !gpu_kind_is_host(source) && size <= test_parameter("bounce_limit", MIB) &&
                gpu_takes_turns();
    return lone ? LONE_TO_DEVICE : TO_DEVICE;
}

void expect_messages(paths_t *paths, int count, gpu_kind_t source, gpu_kind_t destination,
                     size_t size)
{
    add(paths, count, look_up(source, route_alone(source, destination, size), size));
}

void expect_overlapping(paths_t *paths, int count, gpu_kind_t source, gpu_kind_t destination,
                        size_t size)
{
    path_t path = look_up(source, gpu_kind_is_host(destination) ? TO_HOST : TO_DEVICE, size);
    add(paths, count, path);
    if (look_up(source, route_alone(source, destination, size), size) != path) {
        paths->may_bounce += (uint64_t) count;
    }
}

void expect_messages_to_self(paths_t *paths, int count, gpu_kind_t source, gpu_kind_t destination,
                             size_t size)
{
    add(paths, count,
        look_up(source, gpu_kind_is_host(destination) ? TO_OWN_HOST : TO_OWN_DEVICE, size));
}

void expect_messages_across(paths_t *paths, int count, gpu_kind_t source, size_t size)
{
    add(paths, count, look_up(source, TO_DEVICE, size));
}

gpu_kind_t staged_kind(void)
{
    return gpu_can_map(GPU_POOL, LARGE_SIZE) ? GPU_MANAGED : GPU_POOL;
}

static bool agrees(paths_t seen, paths_t wanted)
{
    if (seen.host < wanted.host || seen.eager != wanted.eager || seen.direct > wanted.direct ||
        seen.staged > wanted.staged) {
        return false;
    }
    uint64_t bounced = (wanted.direct - seen.direct) + (wanted.staged - seen.staged);
    return bounced <= wanted.may_bounce && seen.host_staged == wanted.host_staged + bounced;
}

void check_paths(const char *file, int line, paths_t wanted)
{
    paths_t seen = {0};
    seen.host = counter_total("host_messages");
    seen.eager = counter_total("eager_messages");
    seen.direct = counter_total("direct_messages");
    seen.staged = counter_total("staged_messages");
    seen.host_staged = counter_total("host_staged_messages");
    if (!agrees(seen, wanted)) {
        test_fail(file, line,
                  "messages by path, seen/wanted: host %" PRIu64 "/%" PRIu64 "+, eager %" PRIu64
                  "/%" PRIu64 ", direct %" PRIu64 "/%" PRIu64 ", staged %" PRIu64 "/%" PRIu64
                  ", host-staged %" PRIu64 "/%" PRIu64 " (%" PRIu64 " may bounce)",
                  seen.host, wanted.host, seen.eager, wanted.eager, seen.direct, wanted.direct,
                  seen.staged, wanted.staged, seen.host_staged, wanted.host_staged,
                  wanted.may_bounce);
    }
}

static void take_path(gpu_kind_t source, gpu_kind_t destination, size_t size, const char *bytes)
{
    paths_t paths = {0};
    counters_mark();
    pass_fresh_around(source, destination, size);
    uint64_t counted = counter_total(bytes);
    expect_messages(&paths, world_size, source, destination, size);
    CHECK_EXPECTED(paths);
    CHECK_EQUAL(counted, world_size * size);
}

void use_every_path(void)
{
    gpu_context_t *context = gpu_context_current();
    take_path(GPU_HOST, GPU_HOST, EAGER_SIZE, "host_bytes");
    take_path(GPU_HOST, GPU_HOST, LARGE_SIZE, "host_bytes");
    take_path(GPU_DEVICE, GPU_DEVICE, 1, "eager_bytes");
    take_path(GPU_DEVICE, GPU_DEVICE, EAGER_MAX, "eager_bytes");
    take_path(GPU_DEVICE, GPU_DEVICE, LARGE_SIZE, "direct_bytes");
    take_path(staged_kind(), GPU_DEVICE, LARGE_SIZE, "staged_bytes");
    take_path(GPU_DEVICE, GPU_HOST, LARGE_SIZE, "host_staged_bytes");
    take_path(GPU_HOST, GPU_DEVICE, LARGE_SIZE, "host_staged_bytes");
    CHECK(gpu_context_current() == context);
}

void check_window_path(const char *counter, uint64_t count)
{
    static const char *const paths[] = {"window_direct", "window_host", "window_served"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        CHECK_EQUAL(counter_delta(paths[i]), strcmp(paths[i], counter) == 0 ? count : 0);
    }
}

bool gpu_runs_our_kernels(void)
{
    return gpu_rocm_major() != 5;
}
