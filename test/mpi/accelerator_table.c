/* The functions of accelerator/gpuipc that only other components call do what they say. */
#include "opal_config.h"

#include "support.h"

#if OPAL_MAJOR_VERSION >= 5

#    include "opal/constants.h"
#    include "opal/mca/accelerator/accelerator.h"

#    define MUST(call) CHECK_EQUAL(opal_accelerator.call, OPAL_SUCCESS)
#    define ANY MCA_ACCELERATOR_NO_DEVICE_ID

#    if OPAL_MAJOR_VERSION >= 6
#        define CREATE_EVENT(event) create_event(ANY, event, false)

static void check_refusals_of_ipc(gpu_buffer_t device)
{
    opal_accelerator_ipc_handle_t handle = {0};
    opal_accelerator_event_t *event = NULL;
    void *address = NULL;
    CHECK(!opal_accelerator.is_ipc_enabled());
    CHECK(opal_accelerator.get_ipc_handle(ANY, device.data, &handle) == OPAL_ERR_NOT_IMPLEMENTED);
    CHECK(opal_accelerator.open_ipc_handle(ANY, &handle, &address) == OPAL_ERR_NOT_IMPLEMENTED);
    CHECK(opal_accelerator.create_event(ANY, &event, true) == OPAL_ERR_NOT_IMPLEMENTED);
}

static void check_additions_of_6(void)
{
    opal_accelerator_stream_t *stream = NULL;
    opal_accelerator_event_t *event = NULL;
    gpu_buffer_t device = {.size = MIB, .kind = GPU_DEVICE};
    uint64_t flags = 0;
    int number = 0;
    MUST(num_devices(&number));
    CHECK_EQUAL(number, gpu_device_count());
    MUST(create_stream(ANY, &stream));
    MUST(CREATE_EVENT(&event));
    MUST(mem_alloc_stream(ANY, (void **) &device.data, device.size, stream));
    CHECK(opal_accelerator.check_addr(device.data, &number, &flags) > 0);
    gpu_fill(device, 6);
    MUST(mem_move_async(ANY, ANY, device.data + 7, device.data, device.size - 7, stream,
                        MCA_ACCELERATOR_TRANSFER_DTOD));
    MUST(record_event(ANY, event, stream));
    MUST(wait_event(ANY, event, stream));
    MUST(sync_stream(stream));
    CHECK_DATA(gpu_slice(device, 7, device.size - 7), 6);
    check_refusals_of_ipc(device);
    MUST(mem_release_stream(ANY, device.data, stream));
    CHECK(opal_accelerator.check_addr(device.data, &number, &flags) == 0);
}

#    else
#        define CREATE_EVENT(event) create_event(ANY, event)

static void check_additions_of_6(void)
{
}

#    endif

static void check_without_driver(gpu_buffer_t host)
{
    int ordinal = 0;
    for (size_t i = 0; i < sizeof(opal_accelerator) / sizeof(void *); i++) {
        CHECK(((void **) &opal_accelerator)[i] != NULL);
    }
    MUST(host_register(ANY, host.data, host.size));
    MUST(host_unregister(ANY, host.data));
    CHECK(opal_accelerator.get_device(&ordinal) != OPAL_SUCCESS);
    CHECK(!gpu_driver_started());
}

static void check_copies(gpu_buffer_t host, gpu_buffer_t device)
{
    opal_accelerator_stream_t *stream = NULL;
    opal_accelerator_event_t *event = NULL;
    MUST(create_stream(ANY, &stream));
    MUST(CREATE_EVENT(&event));
    MUST(host_register(ANY, host.data, host.size));
    gpu_fill(host, 5);
    MUST(mem_copy_async(ANY, ANY, device.data, host.data, host.size, stream,
                        MCA_ACCELERATOR_TRANSFER_HTOD));
    MUST(record_event(ANY, event, stream));
    while (opal_accelerator.query_event(ANY, event) != OPAL_SUCCESS) {
    }
    CHECK_DATA(device, 5);
    MUST(host_unregister(ANY, host.data));
    MUST(mem_move(ANY, ANY, device.data + 7, device.data, device.size - 7,
                  MCA_ACCELERATOR_TRANSFER_DTOD));
    CHECK_DATA(gpu_slice(device, 7, device.size - 7), 5);
    OBJ_RELEASE(event);
    OBJ_RELEASE(stream);
}

int main(void)
{
    test_start_without_gpu();
    gpu_buffer_t host = gpu_alloc(GPU_HOST, MIB);
    check_without_driver(host);

    int last = gpu_device_count() - 1;
    int ordinal = -1;
    gpu_choose(last);
    MUST(get_device(&ordinal));
    CHECK_EQUAL(ordinal, last);

    void *base = NULL;
    size_t size = 0;
    uint64_t flags = 0;
    opal_accelerator_buffer_id_t ids[2];
    for (int i = 0; i < 2; i++) {
        gpu_buffer_t device = {.size = MIB, .kind = GPU_DEVICE};
        MUST(mem_alloc(ANY, (void **) &device.data, device.size));
        CHECK(opal_accelerator.check_addr(device.data, &ordinal, &flags) > 0 && ordinal == last);
        MUST(get_address_range(ANY, device.data + 100, &base, &size));
        CHECK(base == device.data && size == device.size);
        MUST(get_buffer_id(ANY, device.data, &ids[i]));
        check_copies(host, device);
        MUST(mem_release(ANY, device.data));
        CHECK(opal_accelerator.check_addr(device.data, &ordinal, &flags) == 0);
    }
    CHECK(ids[0] != ids[1]);
    check_additions_of_6();

    /* The row gives three devices, of which only the first two reach each other. */
    if (gpu_is_emulated()) {
        opal_accelerator_pci_attr_t places[2];
        int access[2];
        MUST(get_device_pci_attr(0, &places[0]));
        MUST(get_device_pci_attr(1, &places[1]));
        MUST(device_can_access_peer(&access[0], 0, 1));
        MUST(device_can_access_peer(&access[1], 0, 2));
        CHECK(places[0].bus_id != places[1].bus_id && access[0] && !access[1]);
    }
    return test_finish();
}

#else

int main(void)
{
    return 77;
}

#endif
