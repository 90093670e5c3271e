/* What every part of the engine is given. The engine's caller owns it and never changes it. */
#ifndef GPUIPC_DEVICE_ENV_H
#define GPUIPC_DEVICE_ENV_H

#include "device/device.h"
#include "util/counters.h"
#include "util/report.h"
#include "util/settings.h"

#include <stdlib.h>

typedef struct {
    /* NULL where there is no driver: all memory is then host memory. */
    const gpuipc_device_t *device;
    gpuipc_counters_t *counters;
    gpuipc_report_t report;
    gpuipc_settings_t settings;
    /* Whether messages go through our transport, whose records tell who shares a card. */
    _Atomic bool carries_messages;
} gpuipc_env_t;

static inline void gpuipc_count_one(const gpuipc_env_t *env, gpuipc_counter_t counter)
{
    gpuipc_count(env->counters, counter, 1);
}

/* Zeroed host memory, for what has no other way to go on. */
static inline void *gpuipc_must_allocate(const gpuipc_env_t *env, size_t size)
{
    void *memory = calloc(1, size);
    if (memory == NULL) {
        gpuipc_fatal(&env->report, "out of memory");
    }
    return memory;
}

/* For a call whose failure leaves no other path. `purpose` completes "cannot ...". */
static inline void gpuipc_must(const gpuipc_env_t *env, gpuipc_status_t status, const char *purpose)
{
    if (status != GPUIPC_OK) {
        gpuipc_fatal(&env->report, "cannot %s: %s", purpose, gpuipc_error());
    }
}

static inline void gpuipc_query(const gpuipc_env_t *env, const void *address,
                                gpuipc_buffer_t *buffer)
{
    buffer->kind = GPUIPC_MEMORY_HOST;
    if (env->device != NULL) {
        gpuipc_must(env, env->device->query(address, buffer), "tell where a buffer lies");
    }
}

static inline void gpuipc_enter(const gpuipc_env_t *env, void *context, gpuipc_scope_t *scope)
{
    gpuipc_must(env, env->device->enter(context, scope), "enter the program's GPU context");
}

static inline void gpuipc_leave(const gpuipc_env_t *env, gpuipc_scope_t *scope)
{
    gpuipc_must(env, env->device->leave(scope), "restore the thread's GPU context");
}

#endif
