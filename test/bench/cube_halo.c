/*
 * The halo of a cube of doubles, as subarrays or packed by hand. Each rank has one array, with a
 * layer of ghost cells around the cube. A size is that of a face. Ranks differ first along x, so
 * the faces of single doubles go to another rank.
 */
#include "doubles.h"
#include "subarrays.h"

typedef struct {
    torus_t torus;
    /* NULL with datatypes. */
    gpu_packer_t *packer;
    /* Of the cube, without its ghost cells. */
    int edge;
    subarrays_t faces;
    subarrays_t ghosts;
} cube_t;

/* 0 unless the face is a square. */
static int edge_of(size_t face_size)
{
    return whole_root(face_size / sizeof(double), 2);
}

const char *cube_halo_objection(size_t size, int ranks)
{
    (void) ranks;
    return edge_of(size) == 0 ? "a face must be a square of doubles" : NULL;
}

static size_t array_size(size_t face_size)
{
    const size_t side = (size_t) edge_of(face_size) + 2;

    return side * side * side * sizeof(double);
}

/* The layer at this depth under a face of the array. */
static subarray_t layer(int edge, int face, int depth)
{
    subarray_t layer = {{1, 1, 1}, {edge, edge, edge}};

    layer.starts[face / 2] = face % 2 == 0 ? depth : edge + 1 - depth;
    layer.extents[face / 2] = 1;
    return layer;
}

static subarray_t face_at(const void *cube, int face)
{
    return layer(((const cube_t *) cube)->edge, face, 1);
}

static subarray_t ghosts_at(const void *cube, int face)
{
    return layer(((const cube_t *) cube)->edge, face, 0);
}

static void make_subarrays(const exchange_t *exchange)
{
    cube_t *cube = exchange->scheme->context;
    const int edge = edge_of((size_t) exchange->size);
    const array_t array = {exchange->send, {edge + 2, edge + 2, edge + 2}, MPI_DOUBLE};

    cube->edge = edge;
    cube->faces = subarrays_create(array, FACES, cube->packer != NULL, face_at, cube);
    cube->ghosts = subarrays_create(array, FACES, cube->packer != NULL, ghosts_at, cube);
}

static void free_subarrays(const exchange_t *exchange)
{
    cube_t *cube = exchange->scheme->context;

    subarrays_destroy(&cube->faces);
    subarrays_destroy(&cube->ghosts);
}

static void exchange_step(const exchange_t *exchange)
{
    const cube_t *cube = exchange->scheme->context;
    message_t sends[FACES];
    message_t receives[FACES];

    for (int face = 0; face < FACES; face++) {
        sends[face] = subarrays_message(&cube->faces, face);
        receives[face] = subarrays_message(&cube->ghosts, face);
    }
    torus_exchange(&cube->torus, sends, receives);
}

static void packed_step(const exchange_t *exchange)
{
    const cube_t *cube = exchange->scheme->context;

    subarrays_pack(&cube->faces, cube->packer);
    exchange_step(exchange);
    subarrays_unpack(&cube->ghosts, cube->packer);
}

/* Only a cell that lies outside the cube in just one dimension receives anything. */
static source_t across_the_face(const exchange_t *exchange, size_t index)
{
    const cube_t *cube = exchange->scheme->context;
    const size_t edge = (size_t) cube->edge;
    source_t source = {-1, 0};
    size_t rest = index;
    size_t pitch = 1;
    int outside = 0;

    for (int face = 0; face < FACES; face += 2) {
        const size_t place = rest % (edge + 2);

        if (place == 0) {
            source = (source_t){cube->torus.neighbours[face], index + edge * pitch};
        } else if (place > edge) {
            source = (source_t){cube->torus.neighbours[face + 1], index - edge * pitch};
        }
        outside += place == 0 || place > edge;
        rest /= edge + 2;
        pitch *= edge + 2;
    }
    return outside == 1 ? source : (source_t){-1, 0};
}

static bool verify_halo(const exchange_t *exchange)
{
    return doubles_verify(exchange, across_the_face);
}

static void run_halo(job_t *job, const run_t *run, gpu_kind_t kind, gpu_packer_t *packer)
{
    cube_t cube = {.torus = torus_create(), .packer = packer};
    scheme_t scheme = exchange_collective(job, run, packer != NULL ? packed_step : exchange_step);

    scheme.sizes_moved = FACES;
    scheme.one_buffer = true;
    scheme.buffer_size = array_size;
    scheme.fill = doubles_fill;
    scheme.verify = verify_halo;
    scheme.begin_size = make_subarrays;
    scheme.end_size = free_subarrays;
    scheme.context = &cube;
    exchange_run(job, run, kind, &scheme);
    torus_destroy(&cube.torus);
}

void bench_cube_halo(job_t *job, const run_t *run, gpu_kind_t kind)
{
    run_halo(job, run, kind, NULL);
}

void bench_cube_halo_packed(job_t *job, const run_t *run, gpu_kind_t kind)
{
    gpu_packer_t *packer = gpu_packer_create();

    run_halo(job, run, kind, packer);
    gpu_packer_destroy(packer);
}
