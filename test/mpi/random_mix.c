/*
 * Threads of every rank follow one seeded plan of allocators, sizes, offsets, peers and frees,
 * and check every byte. The argument is the seed.
 */
#include "support.h"

#include <pthread.h>

#define THREADS 3
#define STEPS 60
#define SLOTS 4
#define MAX_RANKS 8
#define MAX_OFFSET 4096

typedef struct {
    gpu_kind_t kind;
    size_t size;
} shape_t;

typedef struct {
    int number;
    uint64_t random;
    /* All ranks keep the shapes of all, so that each can tell what it will receive, and how. */
    shape_t shapes[MAX_RANKS][2][SLOTS];
    gpu_buffer_t buffers[2][SLOTS];
    paths_t paths;
    pthread_t thread;
} player_t;

static void replace(player_t *player, int rank, int side, size_t slot)
{
    static const size_t sizes[] = {2 * KIB, 100 * KIB, MIB, 5 * MIB};
    shape_t *shape = &player->shapes[rank][side][slot];
    size_t kind = random_below(&player->random, GPU_KIND_COUNT + 3);
    size_t size = sizes[random_below(&player->random, COUNT_OF(sizes))];
    bool exists = shape->size > 0;
    shape->kind = kind < GPU_KIND_COUNT ? (gpu_kind_t) kind : GPU_DEVICE;
    shape->size = MAX_OFFSET + size + random_below(&player->random, size);
    if (rank == world_rank) {
        if (exists) {
            gpu_free(player->buffers[side][slot]);
        }
        /* With HIP, the path across a join depends on whether the pool is in use at that moment. */
        size_t piece = gpu_is_hip() ? shape->size : 2 * MIB;
        player->buffers[side][slot] = gpu_alloc_pieces(shape->kind, shape->size, piece);
    }
}

static size_t choose_size(player_t *player, shape_t source, shape_t destination)
{
    size_t room = (source.size < destination.size ? source.size : destination.size) - MAX_OFFSET;
    size_t size = room - random_below(&player->random, room);
    bool depends_on_header =
        (size > EAGER_MAX && size <= 4 * KIB) || (size > HOST_EAGER_MAX && size <= 8 * KIB);
    return depends_on_header ? size - HEADER_MAX : size;
}

static void take_step(player_t *player, int step)
{
    int distance = (int) random_below(&player->random, world_size);
    gpu_buffer_t out = {0};
    gpu_buffer_t in = {0};
    for (int rank = 0; rank < world_size; rank++) {
        if (random_below(&player->random, 3) == 0) {
            int side = (int) random_below(&player->random, 2);
            replace(player, rank, side, random_below(&player->random, SLOTS));
        }
    }
    for (int from = 0; from < world_size; from++) {
        int to = (from + distance) % world_size;
        size_t out_slot = random_below(&player->random, SLOTS);
        size_t in_slot = random_below(&player->random, SLOTS);
        size_t out_offset = random_below(&player->random, MAX_OFFSET);
        size_t in_offset = random_below(&player->random, MAX_OFFSET);
        shape_t source = player->shapes[from][0][out_slot];
        shape_t destination = player->shapes[to][1][in_slot];
        size_t size = choose_size(player, source, destination);
        if (from == world_rank) {
            out = gpu_slice(player->buffers[0][out_slot], out_offset, size);
        }
        if (to == world_rank) {
            in = gpu_slice(player->buffers[1][in_slot], in_offset, size);
            test_step("thread %d, step %d: %zu bytes, %s of rank %d to %s", player->number, step,
                      size, gpu_kind_name(source.kind), from, gpu_kind_name(destination.kind));
        }
        (from == to ? expect_messages_to_self : expect_overlapping)(&player->paths, 1, source.kind,
                                                                    destination.kind, size);
    }
    swap_in_turn((uint64_t) step * THREADS + player->number, out,
                 (world_rank + distance) % world_size, in,
                 (world_rank + world_size - distance) % world_size, player->number);
}

static void *play(void *argument)
{
    player_t *player = argument;
    gpu_choose(0);
    for (int i = 0; i < world_size * 2 * SLOTS; i++) {
        replace(player, i / (2 * SLOTS), i / SLOTS % 2, i % SLOTS);
    }
    for (int step = 0; step < STEPS; step++) {
        take_step(player, step);
    }
    for (int i = 0; i < 2 * SLOTS; i++) {
        gpu_free(player->buffers[i / SLOTS][i % SLOTS]);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static player_t players[THREADS];
    paths_t paths = {0};
    test_start_threaded();
    CHECK(argc == 2 && world_size <= MAX_RANKS);
    for (int t = 0; t < THREADS; t++) {
        players[t].number = t;
        players[t].random = strtoull(argv[1], NULL, 10) * THREADS + t;
        CHECK(pthread_create(&players[t].thread, NULL, play, &players[t]) == 0);
    }
    for (int t = 0; t < THREADS; t++) {
        pthread_join(players[t].thread, NULL);
        paths.host += players[t].paths.host;
        paths.eager += players[t].paths.eager;
        paths.direct += players[t].paths.direct;
        paths.staged += players[t].paths.staged;
        paths.host_staged += players[t].paths.host_staged;
        paths.may_bounce += players[t].paths.may_bounce;
    }

    /* A cache that is too small for the plan stages what it cannot map, and says how often. */
    uint64_t overflowed = counter_total("fallback_cache_full");
    CHECK_EQUAL(overflowed > 0, test_parameter("cache_max_entries", 0) > 0);
    paths.direct -= overflowed;
    paths.staged += overflowed;
    CHECK_EXPECTED(paths);
    CHECK_MAPPINGS_LEFT(0);
    return test_finish();
}
