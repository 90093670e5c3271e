/* The part of NVML that gpuipc uses, declared here because nvml.h is not among the headers that the
 * build requires. The only state is a count of initialisations, which is atomic. */
#ifndef EMULATOR_NVML_H
#define EMULATOR_NVML_H

#include "core/base.h"

enum nvml_result {
    NVML_SUCCESS = 0,
    NVML_ERROR_UNINITIALIZED = 1,
    NVML_ERROR_INVALID_ARGUMENT = 2,
    NVML_ERROR_NOT_FOUND = 6,
};

enum {
    NVML_P2P_CAPS_INDEX_READ = 0,
    NVML_P2P_CAPS_INDEX_NVLINK = 2
};
enum {
    NVML_P2P_STATUS_OK = 0,
    NVML_P2P_STATUS_NOT_SUPPORTED = 5
};

struct nvml_device;

EMU_EXPORT enum nvml_result nvmlInit_v2(void);
EMU_EXPORT enum nvml_result nvmlShutdown(void);
EMU_EXPORT const char *nvmlErrorString(enum nvml_result result);
EMU_EXPORT enum nvml_result nvmlDeviceGetHandleByUUID(const char *uuid,
                                                      struct nvml_device **device);
EMU_EXPORT enum nvml_result nvmlDeviceGetP2PStatus(struct nvml_device *a, struct nvml_device *b,
                                                   int capability, int *status);

#endif
