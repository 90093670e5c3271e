/* A handle is never opened while the driver still has it open for an earlier allocation. */
#include "job.h"

static gpuipc_import_t *import;

/* Every allocation has the same handle. */
static gpuipc_import_result_t get(gpuipc_peer_t *owner, uint64_t id)
{
    const gpuipc_export_t exported = {.id = id, .block_id = id, .block_size = GPUIPC_MIB};
    gpuipc_wanted_t wanted = job_wanted(0, &exported);
    wanted.peer = owner;
    return gpuipc_imports_get(&job.cache.imports, &wanted, &import);
}

static void put(gpuipc_import_t *used)
{
    gpuipc_imports_put(&job.cache.imports, used);
}

int main(void)
{
    static gpuipc_peer_t owner = {.address.token = 1};
    static gpuipc_peer_t other_owner = {.address.token = 2};
    test_start();
    fake_start(8);
    gpuipc_settings_t settings = job_settings();
    settings.free_hooks = false;
    job_start(1, settings);

    test_step("an idle namesake is closed first");
    CHECK_EQUAL(get(&owner, 1), GPUIPC_IMPORT_MAPPED);
    put(import);
    CHECK_EQUAL(get(&owner, 2), GPUIPC_IMPORT_MAPPED);
    CHECK(fake_mappings_of(0, 1) == 0 && fake_mappings_of(0, 2) == 1);
    gpuipc_import_t *in_use = import;

    test_step("one that is in use stands in the way, also once it is doomed");
    CHECK_EQUAL(get(&owner, 3), GPUIPC_IMPORT_NO_MEMORY);
    gpuipc_imports_release(&job.cache.imports, owner.address.token, 2);
    CHECK_EQUAL(get(&owner, 3), GPUIPC_IMPORT_NO_MEMORY);
    CHECK_SAYS(gpuipc_error(), "the same handle");

    test_step("another owner's handle is no namesake");
    CHECK_EQUAL(get(&other_owner, 4), GPUIPC_IMPORT_MAPPED);
    put(import);

    test_step("the last user of the doomed one clears the way");
    put(in_use);
    CHECK_EQUAL(fake_mappings_of(0, 2), 0);
    CHECK_EQUAL(get(&owner, 3), GPUIPC_IMPORT_MAPPED);
    put(import);

    test_step("one that the driver will not close stands in the way for good");
    fake_controls.close_status = GPUIPC_FAILED;
    CHECK_EQUAL(get(&owner, 5), GPUIPC_IMPORT_NO_MEMORY);
    fake_controls.close_status = GPUIPC_OK;
    CHECK_EQUAL(get(&owner, 5), GPUIPC_IMPORT_NO_MEMORY);
    CHECK_EQUAL(COUNTER(CACHE_ENTRIES), 1);
    return job_finish();
}
