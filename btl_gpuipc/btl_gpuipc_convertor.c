/*
 * What Open MPI's convertor calls, through the table that series/ has wrapped. It copies one block
 * at a time. While a thread packs or delivers a fragment, we collect those copies in batches.
 */
#include "btl_gpuipc.h"

#include "transfer/blocking.h"
#include "transfer/fence.h"

#include <string.h>

/* The start of ob1's later fragments of a message, which is the same in every series. */
typedef struct {
    uint64_t common;
    uint64_t offset;
    void *send_request;
    const char *receive_request;
} ob1_fragment_t;

enum {
    OB1_FRAGMENT_TAG = MCA_BTL_TAG_PML + 6,
    /* The convertor starts within this many bytes of a request, which is longer. */
    CONVERTOR_WITHIN = 384
};

static _Thread_local mca_btl_gpuipc_batch_t *current;
static _Thread_local const void *last_checked;

bool mca_btl_gpuipc_convertor_check(const void *address, gpuipc_buffer_t *buffer)
{
    gpuipc_query(&mca_btl_gpuipc.env, address, buffer);
    if (buffer->kind == GPUIPC_MEMORY_HOST) {
        return false;
    }
    /* ob1 asks this of every receive buffer, when the receive is posted or matched. */
    gpuipc_posts_note(&mca_btl_gpuipc.env, &mca_btl_gpuipc.engine->posts, buffer);
    last_checked = address;
    return true;
}

const void *mca_btl_gpuipc_convertor_last_checked(void)
{
    return last_checked;
}

/* Its place depends on how Open MPI was built, so it is found by its class. */
static const opal_convertor_t *convertor_in(const char *request)
{
    for (size_t at = 0; at < CONVERTOR_WITHIN; at += alignof(opal_convertor_t)) {
        const opal_convertor_t *convertor = (const opal_convertor_t *) (request + at);
        if (convertor->super.obj_class == OBJ_CLASS(opal_convertor_t)) {
            return convertor;
        }
    }
    return NULL;
}

/*
 * ob1 completes a request as soon as it has unpacked, so a batch must be over by the last copy. A
 * receive that is too short never reaches the fragment's last byte, and its batch ends only after
 * the delivery. With one thread nobody can tell. With several, we batch only if we see that the
 * receive takes the whole fragment, and the first fragment of a message does not show that.
 */
static bool may_defer(const mca_btl_gpuipc_batch_t *batch)
{
    ob1_fragment_t header;
    if (!batch->blocks.scatters || !opal_using_threads()) {
        return true;
    }
    if (batch->tag != OB1_FRAGMENT_TAG) {
        return false;
    }
    size_t size = 0;
    for (size_t i = 0; i < batch->segment_count; i++) {
        size += batch->segments[i].seg_len;
    }
    memcpy(&header, batch->segments[0].seg_addr.pval, sizeof(header));
    const opal_convertor_t *convertor = convertor_in(header.receive_request);
    return convertor != NULL && header.offset + size - sizeof(header) <= convertor->local_size;
}

void mca_btl_gpuipc_convertor_copy(void *to, const void *from, size_t size)
{
    gpuipc_engine_t *engine = mca_btl_gpuipc.engine;
    mca_btl_gpuipc_batch_t *batch = current;
    if (batch != NULL) {
        if (!batch->judged) {
            batch->judged = true;
            batch->defers = may_defer(batch);
        }
        if (batch->defers && gpuipc_blocks_add(engine, &batch->blocks, to, from, size)) {
            return;
        }
        gpuipc_blocks_flush(engine, &batch->blocks);
    }
    gpuipc_blocking_copy(engine, to, from, size);
}

void mca_btl_gpuipc_batch_begin(mca_btl_gpuipc_batch_t *batch)
{
    batch->outer = current;
    if (batch->outer != NULL) {
        gpuipc_blocks_flush(mca_btl_gpuipc.engine, &batch->outer->blocks);
    }
    current = batch;
}

void mca_btl_gpuipc_batch_end(mca_btl_gpuipc_batch_t *batch)
{
    gpuipc_blocks_end(mca_btl_gpuipc.engine, &batch->blocks);
    current = batch->outer;
}
