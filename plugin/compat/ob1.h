/* What we read of ob1's own headers and requests. */
#ifndef GPUIPC_COMPAT_OB1_H
#define GPUIPC_COMPAT_OB1_H

#include "ompi_config.h"

#include "ompi/mca/pml/base/pml_base_request.h"

#include "compat/btl.h"

/* Once the PML has been selected. The next two are false and NULL without it. */
void gpuipc_ob1_find(void);
bool gpuipc_ob1_is_selected(void);
/* For a request of the PML's. NULL too if this Open MPI lays it out otherwise than our headers. */
const mca_pml_base_request_t *gpuipc_ob1_request(const ompi_request_t *request);

/* Whether the receive is seen to take the whole of this fragment. A first one does not show that.
 */
bool gpuipc_ob1_takes_whole_fragment(mca_btl_base_tag_t tag, const mca_btl_base_segment_t *segments,
                                     size_t segment_count);

/* From 5.0.0 to 5.0.5, it frees a fragment twice when a get fails through its callback. */
bool gpuipc_ob1_survives_failed_get(void);

#endif
