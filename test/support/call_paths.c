#include "call_paths.h"

#include "counters.h"
#include "paths.h"

#include <string.h>

static const char *const reasons[] = {
    "fallback_coll_communicator", "fallback_coll_arguments", "fallback_coll_settings",
    "fallback_coll_peer",         "fallback_coll_mapping",   "fallback_coll_resources",
    "fallback_coll_quicker",
};

/* What is true of the bytes that a rank sends or receives in a call. */
typedef struct {
    bool device;
    bool host;
    bool gaps;
    bool needs_scratch;
} bytes_t;

/* From ROCm 7 on, a handle that no peer opens may leak, so collectives make none for a program. */
bool call_maps(gpu_kind_t kind, size_t size)
{
    return gpu_can_map(kind, size) && gpu_rocm_major() < 7;
}

/* The largest block of that side that goes anywhere. */
static int largest_block(const call_t *call, const side_t *side)
{
    collective_t collective = call->collective;
    bool is_result = side == &call->receive;
    bool own_stays = collective >= REDUCTION_COUNT && (call->in_place || collective == BCAST);
    bool has_own = collective >= GATHER ? call->rank == call->root : collective >= ALLTOALL;
    if ((own_stays && call->size == 1) ||
        (collective == EXSCAN && call->rank == 0 && is_result && !call->in_place)) {
        return 0;
    }
    int largest = 0;
    for (int i = 0; side->used && i < call->size; i++) {
        if (!(own_stays && has_own && i == call->rank) && side->counts[i] > largest) {
            largest = side->counts[i];
        }
    }
    return largest;
}

static void add_side(bytes_t *bytes, const call_t *call, const side_t *side)
{
    const element_t *element = call->pairing.element;
    collective_t collective = call->collective;
    int largest = largest_block(call, side);
    if (largest == 0) {
        return;
    }
    MPI_Aint ignored = 0;
    MPI_Aint span = 0;
    MPI_Type_get_true_extent(element->handle, &ignored, &span);
    bool has_gaps = element->size != (largest > 1 ? element->extent : (size_t) span);
    bytes->gaps |= has_gaps;
    *(gpu_kind_is_host(side->memory.kind) ? &bytes->host : &bytes->device) = true;
    /* Asking what HIP can map would start it. */
    if (gpu_kind_is_host(side->memory.kind)) {
        return;
    }
    bool overwrites_input =
        call->in_place && (collective == ALLTOALL || collective == ALLTOALLV ||
                           collective == REDUCE_SCATTER || collective == REDUCE_SCATTER_BLOCK);
    bytes->needs_scratch |= overwrites_input || (has_gaps && collective >= REDUCTION_COUNT) ||
                            !call_maps(side->memory.kind, side->memory.size);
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

static void check_on_device(bytes_t bytes)
{
    check_call_counts(1, 0, 0);
    CHECK_EQUAL(counter_delta("host_staged_messages"), 0);
    CHECK_AT_MOST(counter_delta("coll_scratch_calls"), bytes.needs_scratch);
    CHECK_AT_MOST(counter_read("coll_scratch_bytes"),
                  test_coll_parameter("scratch_size", 64 * MIB));
}

/* For a collective that moves data, and is left to the module below. False if it gave no reason. */
static bool check_passed(const call_t *call, bytes_t bytes, const char *obstacle)
{
    uint64_t passed = counter_delta("coll_passed_calls");
    /* The component does not take these calls where they can never run on the device. */
    if (obstacle != NULL && strcmp(obstacle, "fallback_coll_communicator") == 0) {
        /* In 6.0, coll/han makes each of these two of one such call within the node. */
        bool has_part = OMPI_MAJOR_VERSION >= 6 && call->form == BLOCKING &&
                        (call->collective == GATHERV || call->collective == SCATTERV);
        uint64_t on_device = counter_delta("coll_device_calls");
        CHECK_AT_MOST(on_device + passed, has_part);
        CHECK_EQUAL(counter_delta(obstacle), 0);
        check_call_counts(on_device, 0, passed);
        return false;
    }
    /* Of a rank with both host and device buffers, it looks at only one. */
    CHECK_AT_LEAST(passed, bytes.device && !bytes.host);
    /* Open MPI makes some blocking collectives of others, which come to the component too. */
    bool may_nest = call->form == BLOCKING && call->collective == ALLGATHERV;
    check_call_counts(may_nest ? counter_delta("coll_device_calls") : 0, 0,
                      may_nest ? passed : bytes.device && passed > 0);
    return !bytes.host;
}

bool call_check_path(const call_t *call, const char *obstacle)
{
    bool reduces = call->collective < REDUCTION_COUNT;
    bytes_t bytes = {0};
    add_side(&bytes, call, &call->send);
    add_side(&bytes, call, &call->receive);
    bool suits = !bytes.host && (!reduces || pairing_suits_gpu(call->pairing));
    /* Below the default eager limit. */
    suits &= call->collective != BCAST || call->form != NONBLOCKING ||
             (size_t) call->receive.counts[0] * call->pairing.element->size >= 4 * KIB;
    bool all_suit = !on_any_rank(call, !suits || !bytes.device);
    bool needs_kernel = reduces || on_any_rank(call, bytes.gaps);
    if (obstacle == NULL && bytes.device && needs_kernel && !gpu_runs_our_kernels()) {
        obstacle = "fallback_coll_resources";
    }
    call_describe(call);
    if (all_suit && obstacle == NULL) {
        check_on_device(bytes);
        return true;
    }

    if (reduces) {
        check_call_counts(0, bytes.device, 0);
    } else if (!check_passed(call, bytes, obstacle)) {
        return false;
    }
    if (all_suit) {
        CHECK_AT_LEAST(counter_delta(obstacle) + counter_delta("fallback_coll_peer"), 1);
        CHECK(on_any_rank(call, counter_delta(obstacle) > 0));
    } else if (obstacle == NULL && bytes.device) {
        CHECK_AT_LEAST(counter_delta(suits ? "fallback_coll_peer" : "fallback_coll_arguments"), 1);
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

void call_run_all(MPI_Comm comm, gpu_kind_t kind, int count, const char *obstacle)
{
    for (collective_t collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        for (form_t form = 0; form < FORM_COUNT && collective != REDUCE_LOCAL; form++) {
            call_t call = call_of(collective, form, comm, kind, count);
            call.in_place = (collective + form) % 2 == 1;
            call_run(call, obstacle);
        }
    }
}
