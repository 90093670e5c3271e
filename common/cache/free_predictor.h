/*
 * Predicts which peers will free a buffer straight after its only message. Such a buffer is best
 * unmapped at the first harmless moment, without waiting to be asked. The imports own the object,
 * and their lock guards it. Zeroes make one that knows nothing.
 */
#ifndef GPUIPC_CACHE_FREE_PREDICTOR_H
#define GPUIPC_CACHE_FREE_PREDICTOR_H

#include <stdbool.h>
#include <stdint.h>

enum {
    GPUIPC_PREDICTED_PEERS = 64
};

typedef struct {
    struct gpuipc_free_history {
        uint64_t token;
        /* The allocation that was last sent for the first time, until it is freed; else 0. */
        uint64_t id;
        uint64_t sent_at;
        uint32_t streak;
    } peers[GPUIPC_PREDICTED_PEERS];
} gpuipc_free_predictor_t;

/* A new mapping has served its first message. Returns whether it is likely to be the last. */
bool gpuipc_free_predictor_note_use(gpuipc_free_predictor_t *predictor, uint64_t token, uint64_t id,
                                    uint64_t now);
void gpuipc_free_predictor_note_free(gpuipc_free_predictor_t *predictor, uint64_t token,
                                     uint64_t id, uint64_t now);

#endif
