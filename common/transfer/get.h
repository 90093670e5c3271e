/*
 * The receive of a large message. The caller owns the get, fills its first part and starts it; it
 * is the engine's from then until `done` is called.
 */
#ifndef GPUIPC_TRANSFER_GET_H
#define GPUIPC_TRANSFER_GET_H

#include "transfer/fence.h"
#include "transfer/offer.h"

typedef struct gpuipc_get {
    gpuipc_peer_t *peer;
    char *local;
    uint64_t remote;
    uint64_t size;
    gpuipc_offer_t offer;
    /* It is for a window, so neither buffer was noted as posted (fence.h). */
    bool unposted;
    /* Copies the whole message straight from the peer's host memory, if it can. */
    bool (*read_peer)(struct gpuipc_get *get);
    /* If it has not `arrived`, the sender's buffer is untouched and can go another way. */
    void (*done)(struct gpuipc_get *get, bool arrived);

    /* The direct copy. Its item also keeps the get in the engine's lists. */
    gpuipc_op_t op;
    /* The device buffer in whose context we copy, and its gpu; NULL if there is none. */
    gpuipc_buffer_t buffer;
    gpuipc_gpu_t *gpu;
    gpuipc_fence_t local_fence;
    gpuipc_fence_t remote_fence;
    gpuipc_facts_t facts;
    gpuipc_path_t path;
    gpuipc_import_t *import;
    gpuipc_export_t ring;
    uint64_t drained;
    bool failed;
} gpuipc_get_t;

/*
 * May call `done` before it returns. False if the message would run past the end of the receiver's
 * device allocation; nothing has happened then.
 */
bool gpuipc_get_start(gpuipc_engine_t *engine, gpuipc_get_t *get);

/* The body of a GPUIPC_TAG_HANDLE record: the sender's answer about an export on request. */
typedef struct {
    uint64_t cookie;
    gpuipc_offer_t offer;
} gpuipc_answer_t;

void gpuipc_get_resume(gpuipc_engine_t *engine, const void *body);

/* For the other files of this directory. The first two are called under the lock. */
void gpuipc_gets_advance(gpuipc_engine_t *engine);
void gpuipc_get_finish(gpuipc_engine_t *engine, gpuipc_get_t *get);
int gpuipc_gets_report(gpuipc_engine_t *engine, gpuipc_fifo_t *finished);

/* NULL if the list is empty. */
static inline gpuipc_get_t *gpuipc_get_pop(gpuipc_fifo_t *gets)
{
    gpuipc_fifo_item_t *item = gpuipc_fifo_pop(gets);
    return item != NULL ? GPUIPC_CONTAINER(item, gpuipc_get_t, op.item) : NULL;
}

#endif
