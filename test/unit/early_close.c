/*
 * A close waits for running kernels, so a mapping is closed early only inside a free that waits for
 * them anyway. The process is its own peer.
 */
#include "job.h"

enum {
    MOST_TURNS = 10000
};

static fake_allocation_t sent;

static uint64_t send_once(void)
{
    gpuipc_export_t exported;
    gpuipc_import_t *import = NULL;
    gpuipc_buffer_t buffer = fake_allocate(&sent, 0, 0, GPUIPC_MIB);
    CHECK(gpuipc_cache_export(&job.cache, &buffer, false, job.peers[0], &exported));
    gpuipc_wanted_t wanted = job_wanted(0, &exported);
    CHECK_EQUAL(gpuipc_cache_import(&job.cache, &wanted, &import), GPUIPC_IMPORT_MAPPED);
    gpuipc_imports_put(&job.cache.imports, import);
    return buffer.id;
}

static void free_own_buffer(int (*function)(fake_allocation_t *allocation))
{
    fake_allocation_t own = {.context = job.context.handle};
    fake_allocate(&own, 0, 1, GPUIPC_MIB);
    CHECK_EQUAL(function(&own), 0);
}

int main(void)
{
    test_start();
    fake_start(8);
    gpuipc_settings_t settings = job_settings();
    settings.close_early = true;
    job_start(1, settings);

    /* A busy machine may break the owner's streak of quick frees a few times. */
    for (int turn = 0; COUNTER(CACHE_EARLY_CLOSES) < 3; turn++) {
        CHECK_AT_MOST(turn, MOST_TURNS);
        uint64_t id = send_once();
        free_own_buffer(fake_free_nonblocking);
        free_own_buffer(fake_free_deferred);
        CHECK_EQUAL(fake_mappings_of(0, id), 1);
        free_own_buffer(fake_free);
        fake_free(&sent);
    }

    test_step("a nonblocking free still has the peers let go of its own buffer");
    uint64_t id = send_once();
    fake_free_nonblocking(&sent);
    CHECK_EQUAL(fake_mappings_of(0, id), 0);
    return job_finish();
}
