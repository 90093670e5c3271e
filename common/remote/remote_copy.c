#include "remote/remote_copy.h"

#include "util/thread.h"

/* Of a datatype in a put or get. A larger one repays a copy of its own. */
enum {
    LARGEST_BLOCK = 16384
};

/* A refusal may have been about one allocation, so it is put to the test again now and then. */
#define REFUSAL_LIFETIME (10000 * GPUIPC_MILLISECOND)

/* The body of ASK. That of ANSWER is an offer. */
typedef struct {
    uint64_t address;
    uint64_t size;
} question_t;

static void answer(void *state, const gpuipc_received_t *record)
{
    gpuipc_remote_t *remote = state;
    const question_t *question = record->body;
    const void *address = (void *) (uintptr_t) question->address;
    gpuipc_buffer_t buffer;
    gpuipc_offer_t offer;
    gpuipc_query(remote->cache->env, address, &buffer);
    gpuipc_offer_make(remote->cache, remote->gpus, record->peer, &buffer, address, question->size,
                      true, &offer);
    gpuipc_channel_send(remote->channel, record->peer, remote->answer_tag, &offer, sizeof(offer));
}

/* The first of the copies that wait in the peer is the one that asked. */
static void take_answer(void *state, const gpuipc_received_t *record)
{
    gpuipc_remote_t *remote = state;
    gpuipc_lock(&remote->lock);
    gpuipc_fifo_t waiting = gpuipc_fifo_take(gpuipc_peer_room(record->peer, remote->in_peers));
    GPUIPC_CONTAINER(waiting.first, gpuipc_remote_copy_t, op.item)->offer =
        *(const gpuipc_offer_t *) record->body;
    gpuipc_fifo_append(&remote->answered, waiting);
    atomic_store(&remote->has_answered, true);
    gpuipc_unlock(&remote->lock);
}

void gpuipc_remote_resume(gpuipc_remote_t *remote)
{
    if (atomic_exchange(&remote->has_answered, false)) {
        gpuipc_lock(&remote->lock);
        gpuipc_fifo_t answered = gpuipc_fifo_take(&remote->answered);
        gpuipc_unlock(&remote->lock);
        for (gpuipc_remote_copy_t *copy = NULL;
             (copy = GPUIPC_FIFO_POP(&answered, gpuipc_remote_copy_t, op.item)) != NULL;) {
            copy->answered(copy);
        }
    }
}

void gpuipc_remote_init(gpuipc_remote_t *remote)
{
    gpuipc_channel_t *channel = remote->channel;
    remote->ask_tag = gpuipc_channel_register(channel, (gpuipc_handler_t){answer, remote});
    remote->answer_tag = gpuipc_channel_register(channel, (gpuipc_handler_t){take_answer, remote});
    remote->in_peers = gpuipc_node_reserve_in_peers(channel->node, sizeof(gpuipc_fifo_t));
    gpuipc_lock_init(&remote->lock, GPUIPC_LOCK_QUEUE);
}

/* Room is made only by the copy that asks, and before it does, so that no handle goes unopened. */
static gpuipc_remote_outcome_t ask(gpuipc_remote_t *remote, gpuipc_remote_copy_t *copy,
                                   const gpuipc_wanted_t *wanted)
{
    gpuipc_fifo_t *waiting = gpuipc_peer_room(wanted->peer, remote->in_peers);
    question_t question = {.address = copy->remote, .size = copy->size};
    gpuipc_lock(&remote->lock);
    if (waiting->first == NULL) {
        gpuipc_unlock(&remote->lock);
        if (!gpuipc_imports_make_room(&remote->cache->imports, wanted)) {
            return GPUIPC_REMOTE_NO_ROOM;
        }
        gpuipc_lock(&remote->lock);
    }
    bool is_first = waiting->first == NULL;
    gpuipc_fifo_push(waiting, &copy->op.item);
    gpuipc_unlock(&remote->lock);
    if (is_first) {
        gpuipc_channel_send(remote->channel, wanted->peer, remote->ask_tag, &question,
                            sizeof(question));
    }
    return GPUIPC_REMOTE_ASKING;
}

gpuipc_remote_outcome_t gpuipc_remote_map(gpuipc_remote_t *remote, gpuipc_remote_copy_t *copy)
{
    const gpuipc_workspace_t *workspace = copy->workspace;
    copy->imports = &remote->cache->imports;
    gpuipc_route_t *route =
        gpuipc_route_to(remote->routes, copy->peer, workspace, &copy->offer.device);
    if (gpuipc_route_is_refused(route)) {
        gpuipc_error_set("the driver does not map memory between the two devices");
        return GPUIPC_REMOTE_OPEN_FAILED;
    }
    const gpuipc_wanted_t wanted = {.peer = copy->peer,
                                    .exported = &copy->offer.export,
                                    .context = &workspace->context,
                                    .is_ring = copy->is_ring,
                                    .evicts_nothing = copy->evicts_nothing};
    if (copy->offer.on_request) {
        copy->import = gpuipc_imports_find(copy->imports, &wanted);
        return copy->import != NULL ? GPUIPC_REMOTE_STARTED : ask(remote, copy, &wanted);
    }
    gpuipc_import_result_t result = gpuipc_cache_import(remote->cache, &wanted, &copy->import);
    if (result == GPUIPC_IMPORT_MAPPED) {
        atomic_store_explicit(&route->has_worked, true, memory_order_relaxed);
        return GPUIPC_REMOTE_STARTED;
    }
    copy->import = NULL;
    if (result == GPUIPC_IMPORT_REFUSED) {
        atomic_store(&route->refused_until, gpuipc_now() + REFUSAL_LIFETIME);
    } else if (result == GPUIPC_IMPORT_NO_PEER_ACCESS) {
        atomic_store(&route->refused_until, UINT64_MAX);
    }
    return result == GPUIPC_IMPORT_NO_ROOM ? GPUIPC_REMOTE_NO_ROOM : GPUIPC_REMOTE_OPEN_FAILED;
}

static void put_import(gpuipc_remote_copy_t *copy)
{
    if (copy->import != NULL) {
        gpuipc_imports_put(copy->imports, copy->import);
        copy->import = NULL;
    }
}

/* The mapping is put before the owner hears of the end, so that its free finds it idle. */
static void ended(gpuipc_op_t *op)
{
    gpuipc_remote_copy_t *copy = GPUIPC_CONTAINER(op, gpuipc_remote_copy_t, op);
    put_import(copy);
    copy->ended(copy);
}

static void submit_scatter(gpuipc_remote_copy_t *copy, uint32_t stream, const char *there)
{
    gpuipc_scatter_t *scatter = copy->scatter;
    const gpuipc_layout_copy_t packing =
        gpuipc_packed_copy(scatter->layout, scatter->address, (uintptr_t) there, copy->size, true);
    gpuipc_count_one(copy->workspace->env, GPUIPC_COUNT_PACKED_RECEIVES);
    gpuipc_count_one(copy->workspace->env, GPUIPC_COUNT_DIRECT_SCATTERS);
    atomic_store(&scatter->done, true);
    copy->op.ended = ended;
    gpuipc_workspace_submit_packing(copy->workspace, stream, &copy->op, &packing,
                                    &copy->offer.device);
}

bool gpuipc_remote_copy_submit(gpuipc_remote_copy_t *copy, uint32_t stream, char *there,
                               bool for_kernel)
{
    if (copy->scatter != NULL) {
        submit_scatter(copy, stream, there);
        return true;
    }
    const gpuipc_copy_t plain = {.to = copy->writes ? there : copy->local,
                                 .from = copy->writes ? copy->local : there,
                                 .size = copy->size,
                                 .for_kernel = for_kernel,
                                 .may_linger =
                                     copy->import != NULL &&
                                     gpuipc_workspace_kernel_reaches(copy->workspace, &copy->buffer,
                                                                     &copy->offer.device, true),
                                 .remote = copy->import != NULL ? &copy->offer.device : NULL};
    copy->op.ended = ended;
    return gpuipc_workspace_submit(copy->workspace, stream, &copy->op, &plain) == GPUIPC_OK;
}

gpuipc_remote_outcome_t gpuipc_remote_copy_start(gpuipc_remote_t *remote,
                                                 gpuipc_remote_copy_t *copy, uint32_t stream)
{
    gpuipc_remote_outcome_t outcome = gpuipc_remote_map(remote, copy);
    if (outcome != GPUIPC_REMOTE_STARTED) {
        return outcome;
    }
    char *there = copy->import->base + (copy->remote - copy->offer.export.base);
    if (!gpuipc_remote_copy_submit(copy, stream, there,
                                   gpuipc_workspace_kernel_reaches(
                                       copy->workspace, &copy->buffer, &copy->offer.device,
                                       copy->offer.for_window && copy->size <= LARGEST_BLOCK))) {
        put_import(copy);
        return GPUIPC_REMOTE_COPY_FAILED;
    }
    return outcome;
}

void gpuipc_remote_count_fallback(const gpuipc_env_t *env, gpuipc_remote_outcome_t outcome)
{
    if (outcome == GPUIPC_REMOTE_NO_ROOM) {
        gpuipc_count_one(env, GPUIPC_COUNT_FALLBACK_CACHE_FULL);
        return;
    }
    gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "no direct copy: %s", gpuipc_error());
    gpuipc_count_one(env, outcome == GPUIPC_REMOTE_COPY_FAILED ? GPUIPC_COUNT_FALLBACK_COPY_FAILED
                                                               : GPUIPC_COUNT_FALLBACK_OPEN_FAILED);
}
