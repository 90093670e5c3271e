/* What the driver says about an address. */
#include "cuda/entry.h"

#include "core/memory.h"
#include "core/pool.h"
#include "core/vmm.h"

#include <string.h>

/* Every field is 0 for memory that the driver does not know, but for the ordinal. */
struct facts {
    uint64_t context, id, device_pointer, host_pointer, pool, handle_types;
    uint64_t range_base, range_size, mapping_base, mapping_size, block;
    int32_t type, ordinal, sync_memops, managed, exportable, mapped;
};

static void describe_mapping(const struct emu_buffer *buffer, CUdeviceptr address,
                             struct facts *facts)
{
    const struct emu_span *span = buffer->span;
    if (!span || buffer->memory == EMU_MAPPED) {
        facts->mapping_base = buffer->base;
        facts->mapping_size = buffer->size;
        facts->block = buffer->id;
    } else if (buffer->memory == EMU_POOLED) {
        size_t piece = (address - span->base) / EMU_POOL_UNIT;
        facts->mapping_base = span->base + piece * EMU_POOL_UNIT;
        facts->mapping_size = EMU_POOL_UNIT;
        facts->block = span->id + piece;
    } else {
        facts->mapping_base = span->base;
        facts->mapping_size = span->size;
        facts->block = span->id;
    }
}

static struct facts facts_of(CUdeviceptr address)
{
    struct facts facts = {.ordinal = CU_DEVICE_INVALID};
    const struct emu_buffer *buffer = emu_buffer_at(address);
    if (buffer) {
        facts = (struct facts){
            .context = buffer->context ? buffer->context->handle : 0,
            .id = buffer->id,
            .device_pointer = address,
            .host_pointer = buffer->block ? 0 : address,
            .pool = buffer->pool ? buffer->pool->handle : 0,
            .handle_types = buffer->source && buffer->source->shareable
                                ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                                : CU_MEM_HANDLE_TYPE_NONE,
            .range_base = buffer->base,
            .range_size = buffer->size,
            .type = emu_buffer_is_host(buffer) || (buffer->source && buffer->source->on_host)
                        ? CU_MEMORYTYPE_HOST
                        : CU_MEMORYTYPE_DEVICE,
            .ordinal = buffer->device,
            .sync_memops = buffer->sync_memops,
            .managed = buffer->memory == EMU_MANAGED,
            .exportable = buffer->memory == EMU_DEVICE,
            .mapped = 1,
        };
        describe_mapping(buffer, address, &facts);
    }
    /* The range of virtual memory is its reservation, mapped there or not. */
    const struct emu_span *span = buffer ? buffer->span : emu_span_overlapping(address, 1);
    if (span && span->memory == EMU_MAPPED) {
        facts.range_base = span->base;
        facts.range_size = span->size;
    }
    return facts;
}

#define FIELD(attribute, name)                                                                     \
    [CU_POINTER_ATTRIBUTE_##                                                                       \
        attribute] = {offsetof(struct facts, name), sizeof((struct facts){0}.name)}

static CUresult read_fact(const struct facts *facts, CUpointer_attribute attribute, void *data)
{
    static const struct {
        size_t offset;
        size_t size;
    } fields[] = {
        FIELD(CONTEXT, context),
        FIELD(MEMORY_TYPE, type),
        FIELD(DEVICE_POINTER, device_pointer),
        FIELD(HOST_POINTER, host_pointer),
        FIELD(SYNC_MEMOPS, sync_memops),
        FIELD(BUFFER_ID, id),
        FIELD(IS_MANAGED, managed),
        FIELD(DEVICE_ORDINAL, ordinal),
        FIELD(IS_LEGACY_CUDA_IPC_CAPABLE, exportable),
        FIELD(RANGE_START_ADDR, range_base),
        FIELD(RANGE_SIZE, range_size),
        FIELD(MAPPED, mapped),
        FIELD(ALLOWED_HANDLE_TYPES, handle_types),
        FIELD(MEMPOOL_HANDLE, pool),
        FIELD(MAPPING_SIZE, mapping_size),
        FIELD(MAPPING_BASE_ADDR, mapping_base),
        FIELD(MEMORY_BLOCK_ID, block),
    };
    REQUIRE_VALID(data && (size_t) attribute < EMU_COUNT(fields) && fields[attribute].size);
    memcpy(data, (const char *) facts + fields[attribute].offset, fields[attribute].size);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    ENTER(NEEDS_DRIVER);
    struct facts facts = facts_of(ptr);
    REQUIRE_VALID(facts.mapped);
    REQUIRE_VALID(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || facts.host_pointer);
    return read_fact(&facts, attribute, data);
}

CUresult cuPointerGetAttributes(unsigned int numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr)
{
    ENTER(NEEDS_DRIVER);
    REQUIRE_VALID(numAttributes && attributes && data);
    struct facts facts = facts_of(ptr);
    for (unsigned i = 0; i < numAttributes; i++) {
        TRY(read_fact(&facts, attributes[i], data[i]));
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    ENTER(UNSAFE_IN_CAPTURE);
    struct emu_buffer *buffer = emu_buffer_at(ptr);
    REQUIRE_VALID(value && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && buffer);
    return result_of(emu_memory_set_sync(buffer, *(const int *) value != 0));
}

CUresult cuMemGetAddressRange(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    ENTER(NEEDS_CONTEXT);
    const struct emu_buffer *buffer = emu_buffer_at(dptr);
    REQUIRE(buffer, CUDA_ERROR_NOT_FOUND);
    if (pbase) {
        *pbase = buffer->base;
    }
    if (psize) {
        *psize = buffer->size;
    }
    return CUDA_SUCCESS;
}
