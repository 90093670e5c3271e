/* Virtual memory management: reserved addresses, physical pieces, and mappings of one to the other.
 * None of it belongs to a context. A piece lasts as long as a handle or a mapping refers to it. The
 * driver lock guards it. */
#ifndef EMULATOR_VMM_H
#define EMULATOR_VMM_H

#include "core/space.h"

struct emu_physical {
    uintptr_t handle;
    struct emu_block *block;
    int device;
    bool shareable;
    unsigned retains;
    unsigned mappings;
    bool on_host;
};

enum emu_status emu_vmm_reserve(size_t size, size_t alignment, uintptr_t wish, uintptr_t *address);
enum emu_status emu_vmm_unreserve(uintptr_t address, size_t size);

enum emu_status emu_vmm_create(int device, size_t size, bool shareable, uintptr_t *handle);
struct emu_physical *emu_vmm_find(uintptr_t handle);
enum emu_status emu_vmm_release(uintptr_t handle);

enum emu_status emu_vmm_map(uintptr_t address, size_t size, uintptr_t handle);
enum emu_status emu_vmm_unmap(uintptr_t address, size_t size);
enum emu_status emu_vmm_set_access(uintptr_t address, size_t size, int device, bool read,
                                   bool write);

/* The descriptor names the piece but, unlike a driver's, does not keep it alive. */
enum emu_status emu_vmm_export(uintptr_t handle, int *descriptor);
enum emu_status emu_vmm_import(int descriptor, uintptr_t *handle);

#endif
