#include "core/vmm.h"

#include "core/config.h"
#include "core/driver.h"
#include "core/handle.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void destroy_physical(void *object)
{
    struct emu_physical *physical = object;
    emu_block_release(physical->block);
    free(physical);
}

static const struct emu_kind physical_kind = {destroy_physical};

static bool is_whole_units(size_t size)
{
    return size && size % EMU_BLOCK_UNIT == 0;
}

enum emu_status emu_vmm_reserve(size_t size, size_t alignment, uintptr_t wish, uintptr_t *address)
{
    if (!is_whole_units(size) || (alignment & (alignment - 1))) {
        return EMU_INVALID_VALUE;
    }
    struct emu_span *span =
        emu_span_reserve(size, alignment > EMU_BLOCK_UNIT ? alignment : EMU_BLOCK_UNIT, wish);
    *address = span ? span->base : 0;
    return span ? EMU_OK : EMU_OUT_OF_MEMORY;
}

enum emu_status emu_vmm_unreserve(uintptr_t address, size_t size)
{
    struct emu_span *span = emu_span_overlapping(address, 1);
    if (!span || span->memory != EMU_MAPPED || span->base != address || span->size != size ||
        span->used) {
        return EMU_INVALID_VALUE;
    }
    emu_span_destroy(span);
    return EMU_OK;
}

static uintptr_t new_physical(struct emu_block *block, int device, bool shareable)
{
    struct emu_physical *physical = emu_new(sizeof *physical);
    *physical = (struct emu_physical){
        emu_handle_new(&physical_kind, physical, NULL), block, device, shareable, 1, 0, false};
    return physical->handle;
}

enum emu_status emu_vmm_create(int device, size_t size, bool shareable, uintptr_t *handle)
{
    if (!is_whole_units(size)) {
        return EMU_INVALID_VALUE;
    }
    struct emu_block *block = emu_block_create(emu_card_of(device), size);
    *handle = block ? new_physical(block, device, shareable) : 0;
    return block ? EMU_OK : EMU_OUT_OF_MEMORY;
}

struct emu_physical *emu_vmm_find(uintptr_t handle)
{
    struct emu_physical *physical = emu_handle_find(&physical_kind, handle);
    return physical && physical->retains ? physical : NULL;
}

static void destroy_if_unused(const struct emu_physical *physical)
{
    if (!physical->retains && !physical->mappings) {
        emu_handle_destroy(&physical_kind, physical->handle);
    }
}

enum emu_status emu_vmm_release(uintptr_t handle)
{
    struct emu_physical *physical = emu_vmm_find(handle);
    if (!physical) {
        return EMU_INVALID_VALUE;
    }
    physical->retains--;
    destroy_if_unused(physical);
    return EMU_OK;
}

enum emu_status emu_vmm_map(uintptr_t address, size_t size, uintptr_t handle)
{
    struct emu_physical *physical = emu_vmm_find(handle);
    struct emu_span *span = emu_span_overlapping(address, 1);
    if (!physical || !span || span->memory != EMU_MAPPED || !is_whole_units(address) ||
        !is_whole_units(size) || size > span->base + span->size - address ||
        emu_buffer_overlapping(address, size)) {
        return EMU_INVALID_VALUE;
    }
    if (size != physical->block->size) {
        return EMU_NOT_SUPPORTED;
    }
    struct emu_buffer *buffer = emu_buffer_create(span, address, size, NULL);
    buffer->source = physical;
    buffer->device = physical->device;
    buffer->block = physical->block;
    buffer->bytes = physical->block->bytes;
    physical->mappings++;
    return EMU_OK;
}

static bool is_whole_mappings(uintptr_t address, size_t size)
{
    size_t covered = 0;
    while (covered < size) {
        const struct emu_buffer *buffer = emu_buffer_starting(EMU_MAPPED, address + covered);
        if (!buffer) {
            return false;
        }
        covered += buffer->size;
    }
    return size && covered == size;
}

enum emu_status emu_vmm_unmap(uintptr_t address, size_t size)
{
    if (!is_whole_mappings(address, size)) {
        return EMU_INVALID_VALUE;
    }
    for (struct emu_buffer *buffer; (buffer = emu_buffer_overlapping(address, size));) {
        struct emu_physical *physical = buffer->source;
        emu_buffer_destroy(buffer);
        physical->mappings--;
        destroy_if_unused(physical);
    }
    return EMU_OK;
}

enum emu_status emu_vmm_set_access(uintptr_t address, size_t size, int device, bool read,
                                   bool write)
{
    if (!is_whole_mappings(address, size)) {
        return EMU_INVALID_VALUE;
    }
    uint32_t bit = 1U << device;
    for (size_t done = 0; done < size;) {
        struct emu_buffer *buffer = emu_buffer_at(address + done);
        if (!emu_device_reaches(device, buffer->block->card)) {
            return EMU_INVALID_DEVICE;
        }
        buffer->readers = read ? buffer->readers | bit : buffer->readers & ~bit;
        buffer->writers = write ? buffer->writers | bit : buffer->writers & ~bit;
        done += buffer->size;
    }
    return EMU_OK;
}

enum emu_status emu_vmm_export(uintptr_t handle, int *descriptor)
{
    const struct emu_physical *physical = emu_vmm_find(handle);
    if (!physical || !physical->shareable) {
        return EMU_INVALID_VALUE;
    }
    if (!emu_config()->ipc) {
        return EMU_NOT_SUPPORTED;
    }
    const struct emu_name *name = &physical->block->name;
    *descriptor = memfd_create("emulated-gpu-piece", MFD_CLOEXEC);
    if (*descriptor < 0) {
        return EMU_SYSTEM_ERROR;
    }
    if (write(*descriptor, name, sizeof *name) != sizeof *name) {
        close(*descriptor);
        return EMU_SYSTEM_ERROR;
    }
    return EMU_OK;
}

enum emu_status emu_vmm_import(int descriptor, uintptr_t *handle)
{
    struct emu_name name;
    if (!emu_config()->ipc) {
        return EMU_NOT_SUPPORTED;
    }
    bool named = pread(descriptor, &name, sizeof name, 0) == sizeof name;
    struct emu_block *block = named ? emu_block_open(name) : NULL;
    if (!block) {
        return EMU_INVALID_VALUE;
    }
    int device = emu_device_of(block->card);
    if (device < 0) {
        emu_block_release(block);
        return EMU_INVALID_DEVICE;
    }
    *handle = new_physical(block, device, true);
    return EMU_OK;
}
