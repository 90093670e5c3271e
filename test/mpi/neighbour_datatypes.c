/* Neighbourhood collectives with gaps stay on the device, a rank's edge to itself included. */
#include "support.h"

enum {
    EDGES = 2,
    BLOCKS = 3000,
    BLOCK = 8
};

int main(void)
{
    MPI_Comm graph = MPI_COMM_NULL;
    strided_t sides[2][EDGES];
    MPI_Aint places[2][EDGES];
    MPI_Datatype types[2][EDGES];
    const int ones[] = {1, 1};
    test_start();
    test_skip_if(!gpu_runs_our_kernels(), "our kernels do not load");
    const int sources[] = {previous_rank(), world_rank};
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, EDGES, sources, ones, EDGES,
                                   (int[]){next_rank(), world_rank}, ones, MPI_INFO_NULL, 0,
                                   &graph);
    for (int i = 0; i < 2 * EDGES; i++) {
        strided_t *made = &sides[i / EDGES][i % EDGES];
        *made = strided_alloc(GPU_DEVICE, BLOCKS, BLOCK, i % 3 == 0);
        types[i / EDGES][i % EDGES] = made->type;
        MPI_Get_address(made->buffer.data, &places[i / EDGES][i % EDGES]);
    }
    for (int blocks = 0; blocks < 2; blocks++) {
        uint64_t turn = next_turns(EDGES);
        MPI_Request request = MPI_REQUEST_NULL;
        for (int edge = 0; edge < EDGES; edge++) {
            strided_fill(sides[0][edge], seed_of(turn + edge, world_rank));
        }
        MPI_Barrier(MPI_COMM_WORLD);
        counters_mark();
        if (blocks) {
            MPI_Neighbor_alltoallw(MPI_BOTTOM, ones, places[0], types[0], MPI_BOTTOM, ones,
                                   places[1], types[1], graph);
        } else {
            MPI_Ineighbor_alltoallw(MPI_BOTTOM, ones, places[0], types[0], MPI_BOTTOM, ones,
                                    places[1], types[1], graph, &request);
            wait_all(1, &request);
        }
        CHECK_PATHS(.direct = EDGES * (uint64_t) world_size);
        for (int edge = 0; edge < EDGES; edge++) {
            CHECK(strided_holds(sides[1][edge], seed_of(turn + edge, sources[edge]),
                                sides[1][edge].size));
        }
    }
    return test_finish();
}
