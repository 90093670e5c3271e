#include "window/served.h"

#include <inttypes.h>

enum {
    /* The smallest inbox takes such a record. */
    MOST_CARRIED = 4096
};

struct gpuipc_served {
    gpuipc_engine_t *engine;
    gpuipc_messages_t *messages;
    uint16_t put_tag;
    uint16_t put_done_tag;
};

/* The body of PUT, cut short after what is used. That of PUT_DONE is the cookie. */
typedef struct {
    uint64_t cookie;
    uint64_t address;
    uint64_t size;
    /* 0 if the record carries the data. */
    uint64_t source;
    union {
        gpuipc_offer_t offer;
        char data[MOST_CARRIED];
    };
} put_t;

/* The target's side of a put. */
typedef struct {
    gpuipc_get_t get;
    gpuipc_served_t *served;
    gpuipc_peer_t *origin;
    uint64_t cookie;
    char data[];
} fetch_t;

void gpuipc_access_must_arrive(const gpuipc_env_t *env, const gpuipc_get_t *access, bool arrived)
{
    if (!arrived) {
        gpuipc_fatal(&env->report, "cannot put or get %" PRIu64 " bytes: %s", access->copy.size,
                     gpuipc_error());
    }
}

static void start_get(const gpuipc_served_t *served, gpuipc_get_t *get)
{
    if (!gpuipc_get_start(served->messages, get)) {
        gpuipc_error_set("they run past the end of the window's device allocation");
        gpuipc_access_must_arrive(served->engine->env, get, false);
    }
}

void gpuipc_served_start(gpuipc_served_t *served, gpuipc_get_t *access)
{
    gpuipc_remote_copy_t *copy = &access->copy;
    if (!copy->writes) {
        if (copy->offer.source == GPUIPC_SOURCE_EXPORTED) {
            copy->offer.source = GPUIPC_SOURCE_WITHHELD;
        }
        start_get(served, access);
        return;
    }
    bool carries = copy->buffer.kind == GPUIPC_MEMORY_HOST && copy->size <= MOST_CARRIED;
    put_t put;
    put.cookie = (uintptr_t) access;
    put.address = copy->remote;
    put.size = copy->size;
    put.source = carries ? 0 : (uintptr_t) copy->local;
    if (carries) {
        memcpy(put.data, copy->local, copy->size);
    } else {
        gpuipc_message_offer(served->engine, copy->peer, copy->local, copy->size, &put.offer);
    }
    gpuipc_channel_send(&served->engine->channel, copy->peer, served->put_tag, &put,
                        offsetof(put_t, data) + (carries ? put.size : sizeof(put.offer)));
}

static void fetched(gpuipc_get_t *get, bool arrived)
{
    fetch_t *fetch = GPUIPC_CONTAINER(get, fetch_t, get);
    gpuipc_engine_t *engine = fetch->served->engine;
    gpuipc_access_must_arrive(engine->env, get, arrived);
    gpuipc_channel_send(&engine->channel, fetch->origin, fetch->served->put_done_tag,
                        &fetch->cookie, sizeof(fetch->cookie));
    free(fetch);
}

static bool read_carried(gpuipc_get_t *get)
{
    memcpy(get->copy.local, GPUIPC_CONTAINER(get, fetch_t, get)->data, get->copy.size);
    return true;
}

/* Carried data reaches a device through our own host ring, so that progress need not wait for it.
 */
static void serve_put(void *state, const gpuipc_received_t *record)
{
    gpuipc_served_t *served = state;
    gpuipc_node_t *node = &served->engine->node;
    const put_t *put = record->body;
    bool carried = put->source == 0;
    fetch_t *fetch =
        gpuipc_must_allocate(served->engine->env, sizeof(*fetch) + (carried ? put->size : 0));
    *fetch = (fetch_t){.get = {.copy = {.peer = record->peer,
                                        .local = (char *) (uintptr_t) put->address,
                                        .remote = put->source,
                                        .size = put->size},
                               .carried = carried,
                               .done = fetched},
                       .served = served,
                       .origin = record->peer,
                       .cookie = put->cookie};
    if (carried) {
        fetch->get.copy.peer = gpuipc_node_add(node, &node->address, sizeof(node->address));
        fetch->get.copy.remote = (uintptr_t) memcpy(fetch->data, put->data, put->size);
        fetch->get.copy.offer.source = GPUIPC_SOURCE_HOST;
        fetch->get.read_peer = read_carried;
        gpuipc_access_must_arrive(served->engine->env, &fetch->get, fetch->get.copy.peer != NULL);
    } else {
        fetch->get.copy.offer = put->offer;
    }
    start_get(served, &fetch->get);
}

static void put_done(void *state, const gpuipc_received_t *record)
{
    (void) state;
    gpuipc_get_t *access = (gpuipc_get_t *) (uintptr_t) * (const uint64_t *) record->body;
    access->done(access, true);
}

gpuipc_served_t *gpuipc_served_add(gpuipc_engine_t *engine, gpuipc_messages_t *messages)
{
    gpuipc_served_t *served =
        gpuipc_engine_add_feature(engine, (gpuipc_feature_t){0}, sizeof(*served));
    gpuipc_channel_t *channel = &engine->channel;
    served->engine = engine;
    served->messages = messages;
    served->put_tag = gpuipc_channel_register(channel, (gpuipc_handler_t){serve_put, served});
    served->put_done_tag = gpuipc_channel_register(channel, (gpuipc_handler_t){put_done, NULL});
    return served;
}
