/* Which way a large message, a put or a get goes. A pure function of what is known. */
#ifndef GPUIPC_REMOTE_PATH_H
#define GPUIPC_REMOTE_PATH_H

#include "device/place.h"
#include "util/settings.h"

typedef enum {
    GPUIPC_PATH_HOST,
    GPUIPC_PATH_DIRECT,
    GPUIPC_PATH_STAGED,
    GPUIPC_PATH_HOST_STAGED,
} gpuipc_path_t;

/* What its owner says of a buffer. */
typedef enum {
    GPUIPC_SOURCE_HOST,
    GPUIPC_SOURCE_EXPORTED,
    /* Pools, managed memory, VMM. */
    GPUIPC_SOURCE_UNEXPORTABLE,
    GPUIPC_SOURCE_EXPORT_FAILED,
    /* The sender's settings: it exports only its rings, or it uses no IPC at all. */
    GPUIPC_SOURCE_WITHHELD,
    GPUIPC_SOURCE_NO_IPC,
} gpuipc_source_t;

typedef struct {
    uint64_t size;
    gpuipc_source_t source;
    gpuipc_link_kind_t link;
    bool to_device;
    bool to_self;
    /* Both buffers are on one card, on which the processes take turns. */
    bool takes_turns;
    /* No other large message from this peer is under way, or likely to follow at once. */
    bool alone;
    /* A kernel will spread it over blocks with gaps. */
    bool is_scattered;
    /* The driver maps nothing between these two devices. */
    bool no_peer_access;
    /* The cache has no room for the source, or mapping it or copying from it failed. */
    bool unmappable;
    bool no_ring;
    /* A put or get. Only the direct path spares it the target, so it takes that whenever it can. */
    bool one_sided;
} gpuipc_facts_t;

gpuipc_path_t gpuipc_choose_path(const gpuipc_settings_t *settings, const gpuipc_facts_t *facts);

/* Whether a message between devices goes through the host because that is the fastest way. */
bool gpuipc_path_bounces(const gpuipc_settings_t *settings, const gpuipc_facts_t *facts);

/* Whether it does so because of the link between the two. */
bool gpuipc_path_avoids_link(const gpuipc_settings_t *settings, const gpuipc_facts_t *facts);

/* Whether the sender of a direct message is asked to make the copy. */
bool gpuipc_path_is_written(const gpuipc_settings_t *settings, const gpuipc_facts_t *facts);

const char *gpuipc_path_name(gpuipc_path_t path);

#endif
