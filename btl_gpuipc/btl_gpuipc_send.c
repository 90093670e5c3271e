/* Headers, small messages and fragments, which travel in the receiver's inbox. */
#include "btl_gpuipc.h"

#include "util/size.h"
#include "util/thread.h"

#include <stdlib.h>
#include <string.h>

/*
 * Fragments come from malloc. Open MPI's free lists are inlined, with atomics that differ from one
 * build of it to the next.
 */
typedef struct {
    mca_btl_base_descriptor_t super;
    /* The second is the program's own buffer, where that is contiguous host memory. */
    mca_btl_base_segment_t segments[2];
    mca_btl_gpuipc_endpoint_t *endpoint;
    mca_btl_base_tag_t tag;
    gpuipc_fifo_item_t item;
    alignas(16) unsigned char bytes[];
} frag_t;

mca_btl_base_descriptor_t *mca_btl_gpuipc_alloc(mca_btl_base_module_t *btl,
                                                mca_btl_gpuipc_endpoint_t *endpoint, uint8_t order,
                                                size_t size, uint32_t flags)
{
    (void) order;
    if (!atomic_load_explicit(&endpoint->announced, memory_order_relaxed)) {
        mca_btl_gpuipc_endpoint_announce(endpoint);
    }
    frag_t *frag = size <= btl->btl_max_send_size ? malloc(sizeof(frag_t) + size) : NULL;
    if (frag == NULL) {
        return NULL;
    }
    frag->super = (mca_btl_base_descriptor_t){.des_segments = frag->segments,
                                              .des_segment_count = 1,
                                              .des_flags = flags,
                                              .order = MCA_BTL_NO_ORDER};
    frag->segments[0] = (mca_btl_base_segment_t){.seg_addr.pval = frag->bytes, .seg_len = size};
    return &frag->super;
}

int mca_btl_gpuipc_free(mca_btl_base_module_t *btl, mca_btl_base_descriptor_t *descriptor)
{
    (void) btl;
    free(descriptor);
    return OPAL_SUCCESS;
}

/* Counts `size` bytes of a message, from `position` on. */
static void count_sent(const opal_convertor_t *convertor, size_t position, size_t size)
{
    gpuipc_counters_t *counters = &mca_btl_gpuipc.counters;
    gpuipc_counter_t messages = GPUIPC_COUNT_HOST_MESSAGES;
    gpuipc_counter_t bytes = GPUIPC_COUNT_HOST_BYTES;
    if (opal_convertor_on_device(convertor)) {
        bool eager = size == convertor->local_size && size < mca_btl_gpuipc.device_eager_limit;
        messages = eager ? GPUIPC_COUNT_EAGER_MESSAGES : GPUIPC_COUNT_HOST_STAGED_MESSAGES;
        bytes = eager ? GPUIPC_COUNT_EAGER_BYTES : GPUIPC_COUNT_HOST_STAGED_BYTES;
        gpuipc_count(counters, GPUIPC_COUNT_FALLBACK_FRAGMENTED, !eager && position == 0);
    }
    gpuipc_count(counters, messages, position == 0);
    gpuipc_count(counters, bytes, size);
}

/* Returns how much it packed: no more than `size`, in whole elements. */
static size_t pack(opal_convertor_t *convertor, void *to, size_t size)
{
    struct iovec vector = {.iov_base = to, .iov_len = size};
    uint32_t count = 1;
    if (opal_convertor_pack(convertor, &vector, &count, &size) < 0) {
        gpuipc_fatal(&mca_btl_gpuipc.env.report, "Open MPI could not pack a message");
    }
    return size;
}

static size_t pack_in_batches(opal_convertor_t *convertor, void *to, size_t size)
{
    mca_btl_gpuipc_batch_t batch = {.blocks = {.fragment = to, .size = size}};
    mca_btl_gpuipc_batch_begin(&batch);
    size = pack(convertor, to, size);
    mca_btl_gpuipc_batch_end(&batch);
    return size;
}

mca_btl_base_descriptor_t *mca_btl_gpuipc_prepare_src(mca_btl_base_module_t *btl,
                                                      mca_btl_gpuipc_endpoint_t *endpoint,
                                                      opal_convertor_t *convertor, uint8_t order,
                                                      size_t reserve, size_t *size, uint32_t flags)
{
    *size = gpuipc_min(*size, btl->btl_max_send_size - reserve);
    bool in_place = !opal_convertor_need_buffers(convertor) && !opal_convertor_on_device(convertor);
    frag_t *frag = (frag_t *) mca_btl_gpuipc_alloc(btl, endpoint, order,
                                                   reserve + (in_place ? 0 : *size), flags);
    if (frag == NULL) {
        return NULL;
    }
    size_t position = convertor->bConverted;
    if (in_place) {
        opal_convertor_get_current_pointer(convertor, &frag->segments[1].seg_addr.pval);
        frag->segments[1].seg_len = *size;
        frag->super.des_segment_count = 2;
    } else {
        *size = pack_in_batches(convertor, frag->bytes + reserve, *size);
        frag->segments[0].seg_len = reserve + *size;
    }
    if (*size > 0) {
        count_sent(convertor, position, *size);
    }
    return &frag->super;
}

static void deliver(mca_btl_gpuipc_endpoint_t *from, mca_btl_base_tag_t tag,
                    mca_btl_base_segment_t *segments, size_t segment_count)
{
    const mca_btl_base_segment_t *last = &segments[segment_count - 1];
    mca_btl_gpuipc_batch_t batch = {
        .blocks = {.fragment = last->seg_addr.pval, .size = last->seg_len, .scatters = true},
        .tag = tag,
        .segments = segments,
        .segment_count = segment_count};
    mca_btl_gpuipc_batch_begin(&batch);
    mca_btl_gpuipc_series_deliver(&mca_btl_gpuipc.super, from, tag, segments, segment_count);
    mca_btl_gpuipc_batch_end(&batch);
}

void mca_btl_gpuipc_deliver(gpuipc_peer_t *peer, uint8_t tag, void *body, size_t size)
{
    mca_btl_base_segment_t segment = {.seg_addr.pval = body, .seg_len = size};
    deliver(peer != NULL ? atomic_load(&peer->endpoint) : NULL, tag, &segment, 1);
}

static bool post(const frag_t *frag)
{
    size_t first = frag->segments[0].seg_len;
    size_t second = frag->super.des_segment_count > 1 ? frag->segments[1].seg_len : 0;
    gpuipc_reservation_t reservation;
    if (!gpuipc_engine_reserve(mca_btl_gpuipc.engine, frag->endpoint->peer, frag->tag,
                               first + second, &reservation)) {
        return false;
    }
    memcpy(reservation.body, frag->segments[0].seg_addr.pval, first);
    if (second > 0) {
        memcpy((char *) reservation.body + first, frag->segments[1].seg_addr.pval, second);
    }
    gpuipc_queue_publish(&reservation);
    return true;
}

static void complete(frag_t *frag)
{
    mca_btl_base_descriptor_t *descriptor = &frag->super;
    uint32_t flags = descriptor->des_flags;
    if ((flags & MCA_BTL_DES_SEND_ALWAYS_CALLBACK) != 0 && descriptor->des_cbfunc != NULL) {
        descriptor->des_cbfunc(&mca_btl_gpuipc.super, frag->endpoint, descriptor, OPAL_SUCCESS);
    }
    if ((flags & MCA_BTL_DES_FLAGS_BTL_OWNERSHIP) != 0) {
        (void) mca_btl_gpuipc_free(&mca_btl_gpuipc.super, descriptor);
    }
}

/* ob1 retries a refused send only when another completes, so we keep what does not fit. */
int mca_btl_gpuipc_send(mca_btl_base_module_t *btl, mca_btl_gpuipc_endpoint_t *endpoint,
                        mca_btl_base_descriptor_t *descriptor, mca_btl_base_tag_t tag)
{
    (void) btl;
    frag_t *frag = (frag_t *) descriptor;
    frag->endpoint = endpoint;
    frag->tag = tag;
    if (endpoint->is_self) {
        deliver(endpoint, tag, frag->segments, descriptor->des_segment_count);
    } else if (atomic_load_explicit(&endpoint->has_backlog, memory_order_relaxed) || !post(frag)) {
        descriptor->des_flags |= MCA_BTL_DES_SEND_ALWAYS_CALLBACK;
        pthread_mutex_lock(&mca_btl_gpuipc.lock);
        gpuipc_fifo_push(&endpoint->backlog, &frag->item);
        if (!atomic_exchange(&endpoint->has_backlog, true)) {
            atomic_fetch_add(&mca_btl_gpuipc.backlogs, 1);
        }
        pthread_mutex_unlock(&mca_btl_gpuipc.lock);
        return OPAL_SUCCESS;
    }
    complete(frag);
    return 1;
}

int mca_btl_gpuipc_send_backlogs(void)
{
    mca_btl_gpuipc_module_t *module = &mca_btl_gpuipc;
    if (pthread_mutex_trylock(&module->lock) != 0) {
        return 0;
    }
    gpuipc_fifo_t sent = {0};
    for (mca_btl_gpuipc_endpoint_t *endpoint = module->endpoints; endpoint != NULL;
         endpoint = endpoint->next) {
        gpuipc_fifo_t *backlog = &endpoint->backlog;
        while (backlog->first != NULL && post(GPUIPC_CONTAINER(backlog->first, frag_t, item))) {
            gpuipc_fifo_push(&sent, gpuipc_fifo_pop(backlog));
            if (backlog->first == NULL) {
                atomic_store(&endpoint->has_backlog, false);
                atomic_fetch_sub(&module->backlogs, 1);
            }
        }
    }
    pthread_mutex_unlock(&module->lock);
    int count = 0;
    for (gpuipc_fifo_item_t *item = NULL; (item = gpuipc_fifo_pop(&sent)) != NULL; count++) {
        complete(GPUIPC_CONTAINER(item, frag_t, item));
    }
    return count;
}

/* Open MPI is taking itself apart, so it hears of no completion. */
void mca_btl_gpuipc_send_last(mca_btl_gpuipc_endpoint_t *endpoint)
{
    for (gpuipc_fifo_item_t *item = NULL; (item = gpuipc_fifo_pop(&endpoint->backlog)) != NULL;) {
        frag_t *frag = GPUIPC_CONTAINER(item, frag_t, item);
        while (!post(frag)) {
            gpuipc_engine_close_inbox(mca_btl_gpuipc.engine);
            gpuipc_pause();
        }
        frag->super.des_cbfunc = NULL;
        complete(frag);
    }
}

/*
 * The convertor means nothing when there is no payload. Device memory is not packed here, since
 * that would keep a place in the inbox, and all behind it, waiting for the GPU.
 */
int mca_btl_gpuipc_sendi(mca_btl_base_module_t *btl, mca_btl_gpuipc_endpoint_t *endpoint,
                         opal_convertor_t *convertor, void *header, size_t header_size,
                         size_t payload_size, uint8_t order, uint32_t flags, mca_btl_base_tag_t tag,
                         mca_btl_base_descriptor_t **descriptor)
{
    size_t size = header_size + payload_size;
    gpuipc_reservation_t reservation;
    bool sent =
        !endpoint->is_self && (payload_size == 0 || !opal_convertor_on_device(convertor)) &&
        atomic_load_explicit(&endpoint->announced, memory_order_relaxed) &&
        !atomic_load_explicit(&endpoint->has_backlog, memory_order_relaxed) &&
        size <= btl->btl_max_send_size &&
        gpuipc_engine_reserve(mca_btl_gpuipc.engine, endpoint->peer, tag, size, &reservation);
    if (sent) {
        memcpy(reservation.body, header, header_size);
        if (payload_size > 0) {
            (void) pack(convertor, (char *) reservation.body + header_size, payload_size);
        }
        gpuipc_queue_publish(&reservation);
    } else if (descriptor != NULL) {
        /* The caller packs into this and sends it. */
        *descriptor = mca_btl_gpuipc_alloc(btl, endpoint, order, size, flags);
    }
    if (payload_size > 0 && (sent || (descriptor != NULL && *descriptor != NULL))) {
        count_sent(convertor, 0, payload_size);
    }
    return sent ? OPAL_SUCCESS : OPAL_ERR_OUT_OF_RESOURCE;
}
