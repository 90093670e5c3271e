#include "cache/free_predictor.h"

#include "util/thread.h"

#define AT_ONCE (5 * GPUIPC_MILLISECOND)

enum {
    STREAK_NEEDED = 4
};

bool gpuipc_free_predictor_note_use(gpuipc_free_predictor_t *predictor, uint64_t token, uint64_t id,
                                    uint64_t now)
{
    struct gpuipc_free_history *history = &predictor->peers[token % GPUIPC_PREDICTED_PEERS];
    /* The last one is still there, or is this one again. */
    if (history->token != token || history->id != 0) {
        history->streak = 0;
    }
    history->token = token;
    history->id = id;
    history->sent_at = now;
    return history->streak == STREAK_NEEDED;
}

void gpuipc_free_predictor_note_free(gpuipc_free_predictor_t *predictor, uint64_t token,
                                     uint64_t id, uint64_t now)
{
    struct gpuipc_free_history *history = &predictor->peers[token % GPUIPC_PREDICTED_PEERS];
    if (history->token == token && history->id == id) {
        history->id = 0;
        history->streak += history->streak < STREAK_NEEDED;
        history->streak = now - history->sent_at <= AT_ONCE ? history->streak : 0;
    }
}
