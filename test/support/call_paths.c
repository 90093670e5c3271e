#include "call_paths.h"

#include "counters.h"
#include "paths.h"

static const char *const reasons[] = {
    "fallback_coll_communicator", "fallback_coll_arguments", "fallback_coll_settings",
    "fallback_coll_peer",         "fallback_coll_mapping",   "fallback_coll_resources",
};

/* What a rank gives to a call. */
typedef struct {
    bool device;
    bool host;
    bool unmappable;
} bytes_t;

static void add_side(bytes_t *bytes, const side_t *side)
{
    bool has_bytes = false;
    for (int i = 0; side->used && i < CALL_MAX_RANKS; i++) {
        has_bytes |= side->counts[i] > 0;
    }
    if (has_bytes && gpu_kind_is_host(side->memory.kind)) {
        bytes->host = true;
    } else if (has_bytes) {
        bytes->device = true;
        bytes->unmappable |= !gpu_can_map(side->memory.kind, side->memory.size);
    }
}

static bool on_any_rank(const call_t *call, bool holds)
{
    int is_inter = 0;
    MPI_Comm_test_inter(call->reference, &is_inter);
    /* Between groups, each learns only of the other. */
    for (int i = 0; i <= is_inter && call->collective != REDUCE_LOCAL; i++) {
        bool elsewhere = false;
        MPI_Allreduce(&holds, &elsewhere, 1, MPI_C_BOOL, MPI_LOR, call->reference);
        holds |= elsewhere;
    }
    return holds;
}

void check_call_counts(uint64_t device, uint64_t staged, uint64_t passed)
{
    uint64_t reasons_given = 0;
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        reasons_given += counter_delta(reasons[i]);
    }
    CHECK_EQUAL(counter_delta("coll_device_calls"), device);
    CHECK_EQUAL(counter_delta("coll_staged_calls"), staged);
    CHECK_EQUAL(counter_delta("coll_passed_calls"), passed);
    CHECK_EQUAL(reasons_given, staged + passed);
}

static void check_on_device(const call_t *call, bytes_t bytes)
{
    collective_t collective = call->collective;
    bool overwrites_input =
        call->in_place && (collective == ALLTOALL || collective == ALLTOALLV ||
                           collective == REDUCE_SCATTER || collective == REDUCE_SCATTER_BLOCK);
    check_call_counts(1, 0, 0);
    CHECK_EQUAL(counter_delta("host_staged_messages"), 0);
    CHECK_AT_MOST(counter_read("coll_scratch_bytes"), test_coll_parameter("scratch_size", 64 * MIB));
    if (!on_any_rank(call, bytes.unmappable) && !overwrites_input) {
        CHECK_EQUAL(counter_delta("coll_scratch_calls"), 0);
    }
}

bool call_check_path(const call_t *call, const char *obstacle)
{
    const element_t *element = call->pairing.element;
    bool reduces = call->collective < REDUCTION_COUNT;
    bytes_t bytes = {0};
    add_side(&bytes, &call->send);
    add_side(&bytes, &call->receive);
    bool suits = !bytes.host &&
                 (reduces ? pairing_suits_gpu(call->pairing) : element->size == element->extent);
    bool all_suit = !on_any_rank(call, !suits || !bytes.device);
    if (obstacle == NULL && !gpu_runs_our_kernels()) {
        obstacle = "fallback_coll_resources";
    }
    call_describe(call);
    if (all_suit && obstacle == NULL) {
        check_on_device(call, bytes);
        return true;
    }

    check_call_counts(0, bytes.device && reduces, bytes.device && !reduces);
    if (all_suit) {
        CHECK_EQUAL(counter_delta(obstacle) + counter_delta("fallback_coll_peer"), 1);
        CHECK(on_any_rank(call, counter_delta(obstacle) > 0));
    } else if (obstacle == NULL && bytes.device) {
        CHECK_EQUAL(counter_delta(suits ? "fallback_coll_peer" : "fallback_coll_arguments"), 1);
    }
    return false;
}

void call_run(call_t call, const char *obstacle)
{
    call_open(&call);
    call_perform(&call);
    call_check_path(&call, obstacle);
    call_close(&call);
}
