/* The least of MPI programs. It is not tied to the objects of one Open MPI, so it runs in any. */
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    return MPI_Init(NULL, NULL) != MPI_SUCCESS || MPI_Finalize() != MPI_SUCCESS;
}
