/*
 * A faulty MPI for the benchmark's test: it delivers only the first half of every payload. The
 * benchmark's own bookkeeping uses other predefined types than these, and goes through untouched.
 * Of a single element of a derived type, nothing is left.
 * A broadcast of a single byte arrives whole, but returns late on every rank except its root.
 */
#include <mpi.h>
#include <unistd.h>

#define LATE_US 100000

static int kept(int count, MPI_Datatype type)
{
    int integers;
    int addresses;
    int types;
    int combiner;

    PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
    const int payload = combiner != MPI_COMBINER_NAMED || type == MPI_BYTE || type == MPI_DOUBLE ||
                        type == MPI_FLOAT;
    return payload ? count / 2 : count;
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

/* The benchmark's counts are all 1 and its displacements 0, so these serve as the halved counts. */
int MPI_Alltoallw(const void *sendbuf, const int sendcounts[], const int sdispls[],
                  const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[],
                  const int rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    (void) sendcounts;
    (void) recvcounts;
    return PMPI_Alltoallw(sendbuf, sdispls, sdispls, sendtypes, recvbuf, rdispls, rdispls,
                          recvtypes, comm);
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
