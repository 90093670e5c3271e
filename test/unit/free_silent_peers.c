/* Peers that do not answer cost one free one deadline, and let go of everything if they return. */
#include "job.h"

enum {
    RANKS = 4,
    LIMIT_MS = 300,
    /* More requests than a peer's queue holds. */
    BACKLOG = 300
};

static fake_allocation_t allocations[BACKLOG];
static _Atomic bool *busy;

static void wait_for_kernels(fake_mapping_t *mapping)
{
    (void) mapping;
    while (atomic_load(busy)) {
        gpuipc_pause();
    }
}

static uint64_t milliseconds_to_free(fake_allocation_t *allocation)
{
    uint64_t start = gpuipc_now();
    CHECK_EQUAL(fake_free(allocation), 0);
    return (gpuipc_now() - start) / GPUIPC_MILLISECOND;
}

static void free_while_peers_are_busy(void)
{
    test_step("three busy peers");
    CHECK_AT_MOST(GPUIPC_RELEASE_CELLS, BACKLOG - 2);
    atomic_store(busy, true);
    CHECK_BETWEEN(milliseconds_to_free(&allocations[0]), LIMIT_MS, (RANKS - 1) * LIMIT_MS - 1);
    for (int i = 1; i < BACKLOG; i++) {
        CHECK_AT_MOST(milliseconds_to_free(&allocations[i]), LIMIT_MS - 1);
    }
    CHECK_EQUAL(COUNTER(FREE_TIMEOUTS), 1);
    CHECK_EQUAL(fake_mappings(), (RANKS - 1) * BACKLOG);

    test_step("their kernels end");
    atomic_store(busy, false);
    for (uint64_t start = gpuipc_now(); fake_mappings() > 0; gpuipc_pause()) {
        CHECK_AT_MOST(gpuipc_now() - start, 10000 * GPUIPC_MILLISECOND);
    }
}

static void wait_until_caught_up(void)
{
    const gpuipc_release_requests_t *requests =
        gpuipc_segment_room(job.node.segment, job.cache.releaser.in_segments);
    while (requests->served != requests->asked) {
        gpuipc_pause();
    }
}

static void free_after_a_death(uint64_t first_id)
{
    test_step("a peer that had caught up is waited for again, though dead");
    job_kill(1);
    CHECK_BETWEEN(milliseconds_to_free(&allocations[0]), LIMIT_MS, 10 * LIMIT_MS);
    CHECK_EQUAL(fake_mappings_of(0, first_id), 1);
    CHECK_AT_MOST(milliseconds_to_free(&allocations[1]), LIMIT_MS - 1);
    CHECK_EQUAL(COUNTER(FREE_TIMEOUTS), 2);
}

int main(void)
{
    test_start();
    fake_start(RANKS * BACKLOG);
    busy = test_shared_memory(sizeof(*busy));
    fake_controls.on_close = wait_for_kernels;
    gpuipc_settings_t settings = job_settings();
    settings.free_timeout_ms = LIMIT_MS;
    job_start(RANKS, settings);

    for (int i = 0; i < BACKLOG; i++) {
        job_broadcast(0, &allocations[i]);
    }
    if (job.rank == 0) {
        free_while_peers_are_busy();
    }
    job_barrier();
    wait_until_caught_up();

    uint64_t first_id = job_broadcast(0, &allocations[0]);
    job_broadcast(0, &allocations[1]);
    if (job.rank == 0) {
        free_after_a_death(first_id);
    }
    return job_finish();
}
