#include "nvml/nvml.h"

#include "core/config.h"

#include <stdatomic.h>

struct nvml_device {
    char unused;
};

static struct nvml_device cards[EMU_MAX_CARDS];
static atomic_int initialisations;

enum nvml_result nvmlInit_v2(void)
{
    initialisations++;
    return NVML_SUCCESS;
}

enum nvml_result nvmlShutdown(void)
{
    int count = initialisations;
    while (count && !atomic_compare_exchange_weak(&initialisations, &count, count - 1)) {
    }
    return count ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

const char *nvmlErrorString(enum nvml_result result)
{
    switch (result) {
    case NVML_SUCCESS:
        return "Success";
    case NVML_ERROR_UNINITIALIZED:
        return "Uninitialized";
    case NVML_ERROR_INVALID_ARGUMENT:
        return "Invalid Argument";
    case NVML_ERROR_NOT_FOUND:
        return "Not Found";
    }
    return "Unknown Error";
}

static enum nvml_result check(bool arguments_are_valid)
{
    if (!initialisations) {
        return NVML_ERROR_UNINITIALIZED;
    }
    return arguments_are_valid ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

static bool exists(const struct nvml_device *device)
{
    return (uintptr_t) device - (uintptr_t) cards < (uintptr_t) emu_config()->cards;
}

enum nvml_result nvmlDeviceGetHandleByUUID(const char *uuid, struct nvml_device **device)
{
    enum nvml_result result = check(uuid && device);
    if (result != NVML_SUCCESS) {
        return result;
    }
    int card = emu_card_by_uuid(uuid, EMU_UUID_TEXT_SIZE);
    if (card < 0) {
        return NVML_ERROR_NOT_FOUND;
    }
    *device = &cards[card];
    return NVML_SUCCESS;
}

enum nvml_result nvmlDeviceGetP2PStatus(struct nvml_device *a, struct nvml_device *b,
                                        int capability, int *status)
{
    enum nvml_result result = check(exists(a) && exists(b) && status);
    if (result == NVML_SUCCESS) {
        bool linked = emu_config()->peer_access[a - cards][b - cards] &&
                      (capability != NVML_P2P_CAPS_INDEX_NVLINK || emu_config()->nvlink);
        *status = linked ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED;
    }
    return result;
}
