/* All ranks as a periodic 3-D grid, and the exchange of six faces in it. It is its caller's. */
#ifndef GPUIPC_BENCH_TORUS_H
#define GPUIPC_BENCH_TORUS_H

#include <mpi.h>

enum {
    DIMENSIONS = 3,
    FACES = 2 * DIMENSIONS
};

/* Faces 2d and 2d + 1 are the low and the high one along dimension d. */
typedef struct {
    MPI_Comm comm;
    int neighbours[FACES];
} torus_t;

typedef struct {
    void *data;
    int count;
    MPI_Datatype type;
} message_t;

/* No dimension has more ranks than an earlier one. Along one with a single rank, that rank is its
 * own neighbour. */
torus_t torus_create(void);
void torus_destroy(torus_t *torus);

void torus_exchange(const torus_t *torus, const message_t sends[FACES],
                    const message_t receives[FACES]);

#endif
