#include "collective/scratch.h"

#include "util/size.h"

enum {
    /* Keeps every type whole, and the kernel's accesses wide. */
    CHUNK_ALIGNMENT = 256
};

static bool are_same_bytes(const gpuipc_call_t *call, int side, uint32_t a, uint32_t b)
{
    const gpuipc_span_t *spans = call->spans[side];
    const gpuipc_layout_t *layouts = call->layouts[side];
    return spans[a].bytes > 0 && memcmp(&spans[a], &spans[b], sizeof(*spans)) == 0 &&
           (!call->has_gaps[side] || memcmp(&layouts[a], &layouts[b], sizeof(*layouts)) == 0);
}

/*
 * Gives each span that goes through scratch a place, counted from 1, and returns how many there
 * are. Spans that are sent to several ranks share one. So do a reduction's input and output.
 */
static uint32_t assign_places(const gpuipc_call_t *call, const gpuipc_work_t *work,
                              const gpuipc_descriptor_t *own,
                              uint32_t places[GPUIPC_SIDES][GPUIPC_MOST_RANKS])
{
    uint32_t count = 0;
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        const gpuipc_span_t *spans = call->spans[side];
        for (uint32_t i = 0; i < work->turn->sequence->size && own->sides[side].in_scratch; i++) {
            uint32_t place = own->action.reduces ? places[GPUIPC_SEND][i] : 0;
            for (uint32_t earlier = 0; earlier < i && !own->action.reduces; earlier++) {
                place = are_same_bytes(call, side, earlier, i) ? places[side][earlier] : place;
            }
            places[side][i] = spans[i].bytes == 0 ? 0 : place != 0 ? place : ++count;
        }
    }
    return count;
}

bool gpuipc_scratch_lay_out(const gpuipc_call_t *call, const gpuipc_work_t *work, uint64_t size,
                            gpuipc_scratch_t *scratch, gpuipc_descriptor_t *own)
{
    uint32_t places[GPUIPC_SIDES][GPUIPC_MOST_RANKS] = {{0}};
    uint32_t count = assign_places(call, work, own, places);
    uint64_t stride = 0;
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        for (uint32_t i = 0; i < GPUIPC_MOST_RANKS; i++) {
            stride = places[side][i] != 0 ? gpuipc_max(stride, call->spans[side][i].bytes) : stride;
        }
    }
    if (count == 0) {
        return true;
    }
    stride = gpuipc_round_up(stride, CHUNK_ALIGNMENT);
    gpuipc_card_t *card = work->card;
    gpuipc_offer_t made = {0};
    if (!gpuipc_scratch_take(card, size, count * stride, scratch) ||
        !gpuipc_work_offer(work, &card->scratch, &made)) {
        return false;
    }
    if (scratch->span.bytes < count * stride) {
        stride = scratch->span.bytes / count / CHUNK_ALIGNMENT * CHUNK_ALIGNMENT;
        own->chunk_limit = stride;
        gpuipc_error_set("other collectives hold too much of the scratch memory");
    }
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        for (uint32_t i = 0; i < GPUIPC_MOST_RANKS; i++) {
            if (places[side][i] != 0) {
                own->sides[side].offer = made;
                own->sides[side].spans[i].address =
                    scratch->span.address + (places[side][i] - 1) * stride;
            }
        }
    }
    return stride > 0;
}

void gpuipc_scratch_copy(const gpuipc_call_t *call, const gpuipc_work_t *work, int side,
                         uint64_t round)
{
    if (!gpuipc_work_own_side(work, side)->in_scratch) {
        return;
    }
    const gpuipc_env_t *env = work->engine->env;
    const gpuipc_span_t *places = gpuipc_work_own_side(work, side)->spans;
    gpuipc_scope_t scope;
    gpuipc_workspace_enter(atomic_load(&work->card->workspace), &scope);
    uint64_t last_place = 0;
    gpuipc_layout_copies_t job;
    job.count = 0;
    for (uint32_t i = 0; i < work->turn->sequence->size; i++) {
        uint64_t bytes = gpuipc_work_bytes(work, places[i].bytes, round);
        char *place = (char *) (uintptr_t) places[i].address;
        char *buffer = (char *) (uintptr_t) call->spans[side][i].address + round * work->chunk;
        if (bytes > 0 && side == GPUIPC_RECEIVE && call->has_padding) {
            /* A reduction of one input is a copy that leaves the padding alone. */
            gpuipc_action_t action = call->action;
            action.form = GPUIPC_REDUCE_ALL;
            gpuipc_card_reduce(work->card, action,
                               &(gpuipc_reduction_t){.inputs = {(uintptr_t) place},
                                                     .outputs = {(uintptr_t) buffer},
                                                     .bytes = bytes,
                                                     .count = 1});
        } else if (bytes > 0 && places[i].address != last_place && call->has_gaps[side]) {
            last_place = places[i].address;
            gpuipc_work_add_packing(work, call, side, i, round, last_place, &job);
        } else if (bytes > 0 && places[i].address != last_place) {
            last_place = places[i].address;
            gpuipc_must(env,
                        side == GPUIPC_SEND
                            ? env->device->copy(place, buffer, bytes, work->card->stream)
                            : env->device->copy(buffer, place, bytes, work->card->stream),
                        "copy to or from scratch memory");
        }
    }
    gpuipc_work_launch_packings(work, &job);
    gpuipc_leave(env, &scope);
}
