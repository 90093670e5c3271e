#include "runtime.h"

#if OPAL_MAJOR_VERSION != 4

#    include "compat/accelerator.h"

#    include <string.h>

typedef opal_accelerator_stream_t stream_t;
typedef opal_accelerator_event_t event_t;
static OBJ_CLASS_INSTANCE(stream_t, opal_object_t, NULL, NULL);
static OBJ_CLASS_INSTANCE(event_t, opal_object_t, NULL, NULL);

static const gpuipc_vendor_t *served;
static const gpuipc_device_t *device;

static int result_of(gpuipc_status_t status)
{
    return status == GPUIPC_OK          ? OPAL_SUCCESS
           : status == GPUIPC_NO_MEMORY ? OPAL_ERR_OUT_OF_RESOURCE
                                        : OPAL_ERROR;
}

static int create_stream(int ordinal, stream_t **stream)
{
    (void) ordinal;
    *stream = OBJ_NEW(stream_t);
    return *stream != NULL ? OPAL_SUCCESS : OPAL_ERR_OUT_OF_RESOURCE;
}

static int create_event(int ordinal, event_t **event)
{
    (void) ordinal;
    *event = OBJ_NEW(event_t);
    return *event != NULL ? OPAL_SUCCESS : OPAL_ERR_OUT_OF_RESOURCE;
}

static int query_event(int ordinal, event_t *event)
{
    (void) ordinal;
    return event != NULL ? OPAL_SUCCESS : OPAL_ERR_BAD_PARAM;
}

static int record_event(int ordinal, event_t *event, stream_t *stream)
{
    (void) stream;
    return query_event(ordinal, event);
}

static int copy_in_stream(int to_device, int from_device, void *to, const void *from, size_t size,
                          stream_t *stream, opal_accelerator_transfer_type_t type)
{
    (void) stream;
    return gpuipc_accelerator_mem_copy(to_device, from_device, to, from, size, type);
}

static int get_device(int *ordinal)
{
    return device->has_started() ? result_of(device->current_device(ordinal)) : OPAL_ERROR;
}

static bool enter(const gpuipc_buffer_t *place, gpuipc_scope_t *scope)
{
    void *context = NULL;
    return device->find_context(place, &context) == GPUIPC_OK &&
           device->enter(context, scope) == GPUIPC_OK;
}

/* Without a device's number it takes the thread's, and fails if the thread has none. */
static bool enter_device(int ordinal, gpuipc_scope_t *scope)
{
    gpuipc_buffer_t place = {.ordinal = ordinal};
    return (ordinal >= 0 || get_device(&place.ordinal) == OPAL_SUCCESS) && enter(&place, scope);
}

static bool find_allocation(const void *address, gpuipc_buffer_t *buffer)
{
    return device->query(address, buffer) == GPUIPC_OK && buffer->kind != GPUIPC_MEMORY_HOST;
}

static int mem_alloc(int ordinal, void **address, size_t size)
{
    gpuipc_scope_t scope;
    if (!enter_device(ordinal, &scope)) {
        return OPAL_ERROR;
    }
    gpuipc_status_t status = device->allocate(size, address);
    (void) device->leave(&scope);
    return result_of(status);
}

static int mem_release(int ordinal, void *address)
{
    (void) ordinal;
    gpuipc_buffer_t buffer;
    gpuipc_scope_t scope;
    if (!find_allocation(address, &buffer) || !enter(&buffer, &scope)) {
        return address == NULL ? OPAL_SUCCESS : OPAL_ERR_BAD_PARAM;
    }
    device->deallocate(address);
    return result_of(device->leave(&scope));
}

static int get_address_range(int ordinal, const void *address, void **base, size_t *size)
{
    (void) ordinal;
    gpuipc_buffer_t buffer;
    if (!find_allocation(address, &buffer)) {
        return OPAL_ERR_BAD_PARAM;
    }
    *base = buffer.base;
    *size = buffer.size;
    return OPAL_SUCCESS;
}

static int get_buffer_id(int ordinal, const void *address, opal_accelerator_buffer_id_t *id)
{
    (void) ordinal;
    gpuipc_buffer_t buffer;
    if (!find_allocation(address, &buffer)) {
        return OPAL_ERR_BAD_PARAM;
    }
    *id = buffer.id;
    return OPAL_SUCCESS;
}

/* Pinning only makes copies quicker, so a thread that has no device goes without. */
static int host_register(int ordinal, void *address, size_t size)
{
    gpuipc_scope_t scope;
    if (!enter_device(ordinal, &scope)) {
        return OPAL_SUCCESS;
    }
    gpuipc_status_t status = device->pin(address, size);
    (void) device->leave(&scope);
    return result_of(status);
}

static int host_unregister(int ordinal, void *address)
{
    gpuipc_scope_t scope;
    if (enter_device(ordinal, &scope)) {
        device->unpin(address);
        (void) device->leave(&scope);
    }
    return OPAL_SUCCESS;
}

static int get_device_pci_attr(int ordinal, opal_accelerator_pci_attr_t *place)
{
    gpuipc_device_info_t info;
    if (!device->has_started() || device->describe(ordinal, &info) != GPUIPC_OK ||
        !info.pci.known) {
        return OPAL_ERROR;
    }
    *place = (opal_accelerator_pci_attr_t){.domain_id = (uint16_t) info.pci.domain,
                                           .bus_id = info.pci.bus,
                                           .device_id = info.pci.device,
                                           .function_id = info.pci.function};
    return OPAL_SUCCESS;
}

static int device_can_access_peer(int *access, int from, int to)
{
    return device->has_started() ? result_of(device->can_access_peer(access, from, to))
                                 : OPAL_ERROR;
}

#    if OPAL_MAJOR_VERSION >= 6

static int create_unshared_event(int ordinal, event_t **event, bool is_shared)
{
    return is_shared ? OPAL_ERR_NOT_IMPLEMENTED : create_event(ordinal, event);
}

static int sync_stream(stream_t *stream)
{
    (void) stream;
    return OPAL_SUCCESS;
}

static int mem_alloc_in_stream(int ordinal, void **address, size_t size, stream_t *stream)
{
    (void) stream;
    return mem_alloc(ordinal, address, size);
}

static int mem_release_in_stream(int ordinal, void *address, stream_t *stream)
{
    (void) stream;
    return mem_release(ordinal, address);
}

static int num_devices(int *count)
{
    gpuipc_driver_info_t info;
    if (!device->has_started() || device->start(&info) != GPUIPC_OK) {
        return OPAL_ERROR;
    }
    *count = info.devices;
    return OPAL_SUCCESS;
}

/* Open MPI frees the names. */
static void get_memkind(ompi_memkind_t *kind)
{
    *kind =
        (ompi_memkind_t){.im_name = strdup(served->accelerator),
                         .im_num_restrictors = 3,
                         .im_restrictors = {strdup("host"), strdup("device"), strdup("managed")}};
}

/* Only the BTL maps a peer's memory, since its cache must know of every mapping. */
static bool is_ipc_enabled(void)
{
    return false;
}

static int compare_ipc_handles(uint8_t first[IPC_MAX_HANDLE_SIZE],
                               uint8_t second[IPC_MAX_HANDLE_SIZE])
{
    return memcmp(first, second, IPC_MAX_HANDLE_SIZE);
}

#        define NOT_IMPLEMENTED(name, ...)                                                         \
            static int name(__VA_ARGS__)                                                           \
            {                                                                                      \
                return OPAL_ERR_NOT_IMPLEMENTED;                                                   \
            }

typedef opal_accelerator_ipc_handle_t handle_t;
typedef opal_accelerator_ipc_event_handle_t event_handle_t;

#        pragma GCC diagnostic push
#        pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): the types are Open MPI's.
NOT_IMPLEMENTED(get_ipc_handle, int ordinal, void *address, handle_t *handle)
NOT_IMPLEMENTED(import_ipc_handle, int ordinal, uint8_t *bytes, handle_t *handle)
NOT_IMPLEMENTED(open_ipc_handle, int ordinal, handle_t *handle, void **address)
NOT_IMPLEMENTED(get_ipc_event_handle, event_t *event, event_handle_t *handle)
NOT_IMPLEMENTED(import_ipc_event_handle, uint8_t *bytes, event_handle_t *handle)
NOT_IMPLEMENTED(open_ipc_event_handle, event_handle_t *handle, event_t *event)
NOT_IMPLEMENTED(get_mem_bw, int ordinal, float *bandwidth)
// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)
#        pragma GCC diagnostic pop

#    endif

opal_accelerator_base_module_t *gpuipc_accelerator_table(const gpuipc_vendor_t *vendor)
{
    static opal_accelerator_base_module_t table = {
        .check_addr = gpuipc_accelerator_check_addr,
        .create_stream = create_stream,
        .record_event = record_event,
        .query_event = query_event,
        .mem_copy_async = copy_in_stream,
        .mem_copy = gpuipc_accelerator_mem_copy,
        .mem_move = gpuipc_accelerator_mem_copy,
        .mem_alloc = mem_alloc,
        .mem_release = mem_release,
        .get_address_range = get_address_range,
        .host_register = host_register,
        .host_unregister = host_unregister,
        .get_device = get_device,
        .get_device_pci_attr = get_device_pci_attr,
        .device_can_access_peer = device_can_access_peer,
        .get_buffer_id = get_buffer_id,
#    if OPAL_MAJOR_VERSION >= 6
        .create_event = create_unshared_event,
        .sync_stream = sync_stream,
        .wait_event = record_event,
        .mem_move_async = copy_in_stream,
        .mem_alloc_stream = mem_alloc_in_stream,
        .mem_release_stream = mem_release_in_stream,
        .is_ipc_enabled = is_ipc_enabled,
        .get_ipc_handle = get_ipc_handle,
        .import_ipc_handle = import_ipc_handle,
        .open_ipc_handle = open_ipc_handle,
        .compare_ipc_handles = compare_ipc_handles,
        .get_ipc_event_handle = get_ipc_event_handle,
        .import_ipc_event_handle = import_ipc_event_handle,
        .open_ipc_event_handle = open_ipc_event_handle,
        .num_devices = num_devices,
        .get_mem_bw = get_mem_bw,
        .get_memkind = get_memkind,
#    else
        .create_event = create_event,
#    endif
    };
    served = vendor;
    device = gpuipc_vendor_load(vendor);
    return &table;
}

#endif
