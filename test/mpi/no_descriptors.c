/*
 * Messages arrive between ranks that have never spoken and can open no more files.
 *
 * The first argument is how many descriptors are left. Each further one is a round, and says who
 * runs short in it: "sender", "receiver" or "both". In round r, rank r meets all higher ranks.
 */
#include "support.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#define ROOM 64

static struct {
    struct rlimit limit;
    int descriptors[1024];
    size_t count;
} taken;

static void use_up_descriptors(size_t left)
{
    CHECK(getrlimit(RLIMIT_NOFILE, &taken.limit) == 0);
    struct rlimit lower = {process_descriptor_count() + ROOM, taken.limit.rlim_max};
    CHECK(lower.rlim_cur <= COUNT_OF(taken.descriptors) && setrlimit(RLIMIT_NOFILE, &lower) == 0);
    for (int descriptor = 0; (descriptor = dup(STDERR_FILENO)) >= 0;) {
        taken.descriptors[taken.count++] = descriptor;
    }
    CHECK(errno == EMFILE && taken.count >= left);
    for (; left > 0; left--) {
        close(taken.descriptors[--taken.count]);
    }
}

static void give_descriptors_back(void)
{
    while (taken.count > 0) {
        close(taken.descriptors[--taken.count]);
    }
    CHECK(setrlimit(RLIMIT_NOFILE, &taken.limit) == 0);
}

static size_t size_for(int peer)
{
    return peer % 2 == 0 ? EAGER_SIZE : LARGE_SIZE;
}

/* All messages are under way at once, so that several strangers arrive at the same moment. */
static void meet_higher_ranks(int hub, bool hub_sends)
{
    gpu_buffer_t buffers[OUTSIDE_MAX_RANKS];
    MPI_Request requests[OUTSIDE_MAX_RANKS];
    uint64_t seeds[OUTSIDE_MAX_RANKS];
    uint64_t turn = next_turn();
    bool sends = (world_rank == hub) == hub_sends;
    size_t count = 0;
    for (int peer = hub + 1; peer < world_size; peer++) {
        if (world_rank == hub || world_rank == peer) {
            buffers[count] = gpu_alloc(GPU_HOST, size_for(peer));
            seeds[count] = seed_of(turn, peer);
            gpu_fill(buffers[count], seeds[count] + !sends);
            (sends ? start_send : start_receive)(buffers[count], world_rank == hub ? peer : hub, 0,
                                                 &requests[count]);
            count++;
        }
    }
    wait_all(count, requests);
    for (size_t i = 0; i < count; i++) {
        CHECK_DATA(buffers[i], seeds[i]);
        gpu_free(buffers[i]);
    }
}

int main(int argc, char **argv)
{
    pair_t pairs[MAX_PAIRS];
    test_start_without_gpu();
    CHECK(argc > 2 && argc - 2 < world_size);
    size_t left = strtoul(argv[1], NULL, 10);
    contacts_open();
    for (int hub = 0; hub < argc - 2; hub++) {
        const char *who = argv[2 + hub];
        bool is_short = world_rank == hub || (world_rank > hub && strcmp(who, "both") == 0);
        uint64_t peers = (uint64_t) (world_size - 1 - hub);
        size_t strangers = contacts_list_strangers(pairs);
        test_step("%s with %zu descriptors left", who, left);
        counters_mark();
        if (is_short) {
            use_up_descriptors(left);
        }
        outside_barrier();
        meet_higher_ranks(hub, strcmp(who, "receiver") != 0);
        outside_barrier_with_progress();
        if (is_short) {
            give_descriptors_back();
        }
        CHECK_EQUAL(outside_sum(counter_delta("host_messages")), peers);
        CHECK_EQUAL(strangers - contacts_list_strangers(pairs), peers);
    }
    return test_finish();
}
