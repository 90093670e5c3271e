#include "torus.h"

torus_t torus_create(void)
{
    const int periodic[DIMENSIONS] = {1, 1, 1};
    int extents[DIMENSIONS] = {0};
    torus_t torus;
    int ranks;

    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, DIMENSIONS, extents);
    MPI_Cart_create(MPI_COMM_WORLD, DIMENSIONS, extents, periodic, 0, &torus.comm);
    for (int face = 0; face < FACES; face += 2) {
        MPI_Cart_shift(torus.comm, face / 2, 1, &torus.neighbours[face],
                       &torus.neighbours[face + 1]);
    }
    return torus;
}

void torus_destroy(torus_t *torus)
{
    MPI_Comm_free(&torus->comm);
}

void torus_exchange(const torus_t *torus, const message_t sends[FACES],
                    const message_t receives[FACES])
{
    MPI_Request requests[2 * FACES];

    for (int face = 0; face < FACES; face++) {
        MPI_Irecv(receives[face].data, receives[face].count, receives[face].type,
                  torus->neighbours[face], face ^ 1, torus->comm, &requests[face]);
    }
    for (int face = 0; face < FACES; face++) {
        MPI_Isend(sends[face].data, sends[face].count, sends[face].type, torus->neighbours[face],
                  face, torus->comm, &requests[FACES + face]);
    }
    MPI_Waitall(2 * FACES, requests, MPI_STATUSES_IGNORE);
}
