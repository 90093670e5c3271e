/*
 * Collectives drawn from a seed, on communicators of every size, against the same calls on host
 * memory. Arguments: the seed, the number of calls, and "every-pairing" to add a reduction on the
 * device for each predefined op and type. The ranks take the machine's GPUs in turn.
 */
#include "support.h"

/* Up to here one rank reduces for all cards. */
#define ONE_WORKER_BYTES (128 * KIB)
/* Several times the scratch that the cases allow. */
#define LARGE_BYTES (400 * KIB)

typedef struct {
    MPI_Comm comm;
    /* The ranks of the communicator draw the same from it. */
    uint64_t random;
} group_t;

static uint64_t own_random;
static uint64_t on_device;
static uint64_t elsewhere;

static bool one_in(uint64_t *random, size_t odds)
{
    return random_below(random, odds) == 0;
}

/* The job falls into groups of `size` ranks and a rest, each in a shuffled order. */
static group_t make_group(int size, uint64_t seed)
{
    int color = (world_rank + size) % world_size / size;
    group_t group = {.random = (seed * 64 + (uint64_t) (size * 8 + color)) * 0x9e3779b97f4a7c15U};
    MPI_Comm_split(MPI_COMM_WORLD, color, (int) random_below(&own_random, 100), &group.comm);
    return group;
}

static int draw_count(const call_t *call, size_t element_size, uint64_t *random)
{
    int size = 0;
    MPI_Comm_size(call->comm, &size);
    collective_t collective = call->collective;
    bool has_blocks =
        collective == REDUCE_SCATTER || collective == REDUCE_SCATTER_BLOCK || collective > BCAST;
    size_t unit = element_size * (has_blocks ? size : 1);
    switch (random_below(random, 12)) {
    case 0:
        return 0;
    case 1:
    case 2:
        return 1;
    case 3:
    case 4:
        return (int) (ONE_WORKER_BYTES / unit - 1 + random_below(random, 3));
    case 5:
    case 6:
        return (int) ((LARGE_BYTES - random_below(random, LARGE_BYTES / 2)) / unit);
    case 7:
    case 8:
        return 1 + 2 * (int) random_below(random, 10);
    default:
        return 1 + (int) random_below(random, 3000);
    }
}

static gpu_kind_t draw_device_kind(void)
{
    static const gpu_kind_t kinds[] = {GPU_DEVICE, GPU_DEVICE, GPU_POOL, GPU_MANAGED, GPU_VMM};
    return kinds[random_below(&own_random, COUNT_OF(kinds))];
}

static void draw_memory(call_t *call, bool allows_host, uint64_t *random)
{
    size_t mix = random_below(random, allows_host ? 5 : 4);
    call->send_kind = mix < 2 ? GPU_DEVICE : draw_device_kind();
    call->receive_kind = mix < 2 ? GPU_DEVICE : draw_device_kind();
    if (mix == 4 && one_in(&own_random, 2)) {
        gpu_kind_t host = one_in(&own_random, 4) ? GPU_PINNED : GPU_HOST;
        /* The first rank of an exclusive scan has no use for its receive buffer. */
        size_t sides = call->collective == EXSCAN ? 0 : random_below(&own_random, 4);
        call->send_kind = sides == 1 ? call->send_kind : host;
        call->receive_kind = sides == 2 ? call->receive_kind : host;
    }
    call->misalignment = one_in(random, 3) ? random_below(&own_random, 17) : 0;
}

/* Each rank describes the same pairs of words in its own way. */
static void draw_own_type(call_t *call, bool allows_gaps)
{
    static const char *const names[] = {"dense", "shifted", "gapped", "below"};
    /* Open MPI cuts a broadcast into parts by its count. */
    call->halves = call->collective != BCAST && one_in(&own_random, 3);
    call->pairing =
        call->halves
            ? pairing_named("sum", "uint32_t")
            : pairing_named("compose", names[random_below(&own_random, allows_gaps ? 4 : 2)]);
}

/* With a pairing, it is a reduction of some device bytes. */
static call_t draw_call(group_t *group, const pairing_t *pairing)
{
    uint64_t *random = &group->random;
    int size = 0;
    MPI_Comm_size(group->comm, &size);
    call_t call = {.comm = group->comm};
    call.collective = random_below(random, pairing != NULL ? REDUCTION_COUNT : COLLECTIVE_COUNT);
    call.form = random_below(random, FORM_COUNT);
    call.root = (int) random_below(random, size);
    call.in_place = one_in(random, 3);
    /* The host's result would be wrong on one rank: coll/self scales the displacements. */
    call.by_types = call.collective == ALLTOALLV && one_in(random, 2) && size > 1;
    call.has_empty_blocks = pairing == NULL && one_in(random, 4);
    /* Open MPI's own gives wrong data then, on host memory too. */
    if (call.collective == ALLTOALLV && call.in_place && call.form != BLOCKING) {
        call.has_empty_blocks = false;
    }
    call.seed = random_below(random, 1000000);
    bool predefined = !one_in(random, 6);
    call.pairing = pairing != NULL
                       ? *pairing
                       : pairing_at(predefined, random_below(random, pairing_count(predefined)));
    size_t element_size = call.pairing.element->extent;
    bool has_gaps = call.pairing.element->size != element_size;
    if (call.collective >= REDUCTION_COUNT && one_in(random, 3)) {
        has_gaps = one_in(random, 3);
        draw_own_type(&call, has_gaps);
        element_size = 2 * sizeof(uint32_t);
    }
    call.count = draw_count(&call, element_size, random);
    /* If such a call is passed, Open MPI copies a rank's own share element by element. */
    if (has_gaps && call.collective >= REDUCTION_COUNT) {
        call.count %= 200;
    }
    if (pairing != NULL) {
        call.count = 65 + call.count % 1000;
    }
    draw_memory(&call, pairing == NULL, random);
    return call;
}

static void maybe_delay(void)
{
    if (one_in(&own_random, 8)) {
        sleep_seconds(1e-6 * (double) random_below(&own_random, 2000));
    }
}

static void run(call_t call)
{
    call_open(&call);
    for (int start = 0; start < (call.form == PERSISTENT ? 2 : 1); start++) {
        call_load(&call);
        counters_mark();
        maybe_delay();
        call_start(&call);
        maybe_delay();
        call_wait(&call);
        call_check(&call);
        ++*(call_check_path(&call, NULL) ? &on_device : &elsewhere);
    }
    call_close(&call);
}

int main(int argc, char **argv)
{
    group_t groups[CALL_MAX_RANKS] = {0};
    test_start_on_cards();
    operands_open();
    CHECK(argc >= 3 && world_size <= CALL_MAX_RANKS);
    uint64_t seed = strtoull(argv[1], NULL, 10);
    size_t calls = strtoull(argv[2], NULL, 10);
    size_t pairings = argc > 3 ? pairing_count(true) : 0;
    own_random = (seed * 64 + (uint64_t) world_rank) * 0xd1342543de82ef95U;
    for (int i = 0; i < world_size; i++) {
        groups[i] = make_group(i + 1, seed);
    }

    for (size_t i = 0; i < calls; i++) {
        run(draw_call(&groups[i % world_size], NULL));
    }
    /* One rank alone would combine nothing. */
    for (size_t i = 0; i < pairings; i++) {
        pairing_t pairing = pairing_at(true, i);
        run(draw_call(&groups[1 + i % (world_size - 1)], &pairing));
    }

    CHECK(elsewhere > 0 && (on_device > elsewhere || !gpu_runs_our_kernels()));
    if (world_rank == 0) {
        test_note("%zu pairings; %zu starts on the device, and %zu elsewhere", pairing_count(true),
                  (size_t) on_device, (size_t) elsewhere);
    }
    for (int i = 0; i < world_size; i++) {
        MPI_Comm_free(&groups[i].comm);
    }
    return test_finish();
}
