#include "runtime.h"

#if OPAL_MAJOR_VERSION != 4

#    include "compat/accelerator.h"

typedef opal_accelerator_stream_t stream_t;
typedef opal_accelerator_event_t event_t;
static OBJ_CLASS_INSTANCE(stream_t, opal_object_t, NULL, NULL);
static OBJ_CLASS_INSTANCE(event_t, opal_object_t, NULL, NULL);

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

opal_accelerator_base_module_t *gpuipc_accelerator_table(const gpuipc_vendor_t *vendor)
{
    static opal_accelerator_base_module_t table = {
        .check_addr = gpuipc_accelerator_check_addr,
        .create_stream = create_stream,
        .create_event = create_event,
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
    };
    device = gpuipc_vendor_load(vendor);
    return &table;
}

#endif
