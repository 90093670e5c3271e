/* Turns the arguments of each collective into the spans that this rank sends and receives. */
#include "coll_gpuipc.h"

#include "compat/datatype.h"

typedef mca_coll_gpuipc_args_t args_t;
typedef mca_coll_gpuipc_buffer_t buffer_t;

static size_t count_for(const buffer_t *buffer, int rank)
{
    return (size_t) (GPUIPC_COLL_HAS(count, buffer->counts)
                         ? GPUIPC_COLL_AT(count, buffer->counts, rank)
                         : buffer->count);
}

static ptrdiff_t extent_of(const ompi_datatype_t *type)
{
    return type->super.ub - type->super.lb;
}

/* Where the data of the element at `index` starts. */
static uint64_t address_of(const void *buffer, const ompi_datatype_t *type, ptrdiff_t index)
{
    return (uintptr_t) buffer + (uint64_t) (index * extent_of(type) + type->super.true_lb);
}

static bool is_on_device(uint64_t address)
{
    return gpuipc_is_on_device((const void *) (uintptr_t) address);
}

static void find_operands(const args_t *args, mca_coll_gpuipc_operands_t *operands)
{
    size_t given = (size_t) args->receive.count;
    size_t got = given;
    if (args->kind == MCA_COLL_GPUIPC_REDUCE_SCATTER ||
        args->kind == MCA_COLL_GPUIPC_REDUCE_SCATTER_BLOCK) {
        given = 0;
        for (int rank = 0; rank < ompi_comm_size(args->comm); rank++) {
            given += count_for(&args->receive, rank);
        }
        got = count_for(&args->receive, ompi_comm_rank(args->comm));
    } else if (args->kind == MCA_COLL_GPUIPC_REDUCE && OMPI_COMM_IS_INTER(args->comm)) {
        given = args->root == MPI_ROOT || args->root == MPI_PROC_NULL ? 0 : given;
        got = args->root == MPI_ROOT ? got : 0;
    } else if (args->kind == MCA_COLL_GPUIPC_REDUCE) {
        got = args->root == ompi_comm_rank(args->comm) ? got : 0;
    } else if (args->kind == MCA_COLL_GPUIPC_EXSCAN) {
        got = ompi_comm_rank(args->comm) > 0 ? got : 0;
    }
    bool in_place = args->send.buffer == MPI_IN_PLACE;
    *operands = (mca_coll_gpuipc_operands_t){
        .buffers = {in_place ? args->receive.buffer : args->send.buffer, args->receive.buffer},
        .counts = {given, got}};
    const ompi_datatype_t *type = args->receive.type;
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        operands->on_device[side] =
            side == GPUIPC_RECEIVE && in_place
                ? operands->on_device[GPUIPC_SEND]
                : operands->counts[side] > 0 && type->super.size > 0 &&
                      is_on_device(address_of(operands->buffers[side], type, 0));
    }
}

/* What one rank exchanges with another in a collective that moves data. */
typedef struct {
    const buffer_t *buffer;
    /* Which of the buffer's blocks it is. */
    int block;
} block_t;

static block_t received_block(const args_t *args, int rank, int from)
{
    switch (args->kind) {
    case MCA_COLL_GPUIPC_BCAST:
    case MCA_COLL_GPUIPC_SCATTER:
    case MCA_COLL_GPUIPC_SCATTERV:
        return (block_t){from == args->root ? &args->receive : NULL, 0};
    case MCA_COLL_GPUIPC_GATHER:
    case MCA_COLL_GPUIPC_GATHERV:
        return (block_t){rank == args->root ? &args->receive : NULL, from};
    default:
        return (block_t){&args->receive, from};
    }
}

static block_t sent_block(const args_t *args, int rank, int to)
{
    bool in_place = args->send.buffer == MPI_IN_PLACE;
    switch (args->kind) {
    case MCA_COLL_GPUIPC_BCAST:
        return (block_t){rank == args->root ? &args->receive : NULL, 0};
    case MCA_COLL_GPUIPC_SCATTER:
    case MCA_COLL_GPUIPC_SCATTERV:
        return (block_t){rank == args->root ? &args->send : NULL, to};
    case MCA_COLL_GPUIPC_GATHER:
    case MCA_COLL_GPUIPC_GATHERV:
        return (block_t){to == args->root ? &args->send : NULL, 0};
    case MCA_COLL_GPUIPC_ALLGATHER:
    case MCA_COLL_GPUIPC_ALLGATHERV:
        return in_place ? (block_t){&args->receive, rank} : (block_t){&args->send, 0};
    default:
        return (block_t){in_place ? &args->receive : &args->send, to};
    }
}

typedef struct {
    /* Of the first element, as a buffer argument would give it. */
    uint64_t address;
    size_t count;
    ompi_datatype_t *type;
} elements_t;

/* False if that side of the exchange with the other rank has no bytes. */
static bool find_elements(const args_t *args, int side, int other, elements_t *elements)
{
    int rank = ompi_comm_rank(args->comm);
    bool stays = other == rank &&
                 (args->kind == MCA_COLL_GPUIPC_BCAST || args->send.buffer == MPI_IN_PLACE ||
                  args->receive.buffer == MPI_IN_PLACE);
    block_t block =
        side == GPUIPC_SEND ? sent_block(args, rank, other) : received_block(args, rank, other);
    const buffer_t *buffer = block.buffer;
    size_t count = stays || buffer == NULL ? 0 : count_for(buffer, block.block);
    if (count == 0) {
        return false;
    }
    ompi_datatype_t *type = buffer->types != NULL ? buffer->types[block.block] : buffer->type;
    ptrdiff_t index = GPUIPC_COLL_HAS(disp, buffer->displacements)
                          ? GPUIPC_COLL_AT(disp, buffer->displacements, block.block)
                          : block.block * (ptrdiff_t) buffer->count;
    ptrdiff_t offset = buffer->types != NULL ? index : index * extent_of(type);
    *elements = (elements_t){(uintptr_t) buffer->buffer + (uint64_t) offset, count, type};
    return type->super.size > 0;
}

/* A rank that also has a host buffer refuses in either case, so one span decides, for speed. */
bool mca_coll_gpuipc_has_device_buffer(const args_t *args, mca_coll_gpuipc_operands_t *operands)
{
    if (!gpuipc_driver_has_started()) {
        return false;
    }
    if (mca_coll_gpuipc_stages(args)) {
        find_operands(args, operands);
        return operands->on_device[GPUIPC_SEND] || operands->on_device[GPUIPC_RECEIVE];
    }
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        for (int other = 0; other < ompi_comm_size(args->comm); other++) {
            elements_t elements;
            if (find_elements(args, side, other, &elements)) {
                return is_on_device(elements.address + (uint64_t) elements.type->super.true_lb);
            }
        }
    }
    return false;
}

bool mca_coll_gpuipc_uses_buffer(const args_t *args, int side)
{
    if (mca_coll_gpuipc_reduces(args->kind)) {
        return side == GPUIPC_RECEIVE;
    }
    int rank = ompi_comm_rank(args->comm);
    const buffer_t *buffer = side == GPUIPC_SEND ? &args->send : &args->receive;
    block_t block = (side == GPUIPC_SEND ? sent_block : received_block)(args, rank, args->root);
    return block.buffer == buffer && buffer->buffer != MPI_IN_PLACE;
}

/* The rank's own block decides, if it has one. */
int64_t mca_coll_gpuipc_find_shift(const args_t *args, int side)
{
    int size = mca_coll_gpuipc_stages(args) ? 0 : ompi_comm_size(args->comm);
    for (int i = 0; i < size; i++) {
        elements_t elements;
        if (find_elements(args, side, (ompi_comm_rank(args->comm) + i) % size, &elements)) {
            int64_t shift = elements.type->super.true_lb;
            return shift != 0 && !is_on_device(elements.address) &&
                           is_on_device(elements.address + (uint64_t) shift)
                       ? shift
                       : 0;
        }
    }
    return 0;
}

static gpuipc_span_t operand_span(const void *buffer, const ompi_datatype_t *type, size_t first,
                                  size_t count)
{
    ptrdiff_t gap = 0;
    return (gpuipc_span_t){address_of(buffer, type, (ptrdiff_t) first),
                           (uint64_t) opal_datatype_span(&type->super, count, &gap)};
}

static bool describe_reduction(const args_t *args, const mca_coll_gpuipc_operands_t *operands,
                               gpuipc_call_t *call)
{
    const ompi_datatype_t *type = args->receive.type;
    if (!mca_coll_gpuipc_find_action(args->op, type, &call->action)) {
        return false;
    }
    call->action.form = args->kind == MCA_COLL_GPUIPC_SCAN     ? GPUIPC_REDUCE_INCLUSIVE
                        : args->kind == MCA_COLL_GPUIPC_EXSCAN ? GPUIPC_REDUCE_EXCLUSIVE
                                                               : GPUIPC_REDUCE_ALL;
    call->has_padding = (ptrdiff_t) type->super.size != extent_of(type);
    bool scatters = args->kind == MCA_COLL_GPUIPC_REDUCE_SCATTER ||
                    args->kind == MCA_COLL_GPUIPC_REDUCE_SCATTER_BLOCK;
    int spans = scatters ? ompi_comm_size(args->comm) : 1;
    int own = scatters ? ompi_comm_rank(args->comm) : 0;
    size_t first = 0;
    for (int span = 0; span < spans; span++) {
        size_t count = count_for(&args->receive, span);
        call->spans[GPUIPC_SEND][span] =
            operand_span(operands->buffers[GPUIPC_SEND], type, first, count);
        call->overlapped[GPUIPC_RECEIVE] |=
            span == own && first > 0 &&
            operands->buffers[GPUIPC_SEND] == operands->buffers[GPUIPC_RECEIVE];
        first += count;
    }
    call->spans[GPUIPC_RECEIVE][own] =
        operand_span(operands->buffers[GPUIPC_RECEIVE], type, 0, operands->counts[GPUIPC_RECEIVE]);
    return true;
}

/* MPI forbids it, but Open MPI gives it a meaning. */
static bool sides_overlap(const gpuipc_call_t *call, int size)
{
    for (int to = 0; to < size; to++) {
        const gpuipc_span_t *sent = &call->spans[GPUIPC_SEND][to];
        for (int from = 0; from < size && sent->bytes > 0; from++) {
            const gpuipc_span_t *received = &call->spans[GPUIPC_RECEIVE][from];
            if (sent->address < received->address + received->bytes &&
                received->address < sent->address + sent->bytes) {
                return true;
            }
        }
    }
    return false;
}

static bool describe_span(const args_t *args, int side, int other, gpuipc_call_t *call)
{
    gpuipc_layout_t *layout = &call->layouts[side][other];
    elements_t elements;
    int64_t first = 0;
    if (!find_elements(args, side, other, &elements)) {
        return true;
    }
    if (!gpuipc_layout_of(elements.type, elements.count, layout, &first)) {
        return false;
    }
    call->spans[side][other] = (gpuipc_span_t){elements.address + (uint64_t) first,
                                               elements.count * elements.type->super.size};
    call->has_gaps[side] |= layout->level_count > 1 || layout->table != NULL;
    call->held_tables[side] |= (uint32_t) (layout->table != NULL) << other;
    return true;
}

bool mca_coll_gpuipc_describe(const args_t *args, const mca_coll_gpuipc_operands_t *operands,
                              gpuipc_call_t *call)
{
    memset(call, 0, offsetof(gpuipc_call_t, layouts));
    if (mca_coll_gpuipc_reduces(args->kind)) {
        return describe_reduction(args, operands, call);
    }
    call->overlapped[GPUIPC_SEND] = args->send.buffer == MPI_IN_PLACE &&
                                    args->kind >= MCA_COLL_GPUIPC_ALLTOALL &&
                                    args->kind <= MCA_COLL_GPUIPC_ALLTOALLW;
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        for (int other = 0; other < ompi_comm_size(args->comm); other++) {
            if (!describe_span(args, side, other, call)) {
                return false;
            }
        }
    }
    /* Spans with gaps may interleave. */
    return call->overlapped[GPUIPC_SEND] || call->has_gaps[GPUIPC_SEND] ||
           call->has_gaps[GPUIPC_RECEIVE] || !sides_overlap(call, ompi_comm_size(args->comm));
}
