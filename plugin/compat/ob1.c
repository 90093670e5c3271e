#include "compat/ob1.h"

#include <stdalign.h>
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

bool gpuipc_ob1_takes_whole_fragment(mca_btl_base_tag_t tag, const mca_btl_base_segment_t *segments,
                                     size_t segment_count)
{
    ob1_fragment_t header;
    if (tag != OB1_FRAGMENT_TAG) {
        return false;
    }
    size_t size = 0;
    for (size_t i = 0; i < segment_count; i++) {
        size += segments[i].seg_len;
    }
    memcpy(&header, segments[0].seg_addr.pval, sizeof(header));
    const opal_convertor_t *convertor = convertor_in(header.receive_request);
    return convertor != NULL && header.offset + size - sizeof(header) <= convertor->local_size;
}
