/* Which exports a sweep asks the driver about, and that it keeps no other caller waiting. */
#include "job.h"

enum {
    EXPORTS = 1000,
    BATCH = 32,
    SWEEPS_FOR_A_TURN = EXPORTS / BATCH + 1
};

static gpuipc_exports_t exports;
static fake_allocation_t allocations[EXPORTS];
static gpuipc_buffer_t buffers[EXPORTS];
static size_t questions;

static void count_question(const fake_allocation_t *allocation)
{
    (void) allocation;
    questions++;
}

static size_t count_and_free(gpuipc_exported_t *records)
{
    size_t count = 0;
    for (const gpuipc_exported_t *record = records; record != NULL; record = record->next) {
        count++;
    }
    gpuipc_exported_free(records);
    return count;
}

/* Returns the number of stale records. */
static size_t offer(size_t index)
{
    gpuipc_export_t exported;
    gpuipc_exported_t *stale = NULL;
    CHECK(gpuipc_exports_offer(&exports, &buffers[index], false, NULL, &exported, &stale));
    return count_and_free(stale);
}

static size_t allocate_and_offer(size_t index)
{
    buffers[index] = fake_allocate(&allocations[index], 0, index, GPUIPC_MIB);
    return offer(index);
}

static size_t sweep_part(void)
{
    questions = 0;
    return count_and_free(gpuipc_exports_take_some_gone(&exports));
}

static void check_recent(void)
{
    test_step("a buffer is recent until a batch of others has been offered after it");
    offer(500);
    for (size_t i = 1; i < BATCH; i++) {
        offer(600 + i);
        offer(601);
    }
    fake_free_unseen(&allocations[500]);
    CHECK_EQUAL(sweep_part(), 1);
}

static void check_deferred(void)
{
    test_step("deferred frees cost little while they are pending, and are all found at once");
    for (size_t i = 700; i < 900; i++) {
        gpuipc_exports_expect_free(&exports, (uintptr_t) &allocations[i]);
    }
    CHECK_EQUAL(sweep_part(), 0);
    CHECK_AT_MOST(questions, 3 * BATCH);
    for (size_t i = 700; i < 900; i++) {
        fake_free_unseen(&allocations[i]);
    }
    CHECK_EQUAL(sweep_part(), 200);
}

static void check_turn(void)
{
    test_step("any other free is found within one turn");
    size_t found = 0;
    fake_free_unseen(&allocations[3]);
    fake_free_unseen(&allocations[400]);
    for (int i = 0; i < SWEEPS_FOR_A_TURN; i++) {
        found += sweep_part();
    }
    CHECK_EQUAL(found, 2);
}

static void check_full(void)
{
    test_step("a full sweep asks about each once");
    fake_free_unseen(&allocations[4]);
    fake_free_unseen(&allocations[401]);
    questions = 0;
    CHECK_EQUAL(count_and_free(gpuipc_exports_take_gone(&exports)), 2);
    CHECK_EQUAL(questions, EXPORTS - 203);
}

/* This would never return under the lock of the exports. */
static void reuse_address(const fake_allocation_t *allocation)
{
    if (allocation == &allocations[5]) {
        CHECK_EQUAL(allocate_and_offer(5), 1);
    }
}

static void check_reuse(void)
{
    test_step("an address is exported again while the sweep asks about it");
    fake_free_unseen(&allocations[5]);
    fake_controls.on_identify = reuse_address;
    CHECK_EQUAL(count_and_free(gpuipc_exports_take_gone(&exports)), 0);
    CHECK(allocations[5].id != 0 && gpuipc_exports_have(&exports, &buffers[5]));
}

int main(void)
{
    const gpuipc_env_t env = {.device = &fake_device};
    test_start();
    fake_controls.on_identify = count_question;
    CHECK(gpuipc_exports_init(&exports, &env));
    for (size_t i = 0; i < EXPORTS; i++) {
        allocate_and_offer(i);
    }
    CHECK_EQUAL(sweep_part(), 0);
    CHECK_AT_MOST(questions, 2 * BATCH);
    check_recent();
    check_deferred();
    check_turn();
    check_full();
    check_reuse();
    gpuipc_exports_destroy(&exports);
    return 0;
}
