#include "paths.h"

#include "messages.h"

#include <inttypes.h>
#include <mpi-ext.h>
#include <string.h>

bool open_mpi_has_cuda(void)
{
    return MPIX_CUDA_AWARE_SUPPORT;
}

static void expect(paths_t *paths, uint64_t count, gpu_kind_t source, gpu_kind_t destination,
                   size_t size, bool to_self)
{
    bool from_host = gpu_kind_is_host(source);
    bool to_host = gpu_kind_is_host(destination);
    size_t eager_max = from_host || !open_mpi_has_cuda() ? HOST_EAGER_MAX : EAGER_MAX;
    CHECK(size > 0 && (size <= eager_max || size > eager_max + HEADER_MAX));

    if (size <= eager_max) {
        *(from_host ? &paths->host : &paths->eager) += count;
    } else if (from_host && to_host) {
        paths->host += count;
    } else if (to_self) {
        paths->direct += count;
    } else if (from_host || to_host) {
        paths->host_staged += count;
    } else {
        *(gpu_can_map(source, size) ? &paths->direct : &paths->staged) += count;
        if (size <= test_parameter("bounce_limit", MIB)) {
            paths->may_bounce += count;
        }
    }
}

void expect_messages(paths_t *paths, int count, gpu_kind_t source, gpu_kind_t destination,
                     size_t size)
{
    expect(paths, (uint64_t) count, source, destination, size, false);
}

void expect_messages_to_self(paths_t *paths, int count, gpu_kind_t source, gpu_kind_t destination,
                             size_t size)
{
    expect(paths, (uint64_t) count, source, destination, size, true);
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

const char *window_path(gpu_buffer_t exposed)
{
    return gpu_kind_is_host(exposed.kind)            ? "window_host"
           : gpu_can_map(exposed.kind, exposed.size) ? "window_direct"
                                                     : "window_served";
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
