/* What an address is to HIP, and whether it is safe to export. */
#include "device/hip_runtime.h"
#include "util/report.h"
#include "util/size.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define HIP GPUIPC_HIP
#define TRY GPUIPC_HIP_TRY

#define BLOCK_SIZE (2 * GPUIPC_MIB)

enum {
    MAX_ANCHORS = 4 * GPUIPC_MAX_DEVICES
};

/*
 * Pinned memory must go with its device's streams (device/context.h), yet where there are several
 * devices it outlives a reset. So each pinned allocation of ours has an anchor, a byte of device
 * memory, and answers with the anchor's id. The lock is for writers.
 */
typedef struct {
    _Atomic(void *) pinned;
    _Atomic(void *) byte;
    uint64_t id;
} anchor_t;

static anchor_t anchors[MAX_ANCHORS];
static _Atomic size_t anchor_count;
static pthread_mutex_t anchor_lock = PTHREAD_MUTEX_INITIALIZER;

/* With these, the process has no device memory. */
static bool is_not_running(hipError_t result)
{
    return result == hipErrorNoDevice || result == hipErrorInvalidDevice ||
           result == hipErrorDeinitialized;
}

/* Leaves the value alone, or zeroes it, where the runtime has no answer. */
static gpuipc_status_t get_attribute(hipPointer_attribute attribute, void *value,
                                     const void *address)
{
    hipError_t result = TRY(hipDrvPointerGetAttributes, 1, &attribute, &value, (void *) address);
    return is_not_running(result) ? GPUIPC_OK
                                  : gpuipc_hip_status("hipDrvPointerGetAttributes", result);
}

/* The runtime writes only the low half of an id. */
static gpuipc_status_t get_id(const void *address, uint64_t *id)
{
    *id = 0;
    return get_attribute(HIP_POINTER_ATTRIBUTE_BUFFER_ID, id, address);
}

/*
 * HIP does not say whether mapped memory is a pool's. It is taken for that while the device's pool
 * has lent enough, since a receive then never runs on past the end of its range.
 */
static gpuipc_memory_t classify_mapped(const gpuipc_buffer_t *buffer)
{
    hipMemPool_t pool = NULL;
    uint64_t lent = 0;
    if (TRY(hipDeviceGetMemPool, &pool, buffer->ordinal) == hipSuccess) {
        (void) TRY(hipMemPoolGetAttribute, pool, hipMemPoolAttrUsedMemCurrent, &lent);
    }
    return lent >= buffer->size ? GPUIPC_MEMORY_POOL : GPUIPC_MEMORY_VIRTUAL;
}

/*
 * Exporting mapped virtual memory, which includes the pools of ROCm 7, can crash the kernel driver.
 * So a buffer is plain only on the runtime's word. Recent ones have an attribute for it; on the
 * others, nothing but mapped memory has access rights to ask for.
 */
static gpuipc_memory_t classify(const gpuipc_buffer_t *buffer)
{
    int exportable = -1;
    (void) get_attribute(HIP_POINTER_ATTRIBUTE_IS_LEGACY_HIP_IPC_CAPABLE, &exportable,
                         buffer->base);
    if (exportable != -1) {
        return exportable == 0 ? classify_mapped(buffer) : GPUIPC_MEMORY_PLAIN;
    }
    /* These cannot map memory on Linux, and grant the rights to any address. */
    if (gpuipc_hip.version < GPUIPC_HIP_VERSION(6, 1)) {
        return GPUIPC_MEMORY_PLAIN;
    }
    const hipMemLocation location = {.type = hipMemLocationTypeDevice, .id = buffer->ordinal};
    unsigned long long rights = 0;
    bool program_has_error = gpuipc_hip.hipPeekAtLastError() != hipSuccess;
    hipError_t result = gpuipc_hip.hipMemGetAccess(&rights, &location, buffer->base);
    if (!program_has_error) {
        (void) gpuipc_hip_quiet(result);
    }
    return result == hipErrorInvalidValue ? GPUIPC_MEMORY_PLAIN : classify_mapped(buffer);
}

/* Before ROCm 7.2, a peer's open of a larger allocation can hang. */
static bool can_be_opened(size_t size)
{
    return size < 2 * GPUIPC_GIB || gpuipc_hip.version >= GPUIPC_HIP_VERSION(7, 2);
}

/* The attribute for a range's size has 32 bits, and the one for its type may read the address. */
gpuipc_status_t gpuipc_hip_query(const void *address, gpuipc_buffer_t *buffer)
{
    hipPointerAttribute_t attributes;
    *buffer = (gpuipc_buffer_t){.kind = GPUIPC_MEMORY_HOST};
    if (!gpuipc_hip_has_started()) {
        return GPUIPC_OK;
    }
    if (!gpuipc_hip_start()) {
        return GPUIPC_FAILED;
    }
    hipError_t result = TRY(hipPointerGetAttributes, &attributes, address);
    /* ROCm 5 says "invalid value" of ordinary host memory. */
    if (result == hipErrorInvalidValue || is_not_running(result)) {
        return GPUIPC_OK;
    }
    if (result != hipSuccess) {
        return gpuipc_hip_status("hipPointerGetAttributes", result);
    }
    bool managed = (int) attributes.type == GPUIPC_HIP_MANAGED_MEMORY(gpuipc_hip.version);
    if (!managed && (int) attributes.type != GPUIPC_HIP_DEVICE_MEMORY(gpuipc_hip.version)) {
        return GPUIPC_OK;
    }
    void *base = NULL;
    gpuipc_status_t status = HIP(hipMemGetAddressRange, &base, &buffer->size, (void *) address);
    if (status != GPUIPC_OK || (status = get_id(address, &buffer->id)) != GPUIPC_OK) {
        return status;
    }
    buffer->base = base;
    buffer->ordinal = attributes.device > 0 ? attributes.device : 0;
    buffer->context = gpuipc_hip_context_of(buffer->ordinal);
    buffer->kind = managed ? GPUIPC_MEMORY_MANAGED : classify(buffer);
    if (buffer->kind == GPUIPC_MEMORY_PLAIN && (buffer->id == 0 || !can_be_opened(buffer->size))) {
        buffer->kind = GPUIPC_MEMORY_OTHER;
    }
    return GPUIPC_OK;
}

static anchor_t *anchor_of(const void *pinned)
{
    size_t count = atomic_load(&anchor_count);
    for (size_t i = 0; i < count; i++) {
        if (atomic_load(&anchors[i].pinned) == pinned) {
            return &anchors[i];
        }
    }
    return NULL;
}

gpuipc_status_t gpuipc_hip_identify(const void *address, uint64_t *id)
{
    gpuipc_status_t status = get_id(address, id);
    const anchor_t *anchor = anchor_of(address);
    if (status == GPUIPC_OK && anchor != NULL) {
        hipPointerAttribute_t attributes;
        /* After a reset, the address may have gone to a device allocation of the program. */
        if (*id != 0 && TRY(hipPointerGetAttributes, &attributes, address) == hipSuccess &&
            (int) attributes.type == GPUIPC_HIP_DEVICE_MEMORY(gpuipc_hip.version)) {
            return GPUIPC_OK;
        }
        return get_id(atomic_load(&anchor->byte), id);
    }
    return status;
}

/* Under the lock. An anchor that a reset took is free again. */
static anchor_t *vacant_anchor(void)
{
    size_t count = atomic_load(&anchor_count);
    for (size_t i = 0; i < count; i++) {
        uint64_t id = 0;
        if (atomic_load(&anchors[i].pinned) == NULL ||
            (get_id(atomic_load(&anchors[i].byte), &id) == GPUIPC_OK && id != anchors[i].id)) {
            return &anchors[i];
        }
    }
    return count < MAX_ANCHORS ? &anchors[atomic_fetch_add(&anchor_count, 1)] : NULL;
}

static gpuipc_status_t add_anchor(void *pinned)
{
    void *byte = NULL;
    uint64_t id = 0;
    gpuipc_status_t status = HIP(hipMalloc, &byte, 1);
    if (status != GPUIPC_OK) {
        return status;
    }
    pthread_mutex_lock(&anchor_lock);
    anchor_t *anchor = anchor_of(pinned);
    if (anchor == NULL && (anchor = vacant_anchor()) == NULL) {
        gpuipc_error_set("too many pinned allocations");
        status = GPUIPC_NO_MEMORY;
    } else if ((status = get_id(byte, &id)) == GPUIPC_OK) {
        anchor->id = id;
        atomic_store(&anchor->byte, byte);
        atomic_store(&anchor->pinned, pinned);
    }
    pthread_mutex_unlock(&anchor_lock);
    if (status != GPUIPC_OK) {
        (void) TRY(hipFree, byte);
    }
    return status;
}

gpuipc_status_t gpuipc_hip_allocate_pinned(size_t size, void **address)
{
    /* Given any other flag alone, HIP makes memory in which a kernel's stores may show late. */
    gpuipc_status_t status =
        HIP(hipHostMalloc, address, size, hipHostMallocPortable | hipHostMallocCoherent);
    if (status == GPUIPC_OK && (status = add_anchor(*address)) != GPUIPC_OK) {
        (void) TRY(hipHostFree, *address);
    }
    return status;
}

void gpuipc_hip_deallocate_pinned(void *address)
{
    void *byte = NULL;
    pthread_mutex_lock(&anchor_lock);
    anchor_t *anchor = anchor_of(address);
    if (anchor != NULL) {
        byte = atomic_load(&anchor->byte);
        atomic_store(&anchor->pinned, NULL);
    }
    pthread_mutex_unlock(&anchor_lock);
    (void) TRY(hipFree, byte);
    (void) TRY(hipHostFree, address);
}

/* HIP does not say which allocations share a block, so each counts as having its own. */
gpuipc_status_t gpuipc_hip_export(const gpuipc_buffer_t *buffer, gpuipc_export_t *exported)
{
    if (buffer->kind != GPUIPC_MEMORY_PLAIN) {
        gpuipc_error_set("this HIP runtime cannot safely share an allocation of %zu bytes",
                         buffer->size);
        return GPUIPC_FAILED;
    }
    char address[GPUIPC_PCI_TEXT_SIZE] = "";
    (void) TRY(hipDeviceGetPCIBusId, address, sizeof(address), buffer->ordinal);
    hipIpcMemHandle_t handle = {{0}};
    gpuipc_status_t status = HIP(hipIpcGetMemHandle, &handle, buffer->base);
    *exported = (gpuipc_export_t){.id = buffer->id,
                                  .base = (uintptr_t) buffer->base,
                                  .block_id = buffer->id,
                                  .block_size = gpuipc_round_up(buffer->size, BLOCK_SIZE),
                                  .pci = gpuipc_pci_parse(address)};
    memcpy(exported->handle, &handle, sizeof(handle));
    return status;
}
