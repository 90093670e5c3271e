/* device.h for AMD. The operations on addresses are in hip_memory.c. */
#include "device/hip_runtime.h"
#include "util/report.h"

#include <string.h>
#include <strings.h>

#define HIP GPUIPC_HIP
#define TRY GPUIPC_HIP_TRY

/* As the HSA runtime, whose headers we do without, numbers its kinds of link. */
enum {
    LINK_PCIE = 2,
    LINK_XGMI = 4
};

/* Processes on one AMD GPU have hardware queues of their own, so they do not take turns. */
static gpuipc_status_t describe(int ordinal, gpuipc_device_info_t *info)
{
    hipUUID uuid = {{0}};
    char address[sizeof(uuid.bytes) + 1] = "";
    gpuipc_status_t status = HIP(hipDeviceGetUuid, &uuid, ordinal);
    if (status == GPUIPC_OK) {
        status = HIP(hipDeviceGetPCIBusId, address, sizeof(address), ordinal);
    }
    /* All cards without a serial number have the UUID "XX". */
    bool anonymous = uuid.bytes[0] == 'X' && uuid.bytes[1] == 'X';
    *info = (gpuipc_device_info_t){.pci = gpuipc_pci_parse(address), .takes_turns = false};
    memcpy(info->uuid.bytes, anonymous ? address : uuid.bytes, sizeof(info->uuid.bytes));
    return status;
}

/* -1 for a device that this process does not see. */
static int ordinal_of(const gpuipc_uuid_t *uuid)
{
    int count = 0;
    (void) TRY(hipGetDeviceCount, &count);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        gpuipc_device_info_t info;
        if (describe(ordinal, &info) == GPUIPC_OK && memcmp(&info.uuid, uuid, sizeof(*uuid)) == 0) {
            return ordinal;
        }
    }
    return -1;
}

static gpuipc_fabric_t fabric(const gpuipc_uuid_t *local, const gpuipc_uuid_t *remote)
{
    int from = ordinal_of(local);
    int to = ordinal_of(remote);
    uint32_t type = 0;
    uint32_t hops = 0;
    if (from < 0 || to < 0 ||
        TRY(hipExtGetLinkTypeAndHopCount, from, to, &type, &hops) != hipSuccess) {
        return GPUIPC_FABRIC_UNKNOWN;
    }
    return type == LINK_XGMI   ? GPUIPC_FABRIC_XGMI
           : type == LINK_PCIE ? GPUIPC_FABRIC_NONE
                               : GPUIPC_FABRIC_UNKNOWN;
}

static gpuipc_status_t can_access_peer(int *access, int from, int to)
{
    return HIP(hipDeviceCanAccessPeer, access, from, to);
}

static gpuipc_status_t current_device(int *ordinal)
{
    return HIP(hipGetDevice, ordinal);
}

static gpuipc_status_t start(gpuipc_driver_info_t *info)
{
    if (!gpuipc_hip_start()) {
        return GPUIPC_FAILED;
    }
    *info = (gpuipc_driver_info_t){.major = gpuipc_hip.version / GPUIPC_HIP_VERSION(1, 0),
                                   .minor = gpuipc_hip.version / GPUIPC_HIP_VERSION(0, 1) % 100};
    return HIP(hipGetDeviceCount, &info->devices);
}

static void model(int ordinal, char name[GPUIPC_DEVICE_NAME_SIZE])
{
    memset(name, 0, GPUIPC_DEVICE_NAME_SIZE);
    (void) TRY(hipDeviceGetName, name, GPUIPC_DEVICE_NAME_SIZE - 1, ordinal);
}

static gpuipc_status_t primary_context(int ordinal, void **context)
{
    *context = gpuipc_hip_context_of(ordinal);
    return GPUIPC_OK;
}

static gpuipc_status_t find_context(const gpuipc_buffer_t *buffer, void **context)
{
    *context = gpuipc_hip_context_of(buffer->ordinal);
    return GPUIPC_OK;
}

static gpuipc_status_t leave(gpuipc_scope_t *scope)
{
    hipStreamCaptureMode mode = (hipStreamCaptureMode) scope->capture_mode;
    gpuipc_status_t back = scope->switched ? HIP(hipSetDevice, scope->ordinal) : GPUIPC_OK;
    gpuipc_status_t restored =
        scope->relaxed ? HIP(hipThreadExchangeStreamCaptureMode, &mode) : GPUIPC_OK;
    return back != GPUIPC_OK ? back : restored;
}

static gpuipc_status_t enter(void *context, gpuipc_scope_t *scope)
{
    hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
    gpuipc_status_t status = HIP(hipThreadExchangeStreamCaptureMode, &mode);
    *scope = (gpuipc_scope_t){.capture_mode = (int) mode, .relaxed = status == GPUIPC_OK};
    if (status == GPUIPC_OK) {
        status = HIP(hipGetDevice, &scope->ordinal);
    }
    if (status == GPUIPC_OK && scope->ordinal != gpuipc_hip_ordinal_of(context)) {
        status = HIP(hipSetDevice, gpuipc_hip_ordinal_of(context));
        scope->switched = status == GPUIPC_OK;
    }
    if (status != GPUIPC_OK) {
        (void) leave(scope);
    }
    return status;
}

/* With SYNC_MEMOPS set, a hipMemset or a copy within the device still returns early. */
static gpuipc_status_t make_synchronous(const gpuipc_buffer_t *buffer)
{
    (void) buffer;
    return GPUIPC_FAILED;
}

static gpuipc_status_t event_create(void **event)
{
    hipEvent_t created = NULL;
    gpuipc_status_t status = HIP(hipEventCreateWithFlags, &created, hipEventDisableTiming);
    *event = status == GPUIPC_OK ? created : NULL;
    return status;
}

static void event_destroy(void *event)
{
    (void) TRY(hipEventDestroy, event);
}

static gpuipc_status_t event_record(void *event, void *stream)
{
    return HIP(hipEventRecord, event, stream);
}

static gpuipc_status_t event_query(void *event)
{
    return HIP(hipEventQuery, event);
}

/* The default stream is closed to everyone while a blocking stream captures. */
static bool default_stream_is_idle(void)
{
    hipStreamCaptureStatus capture = hipStreamCaptureStatusNone;
    return TRY(hipStreamIsCapturing, NULL, &capture) == hipErrorStreamCaptureImplicit ||
           TRY(hipStreamQuery, NULL) == hipSuccess;
}

static gpuipc_status_t allocate(size_t size, void **address)
{
    return HIP(hipMalloc, address, size);
}

static void deallocate(void *address)
{
    (void) TRY(hipFree, address);
}

/* Where there are several devices, a registration outlives a reset. */
static gpuipc_status_t pin(void *address, size_t size)
{
    hipError_t result = TRY(hipHostRegister, address, size, hipHostRegisterPortable);
    return result == hipErrorHostMemoryAlreadyRegistered
               ? GPUIPC_OK
               : gpuipc_hip_status("hipHostRegister", result);
}

static void unpin(void *address)
{
    (void) TRY(hipHostUnregister, address);
}

/* Of a device that this process does not see, only an open can tell. */
static bool lacks_peer_access(const gpuipc_pci_t *pci)
{
    char address[GPUIPC_PCI_TEXT_SIZE];
    char own[GPUIPC_PCI_TEXT_SIZE] = "";
    int local = 0;
    int remote = 0;
    int reaches = 1;
    /* The partitions of one card may share its address. */
    return pci->known && TRY(hipGetDevice, &local) == hipSuccess &&
           TRY(hipDeviceGetPCIBusId, own, sizeof(own), local) == hipSuccess &&
           strcasecmp(own, gpuipc_pci_format(pci, address)) != 0 &&
           TRY(hipDeviceGetByPCIBusId, &remote, address) == hipSuccess &&
           TRY(hipDeviceCanAccessPeer, &reaches, local, remote) == hipSuccess && reaches == 0;
}

static gpuipc_status_t open_export(const gpuipc_export_t *exported, void **base)
{
    if (lacks_peer_access(&exported->pci)) {
        gpuipc_error_set("HIP has no peer access between the two devices");
        return GPUIPC_NO_PEER_ACCESS;
    }
    hipIpcMemHandle_t handle;
    memcpy(&handle, exported->handle, sizeof(handle));
    return HIP(hipIpcOpenMemHandle, base, handle, GPUIPC_HIP_LAZY_PEER_ACCESS(gpuipc_hip.version));
}

static bool exports_may_leak(void)
{
    return gpuipc_hip.version >= GPUIPC_HIP_VERSION(7, 0);
}

static gpuipc_status_t close_export(void *base)
{
    return HIP(hipIpcCloseMemHandle, base);
}

/* Streams of one priority share a few hardware queues, so ours would wait behind kernels. */
static gpuipc_status_t stream_create(void **stream)
{
    int least = 0;
    int greatest = 0;
    hipStream_t created = NULL;
    (void) TRY(hipDeviceGetStreamPriorityRange, &least, &greatest);
    gpuipc_status_t status =
        HIP(hipStreamCreateWithPriority, &created, hipStreamNonBlocking, greatest);
    *stream = status == GPUIPC_OK ? created : NULL;
    return status;
}

static void stream_destroy(void *stream)
{
    (void) TRY(hipStreamDestroy, stream);
}

static gpuipc_status_t stream_query(void *stream)
{
    return HIP(hipStreamQuery, stream);
}

static gpuipc_status_t stream_wait(void *stream)
{
    return HIP(hipStreamSynchronize, stream);
}

static gpuipc_status_t copy(void *to, const void *from, size_t size, void *stream)
{
    return HIP(hipMemcpyAsync, to, from, size, hipMemcpyDefault, stream);
}

static gpuipc_status_t copy_in(void *to, void *from, size_t size, void *stream)
{
    return copy(to, from, size, stream);
}

const gpuipc_device_t *gpuipc_hip_load(void)
{
    static const gpuipc_device_t hip = {
        .query = gpuipc_hip_query,
        .has_started = gpuipc_hip_has_started,
        .identify = gpuipc_hip_identify,
        .describe = describe,
        .can_access_peer = can_access_peer,
        .fabric = fabric,
        .free_entries = gpuipc_hip_free_entries,
        .start = start,
        .model = model,
        .primary_context = primary_context,
        .current_device = current_device,
        .find_context = find_context,
        .enter = enter,
        .leave = leave,
        .make_synchronous = make_synchronous,
        .default_stream_is_idle = default_stream_is_idle,
        .allocate = allocate,
        .deallocate = deallocate,
        .allocate_pinned = gpuipc_hip_allocate_pinned,
        .deallocate_pinned = gpuipc_hip_deallocate_pinned,
        .pin = pin,
        .unpin = unpin,
        .export_buffer = gpuipc_hip_export,
        .exports_may_leak = exports_may_leak,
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
        .kernels_load = gpuipc_hip_kernels_load,
        .kernels_unload = gpuipc_hip_kernels_unload,
        .launch = gpuipc_hip_launch,
    };
    return gpuipc_hip_runtime_load() ? &hip : NULL;
}
