#include "collectives.h"

#include "util/size.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Open MPI takes any higher priority for this one. */
#define HIGHEST_PRIORITY 100

/* 0 for a negative one too. */
static uint64_t priority_of(const openmpi_t *mpi, const char *component)
{
    char name[GPUIPC_TEXT_MAX / 2];
    snprintf(name, sizeof(name), "coll_%s_priority", component);
    uint64_t priority = openmpi_size(mpi, name, 0);
    return priority < HIGHEST_PRIORITY ? priority : HIGHEST_PRIORITY;
}

static bool is_rival(const openmpi_t *mpi, const char *component)
{
    /* These serve other communicators or other calls, or pass every call on. */
    static const char *const bystanders[] = {"gpuipc", "self",    "inter",
                                             "sync",   "ftagree", "monitoring"};
    for (size_t i = 0; i < sizeof(bystanders) / sizeof(bystanders[0]); i++) {
        if (strcmp(component, bystanders[i]) == 0) {
            return false;
        }
    }
    char name[GPUIPC_TEXT_MAX / 2];
    snprintf(name, sizeof(name), "coll_%s_enable", component);
    return openmpi_may_select(mpi, "coll", component) && openmpi_switch(mpi, name, true);
}

/* Most components decline a lone rank, so the trial does not show these. */
static void find_rival(collectives_t *collectives, const openmpi_t *mpi)
{
    static const char key[] = "\nmca:coll:";
    char name[sizeof(collectives->rival)] = "";
    for (const char *at = mpi->listing; (at = strstr(at, key)) != NULL;) {
        at += strlen(key);
        int length = (int) strcspn(at, ":\n");
        if (strncmp(at + length, ":version:\"component:", strlen(":version:\"component:")) != 0) {
            continue;
        }
        snprintf(name, sizeof(name), "%.*s", length, at);
        uint64_t priority = priority_of(mpi, name);
        if (priority > collectives->rival_priority && is_rival(mpi, name)) {
            memcpy(collectives->rival, name, sizeof(name));
            collectives->rival_priority = priority;
        }
    }
}

static collectives_state_t state_of(const openmpi_t *mpi, const gpus_t *gpus)
{
    bool sees_devices = mpi->accelerator != NULL && strcmp(mpi->accelerator, "null") != 0;
    if (!mpi->plugin_loads || mpi->failure != NULL || gpus->vendor == NULL || !sees_devices ||
        mpi->gpuipc_declined != NULL || !openmpi_switch(mpi, "btl_gpuipc_enable", true)) {
        return COLLECTIVES_NO_PLUGIN;
    }
    if (mpi->coll.file == NULL) {
        return COLLECTIVES_LINK_MISSING;
    }
    if (mpi->coll.is_copy) {
        return COLLECTIVES_COPY;
    }
    if (!openmpi_may_select(mpi, "coll", "gpuipc")) {
        return COLLECTIVES_TURNED_OFF;
    }
    return mpi->coll_enabled ? COLLECTIVES_SERVED : COLLECTIVES_DECLINED;
}

collectives_t collectives_examine(const openmpi_t *mpi, const gpus_t *gpus)
{
    collectives_t collectives = {.state = state_of(mpi, gpus)};
    if (collectives.state == COLLECTIVES_SERVED) {
        collectives.priority = priority_of(mpi, "gpuipc");
        find_rival(&collectives, mpi);
        if (collectives.rival_priority > collectives.priority) {
            collectives.state = COLLECTIVES_OUTRANKED;
        }
    }
    return collectives;
}

const char *collectives_obstacle(const collectives_t *collectives)
{
    static const char *const obstacles[] = {[COLLECTIVES_SERVED] = NULL,
                                            [COLLECTIVES_NO_PLUGIN] = "plugin not in use",
                                            [COLLECTIVES_LINK_MISSING] = "link missing",
                                            [COLLECTIVES_COPY] = "copy instead of link",
                                            [COLLECTIVES_TURNED_OFF] = "turned off",
                                            [COLLECTIVES_DECLINED] = "declined",
                                            [COLLECTIVES_OUTRANKED] = "outranked"};
    return obstacles[collectives->state];
}

const char *collectives_path(const openmpi_t *mpi, const gpus_t *gpus, int from, int to)
{
    const sample_t large = {.size = 16 * GPUIPC_MIB, .source = samples[0].source};
    const char *there = gpus_path(gpus, mpi, from, to, &large);
    const char *back = gpus_path(gpus, mpi, to, from, &large);
    if (there == NULL || back == NULL ||
        collectives_examine(mpi, gpus).state != COLLECTIVES_SERVED) {
        return NULL;
    }
    /* Each rank must be allowed to map the other's buffers, and to launch kernels on them. */
    const char *mapped = gpuipc_path_name(GPUIPC_PATH_DIRECT);
    return strcmp(there, mapped) == 0 && strcmp(back, mapped) == 0 && mpi->settings.batch_limit > 0
               ? "device"
               : "host-staged";
}
