#include "compat/ob1.h"

#include "ompi/mca/pml/base/base.h"

#include <string.h>

/* The start of ob1's later fragments of a message, which is the same in every series. */
typedef struct {
    uint64_t common;
    uint64_t offset;
    void *send_request;
    const mca_pml_base_request_t *receive_request;
} ob1_fragment_t;

enum {
    OB1_FRAGMENT_TAG = MCA_BTL_TAG_PML + 6
};

static bool is_selected;

void gpuipc_ob1_find(void)
{
    is_selected =
        strcmp(mca_pml_base_selected_component.pmlm_version.mca_component_name, "ob1") == 0;
}

bool gpuipc_ob1_is_selected(void)
{
    return is_selected;
}

bool gpuipc_ob1_survives_failed_get(void)
{
    const mca_base_component_t *ob1 = &mca_pml_base_selected_component.pmlm_version;
    return ob1->mca_component_major_version != 5 || ob1->mca_component_minor_version > 0 ||
           ob1->mca_component_release_version > 5;
}

static bool can_read_requests(void)
{
    return OBJ_CLASS(mca_pml_base_request_t)->cls_sizeof == sizeof(mca_pml_base_request_t);
}

const mca_pml_base_request_t *gpuipc_ob1_request(const ompi_request_t *request)
{
    return is_selected && can_read_requests() ? (const mca_pml_base_request_t *) request : NULL;
}

bool gpuipc_ob1_takes_whole_fragment(mca_btl_base_tag_t tag, const mca_btl_base_segment_t *segments,
                                     size_t segment_count)
{
    ob1_fragment_t header;
    if (tag != OB1_FRAGMENT_TAG || !can_read_requests()) {
        return false;
    }
    size_t size = 0;
    for (size_t i = 0; i < segment_count; i++) {
        size += segments[i].seg_len;
    }
    memcpy(&header, segments[0].seg_addr.pval, sizeof(header));
    return header.offset + size - sizeof(header) <=
           header.receive_request->req_convertor.local_size;
}
