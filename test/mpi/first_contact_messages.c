/*
 * Each kind of message is the first thing that passes between two ranks. The argument is the path
 * of a large message between two plain device buffers: "direct" or "staged".
 */
#include "support.h"

/* Above bounce_limit, so that the path of the packed bytes is the same for both vendors. */
enum {
    BLOCKS = 1100,
    BLOCK = 1000,
    STRIDE = 1500,
    SPREAD_SIZE = BLOCKS * STRIDE
};

typedef struct {
    gpu_kind_t source;
    gpu_kind_t destination;
    /* SPREAD_SIZE stands for a datatype with gaps. */
    size_t size;
    const char *path;
} message_t;

static void pass_with_gaps(pair_t pair, gpu_buffer_t buffer)
{
    MPI_Datatype spread = MPI_DATATYPE_NULL;
    MPI_Type_vector(BLOCKS, BLOCK, STRIDE, MPI_BYTE, &spread);
    MPI_Type_commit(&spread);
    uint64_t turn = next_turn();
    gpu_fill(buffer, seed_of(turn, world_rank));
    if (world_rank == pair.from) {
        MPI_Send(buffer.data, 1, spread, pair.to, 0, MPI_COMM_WORLD);
    } else if (world_rank == pair.to) {
        static char seen[SPREAD_SIZE];
        gpu_buffer_t sent = gpu_alloc(GPU_HOST, SPREAD_SIZE);
        gpu_buffer_t before = gpu_alloc(GPU_HOST, SPREAD_SIZE);
        gpu_fill(sent, seed_of(turn, pair.from));
        gpu_fill(before, seed_of(turn, pair.to));
        MPI_Recv(buffer.data, 1, spread, pair.from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        gpu_read(seen, buffer);
        for (size_t at = 0; at < SPREAD_SIZE; at++) {
            CHECK(seen[at] == (at % STRIDE < BLOCK ? sent : before).data[at]);
        }
        gpu_free(before);
        gpu_free(sent);
    }
    MPI_Type_free(&spread);
}

static void check_only_path(const char *wanted)
{
    static const char *const paths[] = {"host", "eager", "direct", "staged", "host_staged"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        char counter[32];
        snprintf(counter, sizeof counter, "%s_messages", paths[i]);
        CHECK_EQUAL(outside_sum(counter_delta(counter)), strcmp(paths[i], wanted) == 0);
    }
}

static void introduce(pair_t pair, message_t message)
{
    gpu_kind_t kind = world_rank == pair.to ? message.destination : GPU_HOST;
    gpu_buffer_t buffer = gpu_alloc(world_rank == pair.from ? message.source : kind, message.size);
    test_step("%zu bytes from %s memory of rank %d to %s memory of rank %d", message.size,
              gpu_kind_name(message.source), pair.from, gpu_kind_name(message.destination),
              pair.to);
    counters_mark();
    if (message.size == SPREAD_SIZE) {
        pass_with_gaps(pair, buffer);
    } else {
        pass_message(pair.from, pair.to, buffer);
    }
    outside_barrier_with_progress();
    check_only_path(message.path);
    gpu_free(buffer);
}

int main(int argc, char **argv)
{
    pair_t pairs[MAX_PAIRS];
    test_start();
    CHECK(argc == 2);
    bool packs = test_parameter("rings_only", 0) == 0 && gpu_runs_our_kernels();
    const char *gaps_path = packs ? argv[1] : "host_staged";
    const message_t messages[] = {
        {GPU_HOST, GPU_HOST, EAGER_SIZE, "host"},
        {GPU_DEVICE, GPU_DEVICE, EAGER_SIZE, "eager"},
        {GPU_POOL, GPU_POOL, EAGER_SIZE, "eager"},
        {GPU_MANAGED, GPU_MANAGED, EAGER_SIZE, "eager"},
        {GPU_VMM, GPU_VMM, EAGER_SIZE, "eager"},
        {GPU_HOST, GPU_HOST, LARGE_SIZE, "host"},
        {GPU_DEVICE, GPU_DEVICE, LARGE_SIZE, argv[1]},
        {staged_kind(), GPU_POOL, LARGE_SIZE, "staged"},
        {GPU_MANAGED, GPU_MANAGED, LARGE_SIZE, "staged"},
        {GPU_VMM, GPU_VMM, LARGE_SIZE, "staged"},
        {GPU_HOST, GPU_DEVICE, LARGE_SIZE, "host_staged"},
        {GPU_DEVICE, GPU_HOST, LARGE_SIZE, "host_staged"},
        {GPU_POOL, GPU_HOST, LARGE_SIZE, "host_staged"},
        {GPU_HOST, GPU_HOST, SPREAD_SIZE, "host"},
        {GPU_DEVICE, GPU_DEVICE, SPREAD_SIZE, gaps_path},
        {GPU_POOL, GPU_POOL, SPREAD_SIZE, gaps_path},
        {GPU_MANAGED, GPU_MANAGED, SPREAD_SIZE, gaps_path},
        {GPU_VMM, GPU_VMM, SPREAD_SIZE, gaps_path},
    };
    contacts_open();
    size_t strangers = contacts_list_strangers(pairs);
    CHECK_AT_LEAST(strangers, COUNT_OF(messages));
    for (size_t i = 0; i < strangers; i++) {
        introduce(pairs[i], messages[i % COUNT_OF(messages)]);
    }
    CHECK_EQUAL(contacts_list_strangers(pairs), 0);
    return test_finish();
}
