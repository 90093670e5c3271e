/* Collectives across two hosts are right, and those within each host run on the device. */
#include "support.h"

#define COUNT 30001

int main(void)
{
    MPI_Comm host = MPI_COMM_NULL;
    int neighbours = 0;
    test_start();
    operands_open();
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &neighbours);
    CHECK_EQUAL(2 * (uint64_t) neighbours, world_size);

    call_run_all(host, GPU_DEVICE, COUNT, NULL);
    call_run_all(MPI_COMM_WORLD, GPU_DEVICE, COUNT, "fallback_coll_communicator");
    MPI_Comm_free(&host);
    return test_finish();
}
