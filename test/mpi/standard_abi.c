/*
 * A program of the standard ABI, whose handles are not Open MPI's own, sends from the device with
 * a type that gpuipc keeps a table for. Of the helpers, only those without MPI suit that ABI.
 */
#include "gpu.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef HAVE_STANDARD_ABI

enum {
    BLOCKS = 300
};

int main(void)
{
    int lengths[BLOCKS];
    int places[BLOCKS];
    int rank = 0;
    int end = 0;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    gpu_choose(0);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < BLOCKS; i++) {
        lengths[i] = 100 + i;
        places[i] = end + 1 + i % 7;
        end = places[i] + lengths[i];
    }
    MPI_Type_indexed(BLOCKS, lengths, places, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    gpu_buffer_t out = gpu_alloc(GPU_DEVICE, end);
    gpu_buffer_t in = gpu_alloc(GPU_DEVICE, end);
    for (int i = 0; i < BLOCKS; i++) {
        gpu_fill(gpu_slice(out, places[i], lengths[i]), 2 * i + rank);
    }
    MPI_Sendrecv(out.data, 1, type, 1 - rank, 0, in.data, 1, type, 1 - rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    for (int i = 0; i < BLOCKS; i++) {
        if (!gpu_verify(gpu_slice(in, places[i], lengths[i]), 2 * i + 1 - rank)) {
            return EXIT_FAILURE;
        }
    }
    MPI_Type_free(&type);
    return MPI_Finalize();
}

#else

int main(void)
{
    puts("SKIP: this Open MPI has no library of the standard ABI");
    return 77;
}

#endif
