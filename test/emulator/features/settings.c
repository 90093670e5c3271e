/* The variables that describe the machine. */
#include "features/groups.h"

#include "nvml/nvml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum {
    UUID_TEXT_SIZE = 41
};

static struct {
    char uuids[3][UUID_TEXT_SIZE];
    struct parcel parcel;
} * desk;

static const char *uuid_of(CUdevice device, char text[UUID_TEXT_SIZE])
{
    CUuuid uuid;
    DO(cuDeviceGetUuid(&uuid, device));
    const char *form = "GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    for (size_t i = 0, digit = 0; i < UUID_TEXT_SIZE; i++) {
        text[i] = form[i];
        if (form[i] == 'x') {
            unsigned byte = (unsigned char) uuid.bytes[digit / 2];
            text[i] = "0123456789abcdef"[digit++ % 2 ? byte % 16 : byte / 16];
        }
    }
    return text;
}

static void list_all(void)
{
    start_gpu();
    for (int device = 0; device < 3; device++) {
        uuid_of(device, desk->uuids[device]);
    }
    new_device_memory(10 * MIB);
}

static void see_none(void)
{
    DO(setenv("CUDA_VISIBLE_DEVICES", "", 1));
    EQUAL("cuInit with no visible device", cuInit(0), CUDA_ERROR_NO_DEVICE);
}

void check_visible_devices(void)
{
    char text[64];
    int number;
    size_t total;
    CUdeviceptr address;
    desk = shared_memory(sizeof *desk);
    set("DEVICES", "3");
    set("MEMORY", "64M");
    set("MPS", "1");
    DO(peer_finish(peer_start(), see_none));
    peer_run(peer_start(), list_all);
    snprintf(text, sizeof text, "%.12s,0,7,1", desk->uuids[2]);
    DO(setenv("CUDA_VISIBLE_DEVICES", text, 1));
    start_gpu();
    DO(cuDeviceGetCount(&number));
    EQUAL("the list ends at its first bad entry: devices", number, 2);
    EQUAL("one is chosen by its UUID", strcmp(uuid_of(0, text), desk->uuids[2]), 0);
    EQUAL("one by its number", strcmp(uuid_of(1, text), desk->uuids[0]), 0);
    DO(cuDeviceGetAttribute(&number, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 0));
    EQUAL("MPS", number, 1);
    DO(cuDeviceTotalMem(&total, 0));
    EQUAL("the size of a card", total, 64 * MIB);
    EQUAL("all of an unused card can be allocated", cuMemAlloc(&address, 64 * MIB), CUDA_SUCCESS);
    EQUAL("and no more", cuMemAlloc(&address, 1), CUDA_ERROR_OUT_OF_MEMORY);
    new_context(1);
    EQUAL("free MiB on the card that the other process uses", free_mib(), 54);
}

static void export_on_first_card(void)
{
    start_gpu();
    parcel_pack(&desk->parcel, MIB, 9);
}

void check_peer_access(void)
{
    CUdeviceptr address;
    int can;
    desk = shared_memory(sizeof *desk);
    set("DEVICES", "4");
    set("PEER_ACCESS", "0-1,2-3");
    peer_run(peer_start(), export_on_first_card);
    DO(setenv("CUDA_VISIBLE_DEVICES", "1,2,3", 1));
    start_gpu();
    DO(cuDeviceCanAccessPeer(&can, 2, 1));
    EQUAL("a listed pair has access", can, 1);
    DO(cuDeviceCanAccessPeer(&can, 0, 1));
    EQUAL("another pair has none", can, 0);
    DO(parcel_open(&desk->parcel, &address));
    EQUAL("wrong bytes from a linked card that is not visible", wrong_on_device(address, 9, MIB),
          0);
    new_context(1);
    EQUAL("an open from a card without a link", parcel_open(&desk->parcel, &address),
          CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
}

void check_ipc_refused(void)
{
    CUdeviceptr address;
    CUipcMemHandle handle;
    desk = shared_memory(sizeof *desk);
    peer_run(peer_start(), export_on_first_card);
    set("IPC", "0");
    start_gpu();
    EQUAL("an open", parcel_open(&desk->parcel, &address), CUDA_ERROR_NOT_SUPPORTED);
    EQUAL("an export", cuIpcGetMemHandle(&handle, new_device_memory(1)), CUDA_ERROR_NOT_SUPPORTED);
}

static int link_status(struct nvml_device *a, struct nvml_device *b, int capability)
{
    int status;
    DO(nvmlDeviceGetP2PStatus(a, b, capability, &status));
    return status;
}

void check_nvml(void)
{
    struct nvml_device *cards[3];
    char text[UUID_TEXT_SIZE];
    set("DEVICES", "3");
    set("PEER_ACCESS", "0-1");
    set("NVLINK", "0");
    start_gpu();
    EQUAL("a call before nvmlInit", nvmlDeviceGetHandleByUUID(uuid_of(0, text), cards),
          NVML_ERROR_UNINITIALIZED);
    DO(nvmlInit_v2());
    EQUAL("part of a UUID", nvmlDeviceGetHandleByUUID("GPU-0", cards), NVML_ERROR_NOT_FOUND);
    for (int device = 0; device < 3; device++) {
        DO(nvmlDeviceGetHandleByUUID(uuid_of(device, text), &cards[device]));
    }
    EQUAL("reads over a link", link_status(cards[0], cards[1], NVML_P2P_CAPS_INDEX_READ),
          NVML_P2P_STATUS_OK);
    EQUAL("which is no NVLink", link_status(cards[0], cards[1], NVML_P2P_CAPS_INDEX_NVLINK),
          NVML_P2P_STATUS_NOT_SUPPORTED);
    EQUAL("reads without one", link_status(cards[0], cards[2], NVML_P2P_CAPS_INDEX_READ),
          NVML_P2P_STATUS_NOT_SUPPORTED);
    DO(nvmlShutdown());
    EQUAL("one shutdown too many", nvmlShutdown(), NVML_ERROR_UNINITIALIZED);
}

void check_bad_settings(void)
{
    static const char *const settings[][2] = {
        {"DEVICES", "17"},  {"DEVICES", "two"},   {"MEMORY", "1.5G"},      {"MEMORY", "-1"},
        {"MEMORY", "2T"},   {"IPC", "yes"},       {"PEER_ACCESS", "0-1"},  {"PEER_ACCESS", "0"},
        {"FAIL", "cuInit"}, {"FAIL", "cuInit:0"}, {"FAIL", "cuInit:1:NO"}, {"FAIL", "cuInit:1x"},
    };
    capture_messages();
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        char message[80];
        snprintf(message, sizeof message, "%s is \"%s\"", settings[i][0], settings[i][1]);
        set(settings[i][0], settings[i][1]);
        int status = peer_finish(peer_start(), start_gpu);
        set(settings[i][0], "");
        HOLDS(message,
              WIFEXITED(status) && WEXITSTATUS(status) == 1 && messages_with(message) == 1);
    }
}
