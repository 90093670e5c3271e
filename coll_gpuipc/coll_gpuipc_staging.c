/*
 * A reduction through host memory, which is right for any op and datatype. Each rank does it alone:
 * the module below sees an ordinary call on host buffers, in place if the program's is.
 */
#include "coll_gpuipc.h"

#include "layout/packing.h"
#include "util/size.h"

enum {
    BLOCKS_AT_ONCE = 1024
};

typedef mca_coll_gpuipc_staging_t staging_t;

typedef struct mca_coll_gpuipc_host_copy {
    size_t size;
    max_align_t bytes[];
} host_copy_t;

/*
 * A nonblocking call names its host copies before the vote, and mostly never touches them. Such
 * ones have no pages, and the latest is kept to spare the next call the allocator's system calls.
 */
static _Atomic(host_copy_t *) untouched[GPUIPC_SIDES];

void mca_coll_gpuipc_count_fallback(bool stages, gpuipc_counter_t reason)
{
    gpuipc_count_one(&gpuipc_runtime.env, reason);
    gpuipc_count_one(&gpuipc_runtime.env,
                     stages ? GPUIPC_COUNT_COLL_STAGED_CALLS : GPUIPC_COUNT_COLL_PASSED_CALLS);
}

/* Returns the bytes from the lowest of `count` elements to the highest, and where they start. */
static size_t find_range(const ompi_datatype_t *type, size_t count, ptrdiff_t *low)
{
    const opal_datatype_t *data = &type->super;
    ptrdiff_t stride = (data->ub - data->lb) * (ptrdiff_t) (count - 1);
    *low = data->true_lb + (stride < 0 ? stride : 0);
    return (size_t) (data->true_ub - data->true_lb + (stride < 0 ? -stride : stride));
}

static bool make_copy(staging_t *staging, int side, size_t count)
{
    ptrdiff_t low = 0;
    size_t size = find_range(staging->type, count, &low);
    host_copy_t *memory = atomic_exchange(&untouched[side], NULL);
    if (memory == NULL || memory->size < size) {
        free(memory);
        if ((memory = malloc(sizeof(*memory) + size)) == NULL) {
            return false;
        }
        memory->size = size;
    }
    staging->memory[side] = memory;
    staging->buffers[side] = (char *) ((uintptr_t) memory->bytes - (uintptr_t) low);
    return true;
}

int mca_coll_gpuipc_staging_create(staging_t *staging, mca_coll_gpuipc_args_t *args,
                                   const mca_coll_gpuipc_operands_t *operands)
{
    *staging = (staging_t){0};
    if (!mca_coll_gpuipc_stages(args)) {
        return OMPI_SUCCESS;
    }
    staging->operands = *operands;
    staging->type = args->receive.type;
    staging->reads_result = args->kind == MCA_COLL_GPUIPC_REDUCE_LOCAL;
    bool in_place = args->send.buffer == MPI_IN_PLACE;
    /* libnbc takes that for in place too, and chooses its algorithm by it. */
    bool is_aliased = args->send.buffer == args->receive.buffer && operands->on_device[GPUIPC_SEND];
    if (operands->on_device[GPUIPC_SEND]) {
        if (!make_copy(staging, GPUIPC_SEND, operands->counts[GPUIPC_SEND])) {
            return OMPI_ERR_OUT_OF_RESOURCE;
        }
        (in_place ? &args->receive : &args->send)->buffer = staging->buffers[GPUIPC_SEND];
    }
    /* The result of rank 0 in an exclusive scan is not the program's, but may be written below. */
    size_t count = args->kind == MCA_COLL_GPUIPC_EXSCAN ? operands->counts[GPUIPC_SEND]
                                                        : operands->counts[GPUIPC_RECEIVE];
    if (is_aliased) {
        args->receive.buffer = args->send.buffer;
    }
    if (in_place || is_aliased) {
        staging->buffers[GPUIPC_RECEIVE] = staging->buffers[GPUIPC_SEND];
    } else if (operands->on_device[GPUIPC_RECEIVE] || count > operands->counts[GPUIPC_RECEIVE]) {
        if (!make_copy(staging, GPUIPC_RECEIVE, count)) {
            mca_coll_gpuipc_staging_destroy(staging);
            return OMPI_ERR_OUT_OF_RESOURCE;
        }
        args->receive.buffer = staging->buffers[GPUIPC_RECEIVE];
    }
    return OMPI_SUCCESS;
}

void mca_coll_gpuipc_staging_destroy(staging_t *staging)
{
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        host_copy_t *memory = staging->memory[side];
        free(staging->was_used || memory == NULL ? memory
                                                 : atomic_exchange(&untouched[side], memory));
    }
    *staging = (staging_t){0};
}

void mca_coll_gpuipc_staging_close(void)
{
    for (int side = 0; side < GPUIPC_SIDES; side++) {
        free(atomic_exchange(&untouched[side], NULL));
    }
}

static void copy(char *host, char *device, size_t size, bool to_device)
{
    gpuipc_sync_copy(&gpuipc_runtime.engine->sync_copies, NULL, to_device ? device : host,
                     to_device ? host : device, size);
}

/* The blocks lie in the host copy, and `shift` bytes further on the device. */
static void copy_blocks(const struct iovec *blocks, uint32_t count, size_t bytes, uintptr_t shift,
                        bool to_device)
{
    char *packed = gpuipc_must_allocate(&gpuipc_runtime.env, bytes + 1);
    gpuipc_packing_t packing = {
        .engine = gpuipc_runtime.engine, .fragment = packed, .size = bytes, .scatters = to_device};
    char *at = packed;
    for (const struct iovec *block = blocks; block < blocks + count; at += block++->iov_len) {
        char *device = (char *) ((uintptr_t) block->iov_base + shift);
        if (to_device) {
            memcpy(at, block->iov_base, block->iov_len);
        }
        if (!gpuipc_packing_take(&packing, to_device ? device : at, to_device ? at : device,
                                 block->iov_len)) {
            gpuipc_packing_flush(&packing);
            copy(at, device, block->iov_len, to_device);
        }
    }
    gpuipc_packing_end(&packing);
    at = packed;
    for (uint32_t i = 0; i < count && !to_device; at += blocks[i++].iov_len) {
        memcpy(blocks[i].iov_base, at, blocks[i].iov_len);
    }
    free(packed);
}

static void copy_by_block(const staging_t *staging, int side, bool to_device)
{
    char *host = staging->buffers[side];
    opal_convertor_t *convertor = opal_convertor_create((int32_t) opal_local_arch, 0);
    if (convertor == NULL ||
        opal_convertor_prepare_for_send(convertor, &staging->type->super,
                                        staging->operands.counts[side], host) != OPAL_SUCCESS) {
        gpuipc_fatal(&gpuipc_runtime.env.report, "Open MPI could not walk a datatype");
    }
    for (bool ended = false; !ended;) {
        struct iovec blocks[BLOCKS_AT_ONCE];
        uint32_t count = BLOCKS_AT_ONCE;
        size_t bytes = 0;
        ended = opal_convertor_raw(convertor, blocks, &count, &bytes) != 0;
        copy_blocks(blocks, count, bytes,
                    (uintptr_t) staging->operands.buffers[side] - (uintptr_t) host, to_device);
    }
    OBJ_RELEASE(convertor);
}

static bool is_one_allocation(const char *address, size_t size)
{
    gpuipc_buffer_t buffer;
    gpuipc_query(&gpuipc_runtime.env, address, &buffer);
    return gpuipc_buffer_covers(&buffer, address, size);
}

static bool has_gaps(const staging_t *staging, size_t count)
{
    return !ompi_datatype_is_contiguous_memory_layout(staging->type, count > 1 ? 2 : 1);
}

/* Gaps may be read, but never written: another operation may own them. Padding is carried along. */
static void copy_operand(const staging_t *staging, int side, bool to_device)
{
    size_t count = staging->operands.counts[side];
    if (!staging->operands.on_device[side] || count == 0) {
        return;
    }
    ptrdiff_t low = 0;
    size_t size = find_range(staging->type, count, &low);
    char *device = (char *) ((uintptr_t) staging->operands.buffers[side] + (uintptr_t) low);
    if (!has_gaps(staging, count) || ompi_datatype_is_predefined(staging->type) ||
        (!to_device && is_one_allocation(device, size))) {
        copy((char *) ((uintptr_t) staging->buffers[side] + (uintptr_t) low), device, size,
             to_device);
    } else {
        copy_by_block(staging, side, to_device);
    }
}

void mca_coll_gpuipc_stage_in(staging_t *staging)
{
    staging->was_used = true;
    copy_operand(staging, GPUIPC_SEND, false);
    if (staging->memory[GPUIPC_RECEIVE] != NULL &&
        (staging->reads_result || (ompi_datatype_is_predefined(staging->type) &&
                                   has_gaps(staging, staging->operands.counts[GPUIPC_RECEIVE])))) {
        copy_operand(staging, GPUIPC_RECEIVE, false);
    }
}

void mca_coll_gpuipc_stage_out(const staging_t *staging)
{
    copy_operand(staging, GPUIPC_RECEIVE, true);
    gpuipc_sync_copies_finish(&gpuipc_runtime.engine->sync_copies);
}
