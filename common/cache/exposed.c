#include "cache/exposed.h"

#include "util/hash.h"

enum {
    ROWS = 128,
    IN_ROW = 16,
    USE_FLAGS = 4096
};

typedef struct {
    _Atomic uint64_t ids[ROWS][IN_ROW];
    /* By the hash of the owner and the id. None is ever cleared. */
    _Atomic bool used[USE_FLAGS];
} list_t;

void gpuipc_exposed_init(gpuipc_exposed_t *exposed, gpuipc_node_t *node)
{
    exposed->node = node;
    exposed->in_segments = gpuipc_node_reserve_in_segments(node, sizeof(list_t));
}

static _Atomic uint64_t *row_of(const gpuipc_exposed_t *exposed, gpuipc_segment_t *owner,
                                uint64_t id)
{
    list_t *list = gpuipc_segment_room(owner, exposed->in_segments);
    return list->ids[gpuipc_hash_of(id, 0) % ROWS];
}

static _Atomic bool *flag_of(const gpuipc_exposed_t *exposed, gpuipc_segment_t *user,
                             uint64_t owner, uint64_t id)
{
    list_t *list = gpuipc_segment_room(user, exposed->in_segments);
    return &list->used[gpuipc_hash_of(owner, id) % USE_FLAGS];
}

static bool has(_Atomic uint64_t *row, uint64_t id)
{
    for (size_t i = 0; i < IN_ROW; i++) {
        if (atomic_load(&row[i]) == id) {
            return true;
        }
    }
    return false;
}

bool gpuipc_exposed_add(const gpuipc_exposed_t *exposed, uint64_t id)
{
    _Atomic uint64_t *row = row_of(exposed, exposed->node->segment, id);
    bool listed = has(row, id);
    for (size_t i = 0; i < IN_ROW && !listed; i++) {
        uint64_t empty = 0;
        listed = atomic_compare_exchange_strong(&row[i], &empty, id);
    }
    return listed;
}

/* Two threads may each have listed it. */
void gpuipc_exposed_remove(const gpuipc_exposed_t *exposed, uint64_t id)
{
    _Atomic uint64_t *row = row_of(exposed, exposed->node->segment, id);
    for (size_t i = 0; i < IN_ROW; i++) {
        if (atomic_load(&row[i]) == id) {
            atomic_store(&row[i], 0);
        }
    }
}

/* A user has attached our segment, and so we have attached its. */
bool gpuipc_exposed_may_be_used_by(const gpuipc_exposed_t *exposed, gpuipc_peer_t *peer,
                                   uint64_t id)
{
    gpuipc_segment_t *segment = atomic_load(&peer->segment);
    return segment != NULL &&
           atomic_load(flag_of(exposed, segment, exposed->node->address.token, id));
}

bool gpuipc_exposed_use(const gpuipc_exposed_t *exposed, gpuipc_peer_t *owner, uint64_t id)
{
    gpuipc_segment_t *segment = gpuipc_node_attach(exposed->node, owner);
    _Atomic bool *used = flag_of(exposed, exposed->node->segment, owner->address.token, id);
    if (!atomic_load(used)) {
        atomic_store(used, true);
    }
    return segment != NULL && has(row_of(exposed, segment, id), id);
}
