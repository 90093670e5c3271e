#include "transfer/served.h"

#include "transfer/blocking.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* The smallest inbox takes such a record. */
    MOST_INLINE = 4096
};

/* It is followed by the data if `source` is 0, and otherwise by the offer of that address. */
typedef struct {
    uint64_t cookie;
    uint64_t address;
    uint64_t size;
    uint64_t source;
} put_t;

typedef struct {
    gpuipc_fifo_item_t item;
    gpuipc_peer_t *peer;
    uint16_t tag;
    size_t size;
    char body[];
} letter_t;

/* The question has no region yet. */
typedef struct {
    uint64_t cookie;
    uint64_t address;
    uint64_t size;
    gpuipc_region_t region;
} exposure_t;

/* The target's side of a put. */
typedef struct {
    gpuipc_get_t get;
    gpuipc_engine_t *engine;
    uint64_t cookie;
} fetch_t;

static void *allocate(const gpuipc_engine_t *engine, size_t size)
{
    void *memory = malloc(size);
    if (memory == NULL) {
        gpuipc_fatal(&engine->env->report, "out of memory");
    }
    return memory;
}

void gpuipc_served_post(gpuipc_engine_t *engine, gpuipc_peer_t *peer, uint16_t tag,
                        const void *body, size_t size)
{
    if (gpuipc_engine_post(engine, peer, tag, body, size)) {
        return;
    }
    letter_t *letter = allocate(engine, sizeof(*letter) + size);
    *letter = (letter_t){.peer = peer, .tag = tag, .size = size};
    memcpy(letter->body, body, size);
    atomic_fetch_add(&engine->work, 1);
    pthread_mutex_lock(&engine->lock);
    gpuipc_fifo_push(&engine->letters, &letter->item);
    pthread_mutex_unlock(&engine->lock);
}

void gpuipc_served_resend(gpuipc_engine_t *engine)
{
    gpuipc_fifo_t letters = gpuipc_fifo_take(&engine->letters);
    for (gpuipc_fifo_item_t *item = NULL; (item = gpuipc_fifo_pop(&letters)) != NULL;) {
        letter_t *letter = GPUIPC_CONTAINER(item, letter_t, item);
        if (gpuipc_engine_post(engine, letter->peer, letter->tag, letter->body, letter->size)) {
            free(letter);
            atomic_fetch_sub(&engine->work, 1);
        } else {
            gpuipc_fifo_push(&engine->letters, item);
        }
    }
}

void gpuipc_served_abandon(gpuipc_engine_t *engine)
{
    for (gpuipc_fifo_item_t *item = NULL; (item = gpuipc_fifo_pop(&engine->letters)) != NULL;) {
        free(GPUIPC_CONTAINER(item, letter_t, item));
    }
}

/* The origin has tried that. */
static bool cannot_read(gpuipc_get_t *get)
{
    (void) get;
    return false;
}

/* Unlike a message, an access has no other way to go. */
static void check_arrival(const gpuipc_engine_t *engine, const gpuipc_get_t *get, bool arrived)
{
    if (!arrived) {
        gpuipc_fatal(&engine->env->report, "cannot put or get %" PRIu64 " bytes: %s", get->size,
                     gpuipc_error());
    }
}

static void start_get(gpuipc_engine_t *engine, gpuipc_get_t *get)
{
    get->read_peer = cannot_read;
    get->unposted = true;
    if (!gpuipc_get_start(engine, get)) {
        gpuipc_error_set("they run past the end of the window's device allocation");
        check_arrival(engine, get, false);
    }
}

static void got(gpuipc_get_t *get, bool arrived)
{
    gpuipc_access_t *access = GPUIPC_CONTAINER(get, gpuipc_access_t, get);
    check_arrival(access->engine, get, arrived);
    access->done(access);
}

static void ask_to_put(gpuipc_engine_t *engine, gpuipc_access_t *access, bool from_host)
{
    struct {
        put_t put;
        union {
            gpuipc_offer_t offer;
            char data[MOST_INLINE];
        };
    } body;
    body.put =
        (put_t){.cookie = (uintptr_t) access, .address = access->remote, .size = access->size};
    size_t size = access->size;
    if (from_host && size <= MOST_INLINE) {
        memcpy(body.data, access->local, size);
    } else {
        size = sizeof(body.offer);
        body.put.source = (uintptr_t) access->local;
        gpuipc_offer(engine, access->peer, access->local, access->size, &body.offer);
    }
    gpuipc_served_post(engine, access->peer, GPUIPC_TAG_PUT, &body, sizeof(body.put) + size);
}

void gpuipc_served_start(gpuipc_engine_t *engine, gpuipc_access_t *access, bool from_host)
{
    if (access->writes) {
        ask_to_put(engine, access, from_host);
        return;
    }
    access->engine = engine;
    access->get = (gpuipc_get_t){.peer = access->peer,
                                 .local = access->local,
                                 .remote = access->remote,
                                 .size = access->size,
                                 .offer = access->region.offer,
                                 .done = got};
    if (access->get.offer.source == GPUIPC_SOURCE_EXPORTED) {
        access->get.offer.source = GPUIPC_SOURCE_WITHHELD;
        access->get.offer.on_request = false;
    }
    start_get(engine, &access->get);
}

static void fetched(gpuipc_get_t *get, bool arrived)
{
    fetch_t *fetch = GPUIPC_CONTAINER(get, fetch_t, get);
    check_arrival(fetch->engine, get, arrived);
    gpuipc_served_post(fetch->engine, get->peer, GPUIPC_TAG_PUT_DONE, &fetch->cookie,
                       sizeof(fetch->cookie));
    free(fetch);
}

void gpuipc_served_put(gpuipc_engine_t *engine, gpuipc_peer_t *origin, const void *body,
                       size_t size)
{
    put_t put;
    memcpy(&put, body, sizeof(put));
    const char *rest = (const char *) body + sizeof(put);
    char *address = (char *) (uintptr_t) put.address;
    if (put.source == 0) {
        gpuipc_blocking_copy(engine, address, rest, size - sizeof(put));
        gpuipc_blocking_finish(engine);
        gpuipc_served_post(engine, origin, GPUIPC_TAG_PUT_DONE, &put.cookie, sizeof(put.cookie));
        return;
    }
    fetch_t *fetch = allocate(engine, sizeof(*fetch));
    *fetch = (fetch_t){.get = {.peer = origin,
                               .local = address,
                               .remote = put.source,
                               .size = put.size,
                               .done = fetched},
                       .engine = engine,
                       .cookie = put.cookie};
    memcpy(&fetch->get.offer, rest, sizeof(fetch->get.offer));
    start_get(engine, &fetch->get);
}

void gpuipc_served_put_done(const void *body)
{
    uint64_t cookie = 0;
    memcpy(&cookie, body, sizeof(cookie));
    gpuipc_access_t *access = (gpuipc_access_t *) (uintptr_t) cookie;
    access->done(access);
}

void gpuipc_served_ask_for_region(gpuipc_engine_t *engine, gpuipc_access_t *access)
{
    const exposure_t question = {
        .cookie = (uintptr_t) access, .address = access->remote, .size = access->size};
    gpuipc_served_post(engine, access->peer, GPUIPC_TAG_EXPOSE, &question, sizeof(question));
}

void gpuipc_served_expose(gpuipc_engine_t *engine, gpuipc_peer_t *origin, const void *body)
{
    exposure_t answer;
    memcpy(&answer, body, sizeof(answer));
    gpuipc_region_answer(engine, origin, (void *) (uintptr_t) answer.address, answer.size,
                         &answer.region);
    gpuipc_served_post(engine, origin, GPUIPC_TAG_EXPOSED, &answer, sizeof(answer));
}

void gpuipc_served_exposed(gpuipc_engine_t *engine, const void *body)
{
    exposure_t answer;
    memcpy(&answer, body, sizeof(answer));
    gpuipc_access_t *access = (gpuipc_access_t *) (uintptr_t) answer.cookie;
    access->region = answer.region;
    gpuipc_access_start(engine, access);
}
