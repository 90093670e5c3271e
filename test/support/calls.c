#include "calls.h"

#include "counters.h"
#include "random.h"

#include <inttypes.h>
#include <mpi-ext.h>
#include <string.h>

/* More than any datatype's data lies outside its extent. */
#define GUARD ((size_t) 256)

static const char *const collective_names[COLLECTIVE_COUNT] = {
    "Allreduce", "Reduce",     "Reduce_scatter", "Reduce_scatter_block",
    "Scan",      "Exscan",     "Reduce_local",   "Bcast",
    "Allgather", "Allgatherv", "Alltoall",       "Alltoallv",
    "Gather",    "Gatherv",    "Scatter",        "Scatterv",
};
static const char *const form_names[FORM_COUNT] = {"blocking", "nonblocking", "persistent"};

call_t call_of(collective_t collective, form_t form, MPI_Comm comm, gpu_kind_t kind, int count)
{
    int size = 0;
    MPI_Comm_size(comm, &size);
    return (call_t){.collective = collective,
                    .form = form,
                    .comm = comm,
                    .count = count,
                    .root = size - 1,
                    .seed = (uint64_t) collective * FORM_COUNT + form,
                    .pairing = pairing_named("sum", "int"),
                    .send_kind = kind,
                    .receive_kind = kind};
}

void call_describe(const call_t *call)
{
    test_step("%s %s%s, %s of %d %s, root %d, rank %d of %d, %s to %s, misaligned by %zu, "
              "seed %" PRIu64 ", load %" PRIu64,
              form_names[call->form],
              call->by_types ? "Alltoallw" : collective_names[call->collective],
              call->in_place ? " in place" : "", call->pairing.op_name, call->count,
              call->pairing.element->name, call->root, call->rank, call->size,
              gpu_kind_name(call->send_kind), gpu_kind_name(call->receive_kind), call->misalignment,
              call->seed, call->loads);
}

static uint64_t state_of(const call_t *call, uint64_t a, uint64_t b)
{
    uint64_t state = (call->seed * 1009 + a) * 0x9e3779b97f4a7c15U;
    return ((state ^ state >> 31) + b) * 0xd1342543de82ef95U;
}

/* What passes between two ranks, either way, as an all-to-all in place needs. */
static int block_count(const call_t *call, int a, int b)
{
    collective_t collective = call->collective;
    int count = call->count;
    if (count > 0 && (collective == REDUCE_SCATTER || collective == ALLGATHERV ||
                      collective == ALLTOALLV || collective == GATHERV || collective == SCATTERV)) {
        uint64_t random = state_of(call, a < b ? a : b, a < b ? b : a);
        bool is_empty = call->has_empty_blocks && random_below(&random, 3) == 0;
        count = is_empty ? 0 : count - (int) random_below(&random, (count + 1) / 2);
    }
    return call->halves ? 2 * count : count;
}

static side_t own_block(const call_t *call)
{
    int count = block_count(call, call->rank, call->rank);
    return (side_t){.used = true, .counts = {count}, .elements = count};
}

/* Where the call has displacements, the blocks lie in another order and with room between. */
static side_t all_blocks(const call_t *call, uint64_t salt)
{
    collective_t collective = call->collective;
    bool scattered = collective == ALLGATHERV || collective == ALLTOALLV || collective == GATHERV ||
                     collective == SCATTERV;
    uint64_t random = state_of(call, CALL_MAX_RANKS + salt, call->rank);
    int first = scattered ? (int) random_below(&random, call->size) : 0;
    side_t side = {.used = true};
    for (int i = 0; i < call->size; i++) {
        int peer = (first + i) % call->size;
        side.elements += scattered ? random_below(&random, 4) : 0;
        side.displacements[peer] = (int) side.elements;
        side.counts[peer] = block_count(call, collective == ALLTOALLV ? call->rank : peer, peer);
        side.offsets[peer] = (int) (side.elements * call->pairing.element->extent);
        side.types[peer] = call->pairing.element->handle;
        side.elements += side.counts[peer];
    }
    return side;
}

static void lay_out(call_t *call)
{
    int is_inter = 0;
    MPI_Comm_test_inter(call->comm, &is_inter);
    bool is_root = call->root == (is_inter ? MPI_ROOT : call->rank);
    const side_t none = {0};
    const side_t own = own_block(call);
    const side_t leaf = call->root >= 0 ? own : none;
    switch (call->collective) {
    case REDUCE:
    case GATHER:
    case GATHERV:
        call->send = is_root && call->in_place ? none : leaf;
        call->receive = !is_root ? none : call->collective == REDUCE ? own : all_blocks(call, 0);
        break;
    case SCATTER:
    case SCATTERV:
        call->send = is_root ? all_blocks(call, 0) : none;
        call->receive = is_root && call->in_place ? none : leaf;
        break;
    case BCAST:
        call->send = none;
        call->receive = is_root ? own : leaf;
        break;
    case REDUCE_SCATTER:
    case REDUCE_SCATTER_BLOCK:
        call->send = call->in_place ? none : all_blocks(call, 0);
        call->receive = call->in_place ? all_blocks(call, 0) : own;
        break;
    case ALLGATHER:
    case ALLGATHERV:
        call->send = call->in_place ? none : own;
        call->receive = all_blocks(call, 0);
        break;
    case ALLTOALL:
    case ALLTOALLV:
        call->send = call->in_place ? none : all_blocks(call, 0);
        call->receive = all_blocks(call, 1);
        break;
    default:
        call->send = call->in_place && call->collective != REDUCE_LOCAL ? none : own;
        call->receive = own;
    }
}

static void allocate(const call_t *call, side_t *side, gpu_kind_t kind)
{
    if (side->used) {
        size_t size = side->elements * call->pairing.element->extent + 2 * GUARD;
        side->wanted = gpu_alloc(GPU_HOST, size);
        side->memory = gpu_alloc(kind, size + call->misalignment);
    }
}

void call_open(call_t *call)
{
    MPI_Comm_rank(call->comm, &call->rank);
    MPI_Comm_size(call->comm, &call->size);
    CHECK_AT_MOST(call->size, CALL_MAX_RANKS);
    call->request = MPI_REQUEST_NULL;
    if (call->reference == NULL) {
        call->reference = call->comm;
    }
    lay_out(call);
    allocate(call, &call->send, call->send_kind);
    allocate(call, &call->receive, call->receive_kind);
}

/* The part of the allocation that `wanted` stands for. */
static gpu_buffer_t image_of(const call_t *call, const side_t *side)
{
    size_t shift = gpu_kind_is_host(side->memory.kind) ? 0 : call->misalignment;
    return gpu_slice(side->memory, shift, side->wanted.size);
}

gpu_buffer_t call_data(const call_t *call, const side_t *side)
{
    return gpu_slice(image_of(call, side), GUARD, side->wanted.size - 2 * GUARD);
}

#if OMPI_MAJOR_VERSION >= 5
#    define INIT(Name) MPI_##Name##_init
#else
#    define INIT(Name) MPIX_##Name##_init
#endif

#define IN_FORM(Name, name, ...)                                                                   \
    (form == BLOCKING      ? MPI_##Name(__VA_ARGS__, comm)                                         \
     : form == NONBLOCKING ? MPI_I##name(__VA_ARGS__, comm, &call->request)                        \
                           : INIT(Name)(__VA_ARGS__, comm, MPI_INFO_NULL, &call->request))

#if OMPI_MAJOR_VERSION >= 6

#    define IN_WIDE_FORM(Name, name, ...)                                                          \
        (form == BLOCKING ? MPI_##Name##_c(__VA_ARGS__, comm)                                      \
         : form == NONBLOCKING                                                                     \
             ? MPI_I##name##_c(__VA_ARGS__, comm, &call->request)                                  \
             : MPI_##Name##_init_c(__VA_ARGS__, comm, MPI_INFO_NULL, &call->request))

static void widen(side_t *side, bool by_types)
{
    for (int i = 0; i < CALL_MAX_RANKS; i++) {
        side->wide_counts[i] = side->counts[i];
        side->wide_places[i] = by_types ? side->offsets[i] : side->displacements[i];
    }
}

static int invoke_wide(call_t *call, form_t form)
{
    side_t *out = &call->send;
    side_t *in = &call->receive;
    void *from = out->used ? call_data(call, out).data : NULL;
    void *to = in->used ? call_data(call, in).data : NULL;
    MPI_Comm comm = call->comm;
    MPI_Datatype type = call->pairing.element->handle;
    int count = block_count(call, call->rank, call->rank);
    CHECK(!call->in_place);
    widen(out, call->by_types);
    widen(in, call->by_types);
    switch (call->collective) {
    case REDUCE_SCATTER:
        return IN_WIDE_FORM(Reduce_scatter, reduce_scatter, from, to, out->wide_counts, type,
                            call->pairing.op);
    case ALLGATHERV:
        return IN_WIDE_FORM(Allgatherv, allgatherv, from, count, type, to, in->wide_counts,
                            in->wide_places, type);
    case ALLTOALLV:
        if (call->by_types) {
            return IN_WIDE_FORM(Alltoallw, alltoallw, from, out->wide_counts, out->wide_places,
                                out->types, to, in->wide_counts, in->wide_places, in->types);
        }
        return IN_WIDE_FORM(Alltoallv, alltoallv, from, out->wide_counts, out->wide_places, type,
                            to, in->wide_counts, in->wide_places, type);
    case GATHERV:
        return IN_WIDE_FORM(Gatherv, gatherv, from, count, type, to,
                            in->used ? in->wide_counts : NULL, in->used ? in->wide_places : NULL,
                            type, call->root);
    case SCATTERV:
        return IN_WIDE_FORM(Scatterv, scatterv, from, out->used ? out->wide_counts : NULL,
                            out->used ? out->wide_places : NULL, type, to, count, type, call->root);
    default:
        FAIL("this collective has no arrays");
    }
}

#endif

/* An argument that MPI calls insignificant on this rank is NULL. */
static int invoke(call_t *call, form_t form, MPI_Comm comm, char *send_image, char *receive_image)
{
    const side_t *out = &call->send;
    const side_t *in = &call->receive;
    void *absent = call->in_place && call->rank == call->root ? MPI_IN_PLACE : NULL;
    void *to = in->used ? receive_image + GUARD : NULL;
    void *from = out->used ? send_image + GUARD : NULL;
    void *source = !out->used && call->in_place ? MPI_IN_PLACE : from;
    const int *shares = call->in_place ? in->counts : out->counts;
    MPI_Datatype type = call->pairing.element->handle;
    MPI_Op op = call->pairing.op;
    int count = block_count(call, call->rank, call->rank);
    int root = call->root;
    switch (call->collective) {
    case ALLREDUCE:
        return IN_FORM(Allreduce, allreduce, source, to, count, type, op);
    case REDUCE:
        return IN_FORM(Reduce, reduce, source, to, count, type, op, root);
    case REDUCE_SCATTER:
        return IN_FORM(Reduce_scatter, reduce_scatter, source, to, shares, type, op);
    case REDUCE_SCATTER_BLOCK:
        return IN_FORM(Reduce_scatter_block, reduce_scatter_block, source, to, count, type, op);
    case SCAN:
        return IN_FORM(Scan, scan, source, to, count, type, op);
    case EXSCAN:
        return IN_FORM(Exscan, exscan, source, to, count, type, op);
    case REDUCE_LOCAL:
        return form == PERSISTENT ? MPI_SUCCESS : MPI_Reduce_local(from, to, count, type, op);
    case BCAST:
        return IN_FORM(Bcast, bcast, to, count, type, root);
    case ALLGATHER:
        return IN_FORM(Allgather, allgather, source, count, type, to, count, type);
    case ALLGATHERV:
        return IN_FORM(Allgatherv, allgatherv, source, count, type, to, in->counts,
                       in->displacements, type);
    case ALLTOALL:
        return IN_FORM(Alltoall, alltoall, source, count, type, to, count, type);
    case ALLTOALLV:
        if (call->by_types) {
            return IN_FORM(Alltoallw, alltoallw, source, out->counts, out->offsets, out->types, to,
                           in->counts, in->offsets, in->types);
        }
        return IN_FORM(Alltoallv, alltoallv, source, out->counts, out->displacements, type, to,
                       in->counts, in->displacements, type);
    case GATHER:
        return IN_FORM(Gather, gather, source, count, type, to, count, type, root);
    case GATHERV:
        return IN_FORM(Gatherv, gatherv, source, count, type, to, in->used ? in->counts : NULL,
                       in->used ? in->displacements : NULL, type, root);
    case SCATTER:
        return IN_FORM(Scatter, scatter, from, count, type, in->used ? to : absent, count, type,
                       root);
    default:
        return IN_FORM(Scatterv, scatterv, from, out->used ? out->counts : NULL,
                       out->used ? out->displacements : NULL, type, in->used ? to : absent, count,
                       type, root);
    }
}

static void invoke_on_buffers(call_t *call, form_t form)
{
    call_describe(call);
#if OMPI_MAJOR_VERSION >= 6
    if (call->has_wide_arrays) {
        CHECK_EQUAL(invoke_wide(call, form), MPI_SUCCESS);
        return;
    }
#endif
    CHECK_EQUAL(invoke(call, form, call->comm, image_of(call, &call->send).data,
                       image_of(call, &call->receive).data),
                MPI_SUCCESS);
}

static void load_side(call_t *call, side_t *side)
{
    if (!side->used) {
        return;
    }
    uint64_t seed = state_of(call, 2 * call->loads + (side == &call->send), world_rank);
    gpu_fill(side->wanted, seed);
    if (call->collective < REDUCTION_COUNT) {
        operands_write(call->pairing, side->wanted.data + GUARD, side->elements, call->rank, seed);
    }
    gpu_write(image_of(call, side), side->wanted.data);
}

void call_load(call_t *call)
{
    call->loads++;
    call_describe(call);
    load_side(call, &call->send);
    load_side(call, &call->receive);
    CHECK_EQUAL(
        invoke(call, BLOCKING, call->reference, call->send.wanted.data, call->receive.wanted.data),
        MPI_SUCCESS);
}

void call_init(call_t *call)
{
    if (call->form == PERSISTENT && call->request == MPI_REQUEST_NULL) {
        invoke_on_buffers(call, PERSISTENT);
    }
}

void call_start(call_t *call)
{
    if (call->form == PERSISTENT && call->collective != REDUCE_LOCAL) {
        call_init(call);
        CHECK_EQUAL(MPI_Start(&call->request), MPI_SUCCESS);
    } else {
        invoke_on_buffers(call, call->form == NONBLOCKING ? NONBLOCKING : BLOCKING);
    }
}

void call_wait(call_t *call)
{
    call_describe(call);
    CHECK_EQUAL(MPI_Wait(&call->request, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

/* Makes the two agree in what MPI leaves open. */
static void settle_results(const call_t *call, char *seen, char *wanted)
{
    const element_t *element = call->pairing.element;
    size_t results = block_count(call, call->rank, call->rank);
    size_t defined = results * element->extent;
    operands_normalize(element, seen, results);
    operands_normalize(element, wanted, results);
    if (call->receive.elements > results) {
        MPI_Aint first = 0;
        MPI_Aint ignored = 0;
        MPI_Type_get_true_extent(element->handle, &first, &ignored);
        memcpy(wanted + first + defined, seen + first + defined,
               call->receive.elements * element->extent - defined);
    }
}

static void check_side(call_t *call, side_t *side)
{
    if (!side->used) {
        return;
    }
    gpu_buffer_t seen = gpu_alloc(GPU_HOST, side->wanted.size);
    char *wanted = side->wanted.data;
    gpu_read(seen.data, image_of(call, side));
    if (call->collective < REDUCTION_COUNT && side == &call->receive) {
        settle_results(call, seen.data + GUARD, wanted + GUARD);
    }
    if (memcmp(seen.data, wanted, seen.size) != 0) {
        size_t at = 0;
        while (seen.data[at] == wanted[at]) {
            at++;
        }
        FAIL("wrong data: byte %td of %zu in the %s buffer is 0x%02x, and 0x%02x on host memory",
             (ptrdiff_t) (at - GUARD), seen.size - 2 * GUARD,
             side == &call->send ? "send" : "receive", (unsigned char) seen.data[at],
             (unsigned char) wanted[at]);
    }
    gpu_free(seen);
}

void call_check(call_t *call)
{
    call_describe(call);
    check_side(call, &call->receive);
    check_side(call, &call->send);
}

void call_perform(call_t *call)
{
    call_load(call);
    counters_mark();
    call_start(call);
    call_wait(call);
    call_check(call);
}

static void free_side(side_t *side)
{
    if (side->used) {
        gpu_free(side->memory);
        gpu_free(side->wanted);
    }
    side->used = false;
}

void call_free_buffers(call_t *call)
{
    free_side(&call->send);
    free_side(&call->receive);
}

void call_close(call_t *call)
{
    if (call->request != MPI_REQUEST_NULL) {
        MPI_Request_free(&call->request);
    }
    call_free_buffers(call);
}
