/* device.h for NVIDIA. */
#include "device/cuda_driver.h"
#include "util/size.h"
#include "util/thread.h"

#include <assert.h>
#include <string.h>

#define CU GPUIPC_CU

/* Newer than the oldest headers that we build with. An older driver refuses them. */
#define ATTRIBUTE_MAPPING_SIZE ((CUpointer_attribute) 18)
#define ATTRIBUTE_BLOCK_ID ((CUpointer_attribute) 20)
#define ATTRIBUTE_MPS_ENABLED ((CUdevice_attribute) 133)

#define BLOCK_SIZE (2 * GPUIPC_MIB)

/* A smaller copy to the device waits for the process's turn, unless it has two rows. */
enum {
    COPY_ENGINE_MIN = GPUIPC_COPY_IN_ROOM / 2
};

static_assert(sizeof(CUipcMemHandle) == sizeof(((gpuipc_export_t *) NULL)->handle), "handle size");
static_assert(sizeof(CUdeviceptr) == sizeof(void *), "device pointers are pointers");

static CUdeviceptr to_device(const void *address)
{
    return (CUdeviceptr) (uintptr_t) address;
}

static void *from_device(CUdeviceptr address)
{
    return (void *) (uintptr_t) address;
}

/* With these, the process has no device memory. */
static bool is_not_running(CUresult result)
{
    return result == CUDA_ERROR_NOT_INITIALIZED || result == CUDA_ERROR_DEINITIALIZED ||
           result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
}

/* Leaves the values alone for an address that the driver does not know. */
static gpuipc_status_t get_attributes(unsigned count, CUpointer_attribute *attributes,
                                      void **values, const void *address)
{
    CUresult result =
        gpuipc_cuda.cuPointerGetAttributes(count, attributes, values, to_device(address));
    if (result == CUDA_SUCCESS || is_not_running(result)) {
        return GPUIPC_OK;
    }
    /* Taking device memory for host memory would crash, so only a second "unknown" counts. */
    unsigned type = 0;
    if (gpuipc_cuda.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                          to_device(address)) == CUDA_ERROR_INVALID_VALUE) {
        return GPUIPC_OK;
    }
    return CU(cuPointerGetAttributes, count, attributes, values, to_device(address));
}

static bool has_access(int ordinal, const void *address, CUmemoryPool pool)
{
    CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal};
    CUmemAccess_flags to_pool = CU_MEM_ACCESS_FLAGS_PROT_NONE;
    unsigned long long to_piece = CU_MEM_ACCESS_FLAGS_PROT_NONE;
    (void) (pool != NULL ? gpuipc_cuda.cuMemPoolGetAccess(&to_pool, pool, &location)
                         : gpuipc_cuda.cuMemGetAccess(&to_piece, &location, to_device(address)));
    return to_pool != CU_MEM_ACCESS_FLAGS_PROT_NONE || to_piece != CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

/* The driver names device 0 for all host pages. We prefer the thread's own, if that has access. */
static int device_for_host_pages(const void *address, CUmemoryPool pool)
{
    CUdevice own = 0;
    int count = 0;
    (void) gpuipc_cuda.cuCtxGetDevice(&own);
    (void) gpuipc_cuda.cuDeviceGetCount(&count);
    for (int i = 0; i < count && count > 1; i++) {
        if (has_access((own + i) % count, address, pool)) {
            return (own + i) % count;
        }
    }
    return own;
}

static gpuipc_status_t query(const void *address, gpuipc_buffer_t *buffer)
{
    static CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                               CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                               CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                                               CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                                               CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
                                               CU_POINTER_ATTRIBUTE_CONTEXT,
                                               CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                               CU_POINTER_ATTRIBUTE_BUFFER_ID,
                                               CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                               CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    unsigned type = 0;
    unsigned managed = 0;
    unsigned exportable = 0;
    unsigned synchronous = 0;
    void *pool = NULL;
    *buffer = (gpuipc_buffer_t){.kind = GPUIPC_MEMORY_HOST};
    void *values[] = {&type,         &managed,         &exportable,      &synchronous,
                      &pool,         &buffer->context, &buffer->ordinal, &buffer->id,
                      &buffer->base, &buffer->size};
    gpuipc_status_t status =
        get_attributes(sizeof(values) / sizeof(values[0]), attributes, values, address);
    /* Host pages without a context come from VMM or a pool, and may be closed to the processor. */
    if (status != GPUIPC_OK || type == 0 ||
        (type == CU_MEMORYTYPE_HOST && managed == 0 && buffer->context != NULL)) {
        return status;
    }
    buffer->kind = managed != 0              ? GPUIPC_MEMORY_MANAGED
                   : pool != NULL            ? GPUIPC_MEMORY_POOL
                   : buffer->context == NULL ? GPUIPC_MEMORY_VIRTUAL
                   : exportable != 0         ? GPUIPC_MEMORY_PLAIN
                                             : GPUIPC_MEMORY_OTHER;
    if (type == CU_MEMORYTYPE_HOST && managed == 0) {
        buffer->ordinal = device_for_host_pages(address, pool);
    }
    buffer->ordinal = buffer->ordinal > 0 ? buffer->ordinal : 0;
    buffer->synchronous = synchronous != 0 && pool == NULL;
    return GPUIPC_OK;
}

static bool has_started(void)
{
    CUcontext current = NULL;
    return gpuipc_cuda.cuCtxGetCurrent(&current) != CUDA_ERROR_NOT_INITIALIZED;
}

static gpuipc_status_t identify(const void *address, uint64_t *id)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_BUFFER_ID;
    void *value = id;
    *id = 0;
    return get_attributes(1, &attribute, &value, address);
}

static gpuipc_status_t describe(int ordinal, gpuipc_device_info_t *info)
{
    CUuuid uuid = {{0}};
    int mps = 0;
    (void) gpuipc_cuda.cuDeviceGetAttribute(&mps, ATTRIBUTE_MPS_ENABLED, ordinal);
    /* The first version gives all MIG instances of a card the same UUID. */
    gpuipc_status_t status = CU(cuDeviceGetUuid_v2, &uuid, ordinal);
    memcpy(info->uuid.bytes, uuid.bytes, sizeof(info->uuid.bytes));
    info->takes_turns = mps == 0;
    char address[GPUIPC_PCI_TEXT_SIZE] = "";
    (void) gpuipc_cuda.cuDeviceGetPCIBusId(address, sizeof(address) - 1, ordinal);
    info->pci = gpuipc_pci_parse(address);
    return status;
}

static gpuipc_status_t can_access_peer(int *access, int from, int to)
{
    return CU(cuDeviceCanAccessPeer, access, from, to);
}

static gpuipc_status_t start(gpuipc_driver_info_t *info)
{
    int version = 0;
    (void) gpuipc_cuda.cuDriverGetVersion(&version);
    *info = (gpuipc_driver_info_t){.major = version / 1000, .minor = version % 1000 / 10};
    gpuipc_status_t status = CU(cuInit, 0);
    return status == GPUIPC_OK ? CU(cuDeviceGetCount, &info->devices) : status;
}

static void model(int ordinal, char name[GPUIPC_DEVICE_NAME_SIZE])
{
    memset(name, 0, GPUIPC_DEVICE_NAME_SIZE);
    (void) gpuipc_cuda.cuDeviceGetName(name, GPUIPC_DEVICE_NAME_SIZE - 1, ordinal);
}

static gpuipc_status_t primary_context(int ordinal, void **context)
{
    CUcontext primary = NULL;
    gpuipc_status_t status = CU(cuDevicePrimaryCtxRetain, &primary, ordinal);
    *context = primary;
    return status;
}

/* A context that was reset stays current and still names its device, but has no priorities. */
static CUcontext live_current_context(int ordinal)
{
    CUcontext current = NULL;
    CUdevice device = -1;
    int least = 0;
    int greatest = 0;
    bool usable = gpuipc_cuda.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current != NULL &&
                  gpuipc_cuda.cuCtxGetDevice(&device) == CUDA_SUCCESS && device == ordinal &&
                  gpuipc_cuda.cuCtxGetStreamPriorityRange(&least, &greatest) == CUDA_SUCCESS;
    return usable ? current : NULL;
}

static gpuipc_status_t current_device(int *ordinal)
{
    return CU(cuCtxGetDevice, ordinal);
}

static bool current_context(gpuipc_buffer_t *place)
{
    CUdevice ordinal = 0;
    if (gpuipc_cuda.cuCtxGetDevice(&ordinal) != CUDA_SUCCESS) {
        return false;
    }
    place->ordinal = ordinal;
    place->context = live_current_context(ordinal);
    return place->context != NULL;
}

static gpuipc_status_t find_context(const gpuipc_buffer_t *buffer, void **context)
{
    *context = buffer->context != NULL ? buffer->context : live_current_context(buffer->ordinal);
    if (*context != NULL) {
        return GPUIPC_OK;
    }
    unsigned flags = 0;
    int active = 0;
    CUcontext primary = NULL;
    (void) gpuipc_cuda.cuDevicePrimaryCtxGetState(buffer->ordinal, &flags, &active);
    gpuipc_status_t status = CU(cuDevicePrimaryCtxRetain, &primary, buffer->ordinal);
    /* A reference of ours would outlive the program's last release; keep one only if we woke it. */
    if (status == GPUIPC_OK && active != 0) {
        gpuipc_unhooked = true;
        (void) gpuipc_cuda.cuDevicePrimaryCtxRelease(buffer->ordinal);
        gpuipc_unhooked = false;
    }
    *context = primary;
    return status;
}

static gpuipc_status_t leave(gpuipc_scope_t *scope)
{
    CUcontext ours = NULL;
    CUstreamCaptureMode mode = (CUstreamCaptureMode) scope->capture_mode;
    gpuipc_status_t popped = scope->switched ? CU(cuCtxPopCurrent, &ours) : GPUIPC_OK;
    gpuipc_status_t restored =
        scope->relaxed ? CU(cuThreadExchangeStreamCaptureMode, &mode) : GPUIPC_OK;
    return popped != GPUIPC_OK ? popped : restored;
}

static gpuipc_status_t enter(void *context, gpuipc_scope_t *scope)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    gpuipc_status_t status = CU(cuThreadExchangeStreamCaptureMode, &mode);
    *scope = (gpuipc_scope_t){.capture_mode = (int) mode, .relaxed = status == GPUIPC_OK};
    CUcontext current = NULL;
    if (status == GPUIPC_OK &&
        (gpuipc_cuda.cuCtxGetCurrent(&current) != CUDA_SUCCESS || current != context)) {
        status = CU(cuCtxPushCurrent, context);
        scope->switched = status == GPUIPC_OK;
    }
    if (status != GPUIPC_OK) {
        (void) leave(scope);
    }
    return status;
}

/* While a blocking stream captures, any other use of the default stream ends the capture. The
 * program cannot use it then either. */
static bool default_stream_is_idle(void)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    return gpuipc_cuda.cuStreamIsCapturing(CU_STREAM_LEGACY, &capture) ==
               CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
           gpuipc_cuda.cuStreamQuery(CU_STREAM_LEGACY) == CUDA_SUCCESS;
}

static gpuipc_status_t make_synchronous(const gpuipc_buffer_t *buffer)
{
    const unsigned on = 1;
    return CU(cuPointerSetAttribute, &on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
              to_device(buffer->base));
}

static gpuipc_status_t event_create(void **event)
{
    CUevent created = NULL;
    gpuipc_status_t status = CU(cuEventCreate, &created, CU_EVENT_DISABLE_TIMING);
    *event = status == GPUIPC_OK ? created : NULL;
    return status;
}

static void event_destroy(void *event)
{
    (void) gpuipc_cuda.cuEventDestroy(event);
}

static gpuipc_status_t event_record(void *event, void *stream)
{
    return CU(cuEventRecord, event, stream);
}

static gpuipc_status_t event_query(void *event)
{
    return CU(cuEventQuery, event);
}

static gpuipc_status_t allocate(size_t size, void **address)
{
    CUdeviceptr allocated = 0;
    gpuipc_status_t status = CU(cuMemAlloc, &allocated, size);
    *address = from_device(allocated);
    return status;
}

static void deallocate(void *address)
{
    (void) gpuipc_cuda.cuMemFree(to_device(address));
}

static gpuipc_status_t allocate_pinned(size_t size, void **address)
{
    return CU(cuMemHostAlloc, address, size, CU_MEMHOSTALLOC_PORTABLE);
}

static void deallocate_pinned(void *address)
{
    (void) gpuipc_cuda.cuMemFreeHost(address);
}

static gpuipc_status_t pin(void *address, size_t size)
{
    return CU(cuMemHostRegister, address, size, CU_MEMHOSTREGISTER_PORTABLE);
}

static void unpin(void *address)
{
    (void) gpuipc_cuda.cuMemHostUnregister(address);
}

static gpuipc_status_t export_buffer(const gpuipc_buffer_t *buffer, gpuipc_export_t *exported)
{
    CUdeviceptr base = to_device(buffer->base);
    CUipcMemHandle handle;
    gpuipc_status_t status = CU(cuIpcGetMemHandle, &handle, base);
    if (status != GPUIPC_OK) {
        return status;
    }
    *exported = (gpuipc_export_t){.id = buffer->id, .base = base};
    memcpy(exported->handle, &handle, sizeof(handle));
    if (gpuipc_cuda.cuPointerGetAttribute(&exported->block_id, ATTRIBUTE_BLOCK_ID, base) !=
            CUDA_SUCCESS ||
        gpuipc_cuda.cuPointerGetAttribute(&exported->block_size, ATTRIBUTE_MAPPING_SIZE, base) !=
            CUDA_SUCCESS ||
        exported->block_size < buffer->size) {
        /* Counts a shared block once for each allocation, which errs on the safe side. */
        exported->block_id = ~buffer->id;
        exported->block_size = gpuipc_round_up(buffer->size, BLOCK_SIZE);
    }
    return GPUIPC_OK;
}

static gpuipc_status_t open_export(const gpuipc_export_t *exported, void **base)
{
    CUipcMemHandle handle;
    CUdeviceptr mapped = 0;
    memcpy(&handle, exported->handle, sizeof(handle));
    gpuipc_status_t status =
        CU(cuIpcOpenMemHandle, &mapped, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    *base = from_device(mapped);
    return status;
}

static gpuipc_status_t close_export(void *base)
{
    /* Without hooks, a reset can overtake us. It takes the mapping along. */
    CUresult result = gpuipc_cuda.cuIpcCloseMemHandle(to_device(base));
    return result == CUDA_ERROR_CONTEXT_IS_DESTROYED
               ? GPUIPC_OK
               : gpuipc_cuda_status("cuIpcCloseMemHandle", result);
}

/* A copy within a device runs as a kernel, and should not queue behind the program's. */
static gpuipc_status_t stream_create(void **stream)
{
    int least = 0;
    int greatest = 0;
    CUstream created = NULL;
    (void) gpuipc_cuda.cuCtxGetStreamPriorityRange(&least, &greatest);
    gpuipc_status_t status =
        CU(cuStreamCreateWithPriority, &created, CU_STREAM_NON_BLOCKING, greatest);
    *stream = status == GPUIPC_OK ? created : NULL;
    return status;
}

static void stream_destroy(void *stream)
{
    (void) gpuipc_cuda.cuStreamDestroy(stream);
}

static gpuipc_status_t stream_query(void *stream)
{
    return CU(cuStreamQuery, stream);
}

static gpuipc_status_t stream_wait(void *stream)
{
    return CU(cuStreamSynchronize, stream);
}

static gpuipc_status_t copy(void *to, const void *from, size_t size, void *stream)
{
    return CU(cuMemcpyAsync, to_device(to), to_device(from), size, stream);
}

/* The second row is moved away from the first, or the driver would join the two again. */
static bool copy_two_rows(char *to, char *from, size_t width, void *stream)
{
    memcpy(from + COPY_ENGINE_MIN, from + width, width);
    const CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                                .srcHost = from,
                                .srcPitch = COPY_ENGINE_MIN,
                                .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                .dstDevice = to_device(to),
                                .dstPitch = width,
                                .WidthInBytes = width,
                                .Height = 2};
    return gpuipc_cuda.cuMemcpy2DAsync(&rows, stream) == CUDA_SUCCESS;
}

static gpuipc_status_t copy_rows(void *to, size_t to_stride, const void *from, size_t from_stride,
                                 size_t width, size_t count, void *stream)
{
    const CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                .srcDevice = to_device(from),
                                .srcPitch = from_stride,
                                .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                .dstDevice = to_device(to),
                                .dstPitch = to_stride,
                                .WidthInBytes = width,
                                .Height = count};
    return CU(cuMemcpy2DAsync, &rows, stream);
}

static gpuipc_status_t copy_in(void *to, void *from, size_t size, void *stream)
{
    if (size >= 2 && size < COPY_ENGINE_MIN && copy_two_rows(to, from, size / 2, stream) &&
        (size % 2 == 0 ||
         copy_two_rows((char *) to + size - 2, (char *) from + size - 2, 1, stream))) {
        return GPUIPC_OK;
    }
    return copy(to, from, size, stream);
}

const gpuipc_device_t *gpuipc_cuda_load(void)
{
    static const gpuipc_device_t cuda = {
        .query = query,
        .has_started = has_started,
        .identify = identify,
        .describe = describe,
        .can_access_peer = can_access_peer,
        .fabric = gpuipc_nvml_fabric,
        .free_entries = gpuipc_cuda_free_entries,
        .start = start,
        .model = model,
        .primary_context = primary_context,
        .current_context = current_context,
        .current_device = current_device,
        .find_context = find_context,
        .enter = enter,
        .leave = leave,
        .make_synchronous = make_synchronous,
        .default_stream_is_idle = default_stream_is_idle,
        .allocate = allocate,
        .deallocate = deallocate,
        .allocate_pinned = allocate_pinned,
        .deallocate_pinned = deallocate_pinned,
        .pin = pin,
        .unpin = unpin,
        .export_buffer = export_buffer,
        .open = open_export,
        .close = close_export,
        .stream_create = stream_create,
        .stream_destroy = stream_destroy,
        .stream_query = stream_query,
        .stream_wait = stream_wait,
        .event_create = event_create,
        .event_destroy = event_destroy,
        .event_record = event_record,
        .event_query = event_query,
        .copy = copy,
        .copy_in = copy_in,
        .copy_rows = copy_rows,
        .kernels_may_linger = true,
        .kernels_load = gpuipc_cuda_kernels_load,
        .kernels_unload = gpuipc_cuda_kernels_unload,
        .launch = gpuipc_cuda_launch,
    };
    return gpuipc_cuda_driver_load() ? &cuda : NULL;
}
