/* Headers, small messages and fragments, which travel in the receiver's inbox. */
#include "btl_gpuipc.h"

#include "util/size.h"
#include "wraps/device_copies.h"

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
    gpuipc_outgoing_t record;
    /* In a burst: the device memory that is yet to be copied to the end of the first segment. */
    const void *source;
    size_t source_size;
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
    frag->source = NULL;
    return &frag->super;
}

int mca_btl_gpuipc_free(mca_btl_base_module_t *btl, mca_btl_base_descriptor_t *descriptor)
{
    (void) btl;
    free(descriptor);
    return OPAL_SUCCESS;
}

static bool is_eager_on_device(const opal_convertor_t *convertor, size_t size)
{
    return opal_convertor_on_device(convertor) && size == convertor->local_size &&
           size < mca_btl_gpuipc.device_eager_limit;
}

/* Counts `size` bytes of a message, from `position` on. */
static void count_sent(const opal_convertor_t *convertor, size_t position, size_t size)
{
    gpuipc_counters_t *counters = &gpuipc_runtime.counters;
    gpuipc_counter_t messages = GPUIPC_COUNT_HOST_MESSAGES;
    gpuipc_counter_t bytes = GPUIPC_COUNT_HOST_BYTES;
    if (opal_convertor_on_device(convertor)) {
        bool eager = is_eager_on_device(convertor, size);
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
        gpuipc_fatal(&gpuipc_runtime.env.report, "Open MPI could not pack a message");
    }
    return size;
}

static size_t pack_fragment(const mca_btl_gpuipc_endpoint_t *endpoint, opal_convertor_t *convertor,
                            frag_t *frag, size_t reserve, size_t size)
{
    char *to = (char *) frag->bytes + reserve;
    const gpuipc_fragment_t fragment = {
        .bytes = to,
        .size = size,
        .puts_off = !endpoint->is_self && is_eager_on_device(convertor, size) &&
                    gpuipc_burst_takes(gpuipc_runtime.bursts, endpoint->peer, size)};
    gpuipc_fragment_copies_t copies;
    gpuipc_fragment_begin(&copies, &fragment);
    size = pack(convertor, to, size);
    gpuipc_fragment_end(&copies);
    frag->source = copies.source;
    frag->source_size = size;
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
        *size = pack_fragment(endpoint, convertor, frag, reserve, *size);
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
    const gpuipc_fragment_t fragment = {.bytes = last->seg_addr.pval,
                                        .size = last->seg_len,
                                        .tag = tag,
                                        .segments = segments,
                                        .segment_count = segment_count};
    gpuipc_fragment_copies_t copies;
    gpuipc_fragment_begin(&copies, &fragment);
    gpuipc_btl_deliver(&mca_btl_gpuipc.super, from, tag, segments, segment_count);
    gpuipc_fragment_end(&copies);
}

void mca_btl_gpuipc_receive(void *state, const gpuipc_received_t *record)
{
    (void) state;
    mca_btl_base_segment_t segment = {.seg_addr.pval = record->body, .seg_len = record->size};
    deliver(atomic_load(mca_btl_gpuipc_endpoint_of(record->peer)), (mca_btl_base_tag_t) record->tag,
            &segment, 1);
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

/* At the end Open MPI is taking itself apart, so it hears of no completion. */
static void sent_late(gpuipc_outgoing_t *record, bool at_end)
{
    frag_t *frag = GPUIPC_CONTAINER(record, frag_t, record);
    if (at_end) {
        frag->super.des_cbfunc = NULL;
    }
    complete(frag);
}

static bool send_in_burst(frag_t *frag)
{
    unsigned char *to = frag->bytes + frag->segments[0].seg_len - frag->source_size;
    uint32_t flags = frag->super.des_flags;
    frag->super.des_flags |= MCA_BTL_DES_SEND_ALWAYS_CALLBACK;
    if (gpuipc_burst_send(gpuipc_runtime.bursts, frag->endpoint->peer, &frag->record, to,
                          (void *) frag->source, frag->source_size)) {
        return true;
    }
    frag->super.des_flags = flags;
    gpuipc_sync_copy_with_host(&gpuipc_runtime.engine->sync_copies, NULL, to, frag->source,
                               frag->source_size, false);
    return false;
}

/* ob1 retries a refused send only when another completes, so we keep what does not fit. */
int mca_btl_gpuipc_send(mca_btl_base_module_t *btl, mca_btl_gpuipc_endpoint_t *endpoint,
                        mca_btl_base_descriptor_t *descriptor, mca_btl_base_tag_t tag)
{
    (void) btl;
    gpuipc_channel_t *channel = &gpuipc_runtime.engine->channel;
    frag_t *frag = (frag_t *) descriptor;
    frag->endpoint = endpoint;
    frag->record = (gpuipc_outgoing_t){.tag = tag, .sent = sent_late};
    for (size_t i = 0; i < descriptor->des_segment_count; i++) {
        frag->record.parts[i] =
            (struct iovec){frag->segments[i].seg_addr.pval, frag->segments[i].seg_len};
    }
    if (frag->source != NULL && send_in_burst(frag)) {
        return OPAL_SUCCESS;
    }
    if (endpoint->is_self) {
        deliver(endpoint, tag, frag->segments, descriptor->des_segment_count);
    } else if (!gpuipc_channel_try_send(channel, endpoint->peer, &frag->record)) {
        descriptor->des_flags |= MCA_BTL_DES_SEND_ALWAYS_CALLBACK;
        gpuipc_channel_send_later(channel, endpoint->peer, &frag->record);
        return OPAL_SUCCESS;
    }
    complete(frag);
    return 1;
}

/* The reader polls the record's cache line, and takes it away from a writer that is slow. */
static void copy_from_host(opal_convertor_t *convertor, void *to, size_t size)
{
    if (opal_convertor_need_buffers(convertor)) {
        (void) pack(convertor, to, size);
    } else {
        void *from = NULL;
        opal_convertor_get_current_pointer(convertor, &from);
        memcpy(to, from, size);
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
    bool sent = !endpoint->is_self && (payload_size == 0 || !opal_convertor_on_device(convertor)) &&
                atomic_load_explicit(&endpoint->announced, memory_order_relaxed) &&
                size <= btl->btl_max_send_size &&
                gpuipc_channel_reserve(&gpuipc_runtime.engine->channel, endpoint->peer, tag, size,
                                       &reservation);
    if (sent) {
        memcpy(reservation.body, header, header_size);
        if (payload_size > 0) {
            copy_from_host(convertor, (char *) reservation.body + header_size, payload_size);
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
