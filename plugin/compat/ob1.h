/* What we read of ob1's own headers and requests, which no installed header describes. */
#ifndef GPUIPC_COMPAT_OB1_H
#define GPUIPC_COMPAT_OB1_H

#include "compat/btl.h"

/* Whether the receive is seen to take the whole of this fragment. A first one does not show that.
 */
bool gpuipc_ob1_takes_whole_fragment(mca_btl_base_tag_t tag, const mca_btl_base_segment_t *segments,
                                     size_t segment_count);

#endif
