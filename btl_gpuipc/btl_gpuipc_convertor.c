/* What Open MPI's convertor calls, through the table that series/ has wrapped. */
#include "btl_gpuipc.h"

#include "transfer/blocking.h"
#include "transfer/fence.h"

bool mca_btl_gpuipc_convertor_check(const void *address, gpuipc_buffer_t *buffer)
{
    gpuipc_query(&mca_btl_gpuipc.env, address, buffer);
    /* ob1 asks this of every receive buffer, when the receive is posted or matched. */
    gpuipc_posts_note(&mca_btl_gpuipc.env, &mca_btl_gpuipc.engine->posts, buffer);
    return buffer->kind != GPUIPC_MEMORY_HOST;
}

void mca_btl_gpuipc_convertor_copy(void *to, const void *from, size_t size)
{
    gpuipc_blocking_copy(mca_btl_gpuipc.engine, to, from, size);
}
