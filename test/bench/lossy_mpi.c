/*
 * A faulty MPI for the benchmark's test: it delivers only the first half of every payload. The
 * benchmark's own bookkeeping uses other types than these, and goes through untouched.
 * A broadcast of a single byte arrives whole, but returns late on every rank except its root.
 */
#include <mpi.h>
#include <unistd.h>

#define LATE_US 100000

static int kept(int count, MPI_Datatype type)
{
    return type == MPI_BYTE || type == MPI_DOUBLE || type == MPI_FLOAT ? count / 2 : count;
}

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    return PMPI_Send(buf, kept(count, datatype), datatype, dest, tag, comm);
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return PMPI_Isend(buf, kept(count, datatype), datatype, dest, tag, comm, request);
}

int MPI_Sendrecv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                 void *recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
                 MPI_Comm comm, MPI_Status *status)
{
    return PMPI_Sendrecv(sendbuf, kept(sendcount, sendtype), sendtype, dest, sendtag, recvbuf,
                         recvcount, recvtype, source, recvtag, comm, status);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm)
{
    if (count != 1 || datatype != MPI_BYTE) {
        return PMPI_Bcast(buffer, kept(count, datatype), datatype, root, comm);
    }
    const int status = PMPI_Bcast(buffer, count, datatype, root, comm);
    int rank;

    PMPI_Comm_rank(comm, &rank);
    if (rank != root) {
        usleep(LATE_US);
    }
    return status;
}

int MPI_Alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                 int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    return PMPI_Alltoall(sendbuf, kept(sendcount, sendtype), sendtype, recvbuf,
                         kept(recvcount, recvtype), recvtype, comm);
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm)
{
    return PMPI_Allreduce(sendbuf, recvbuf, kept(count, datatype), datatype, op, comm);
}

int MPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request)
{
    return PMPI_Iallreduce(sendbuf, recvbuf, kept(count, datatype), datatype, op, comm, request);
}

int MPI_Reduce_scatter_block(const void *sendbuf, void *recvbuf, int recvcount,
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    return PMPI_Reduce_scatter_block(sendbuf, recvbuf, kept(recvcount, datatype), datatype, op,
                                     comm);
}

int MPI_Allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    return PMPI_Allgather(sendbuf, kept(sendcount, sendtype), sendtype, recvbuf,
                          kept(recvcount, recvtype), recvtype, comm);
}
