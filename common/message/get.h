/*
 * Large messages: the sender makes an offer, and the receiver gets the data by the path that suits.
 * The caller owns a get, fills its first part and starts it; it is ours from then until `done` is
 * called. Any thread may call, and one thread at a time advances a get.
 */
#ifndef GPUIPC_MESSAGE_GET_H
#define GPUIPC_MESSAGE_GET_H

#include "message/burst.h"
#include "message/staging.h"
#include "message/write.h"

typedef struct gpuipc_messages gpuipc_messages_t;

typedef enum {
    GPUIPC_GET_BEHIND_DEFAULT_STREAM,
    /* Each peer has a bounded number of places for gets that need its help, and for others. */
    GPUIPC_GET_WAITING_TO_COPY,
    GPUIPC_GET_COPYING,
    /* The sender has been asked to copy. The get keeps the place that it took to do so itself. */
    GPUIPC_GET_AWAITING_WRITE,
    GPUIPC_GET_WAITING_TO_STAGE,
    GPUIPC_GET_STAGING,
} gpuipc_get_state_t;

typedef struct gpuipc_get {
    /* The caller sets its peer, local, remote, size and offer, and zeroes all that it does not. */
    gpuipc_remote_copy_t copy;
    /* Which of the two buffers were noted as posted (gpu/default_stream.h). */
    bool local_posted;
    bool remote_posted;
    /* The data has come in a record, and lies in our host memory. It is no message to count. */
    bool carried;
    /* May be NULL. Copies between host memory here and there in the copy's direction, if it can. */
    bool (*copy_host)(struct gpuipc_get *get, void *local, uint64_t remote, size_t size);
    /* If it has not `arrived`, the sender's buffer is untouched and can go another way. */
    void (*done)(struct gpuipc_get *get, bool arrived);

    gpuipc_messages_t *messages;
    gpuipc_get_state_t state;
    bool needs_sender;
    gpuipc_fifo_item_t item;
    gpuipc_prior_work_t prior_work[2];
    /* The caller may set `unmappable`. */
    gpuipc_facts_t facts;
    gpuipc_route_t *route;
    gpuipc_path_t path;
    gpuipc_pull_t pull;
    gpuipc_write_t write;
} gpuipc_get_t;

gpuipc_messages_t *gpuipc_messages_add(gpuipc_engine_t *engine);
/* They share the thread that watches a sender's copies. */
gpuipc_bursts_t *gpuipc_messages_add_bursts(gpuipc_messages_t *messages);

void gpuipc_message_offer(gpuipc_engine_t *engine, gpuipc_peer_t *peer, const void *address,
                          size_t size, gpuipc_offer_t *offer);

/*
 * May call `done` before it returns. False if the message would run past the end of the receiver's
 * device allocation; nothing has happened then.
 */
bool gpuipc_get_start(gpuipc_messages_t *messages, gpuipc_get_t *get);

#endif
