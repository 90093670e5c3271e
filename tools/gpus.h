/*
 * The driver and the GPUs, as two child processes find them: one exports a buffer on each GPU, and
 * the other maps and reads it from each. The object lies in memory that they share with the
 * caller, who owns it. An empty text means that there was no error.
 */
#ifndef GPUIPC_TOOLS_GPUS_H
#define GPUIPC_TOOLS_GPUS_H

#include "device/device.h"
#include "openmpi.h"
#include "remote/path.h"
#include "util/report.h"

typedef struct {
    char name[GPUIPC_DEVICE_NAME_SIZE];
    gpuipc_device_info_t info;
    /* Why no buffer could be made on it. */
    char error[GPUIPC_TEXT_MAX];
    char export_error[GPUIPC_TEXT_MAX];
    gpuipc_export_t exported;
} gpu_t;

typedef enum {
    ACCESS_UNTRIED,
    ACCESS_WORKS,
    ACCESS_NO_PEER,
    ACCESS_REFUSED,
} access_t;

typedef struct {
    gpuipc_link_kind_t link;
    access_t access;
    char error[GPUIPC_TEXT_MAX];
} pair_t;

typedef struct {
    /* NULL if no driver has a GPU; `error` then says why. Otherwise it says how a child failed. */
    const char *vendor;
    char error[2 * GPUIPC_TEXT_MAX];
    gpuipc_driver_info_t driver;
    bool hooks_work;
    char hook_error[GPUIPC_TEXT_MAX];
    gpu_t gpu[GPUIPC_MAX_DEVICES];
    /* By sender, then receiver. */
    pair_t pair[GPUIPC_MAX_DEVICES][GPUIPC_MAX_DEVICES];
} gpus_t;

/* The messages whose paths the report shows. */
typedef struct {
    const char *heading;
    const char *key;
    uint64_t size;
    gpuipc_source_t source;
} sample_t;

enum {
    SAMPLES = 3
};
extern const sample_t samples[SAMPLES];

gpus_t *gpus_examine(const openmpi_t *mpi);
void gpus_free(gpus_t *gpus);

/* The path of a lone message between two ranks; NULL if it is not known. */
const char *gpus_path(const gpus_t *gpus, const openmpi_t *mpi, int from, int to,
                      const sample_t *sample);
const char *access_name(access_t access);

#endif
