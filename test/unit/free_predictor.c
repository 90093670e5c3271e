/* A free is expected only of a peer that has kept freeing its buffers soon after one use. */
#include "check.h"

#include "cache/free_predictor.h"

#define MICROSECOND ((uint64_t) 1000)
#define SECOND (1000000 * MICROSECOND)

static gpuipc_free_predictor_t predictor;
static uint64_t now;
static uint64_t id;

static bool send_and_free(uint64_t peer, uint64_t delay)
{
    bool expected = gpuipc_free_predictor_note_use(&predictor, peer, ++id, now);
    now += delay;
    gpuipc_free_predictor_note_free(&predictor, peer, id, now);
    return expected;
}

static void build_streak(uint64_t peer)
{
    CHECK(!send_and_free(peer, MICROSECOND));
    CHECK(!send_and_free(peer, MICROSECOND));
    for (int turn = 0; turn < 8; turn++) {
        send_and_free(peer, MICROSECOND);
    }
    CHECK(send_and_free(peer, MICROSECOND));
}

int main(void)
{
    test_start();
    test_step("each peer has its own streak");
    build_streak(1);
    build_streak(2);
    CHECK(send_and_free(1, MICROSECOND));
    CHECK(!send_and_free(1 + GPUIPC_PREDICTED_PEERS, MICROSECOND));

    test_step("a late free ends it");
    send_and_free(2, SECOND);
    build_streak(2);

    test_step("so does a buffer that is kept, or sent again");
    CHECK(gpuipc_free_predictor_note_use(&predictor, 2, ++id, now));
    build_streak(2);
    CHECK(gpuipc_free_predictor_note_use(&predictor, 2, ++id, now));
    CHECK(!gpuipc_free_predictor_note_use(&predictor, 2, id, now));
    return 0;
}
