/*
 * What the components share: the engine and its features, the peers, the parameters, the counters
 * and progress. It runs from the first component's acquire to the last one's release. Open MPI sets
 * components up and takes them down from one thread; between the two, any thread may use it.
 */
#ifndef GPUIPC_RUNTIME_H
#define GPUIPC_RUNTIME_H

#include "params.h"

#include "opal/util/proc.h"

#include "collective/task.h"
#include "window/atomic.h"

typedef struct {
    gpuipc_options_t options;
    gpuipc_env_t env;
    gpuipc_counters_t counters;
    /* Ends the job in Open MPI's own way. A component may set it. */
    void (*end_job)(void);

    /* The rest is set while there are users. */
    uint32_t users;
    _Atomic bool in_progress_loop;
    gpuipc_engine_t *engine;
    gpuipc_messages_t *messages;
    gpuipc_bursts_t *bursts;
    gpuipc_windows_t *windows;
    gpuipc_temporaries_t *temporaries;
    gpuipc_collectives_t *collectives;
} gpuipc_runtime_t;

extern gpuipc_runtime_t gpuipc_runtime;

/* When a component registers. False if the plugin must not be used; the user has been told. */
bool gpuipc_runtime_register(void);

/*
 * Reads the parameters and finds the driver, unless the runtime runs already. A bad parameter ends
 * the job. False, and the error says why, if there is no driver; host memory can be served still.
 */
bool gpuipc_runtime_configure(void);

/*
 * After configure, and before the launcher's exchange in MPI_Init. Publishes this rank's address
 * under the component's `key`, unless that is NULL. Sets the error on failure.
 */
bool gpuipc_runtime_acquire(const mca_base_component_t *key);
void gpuipc_runtime_release(void);

/* NULL if the process is on another node, does not run that component, or runs one that we cannot
 * talk to.
 */
gpuipc_peer_t *gpuipc_runtime_peer(const mca_base_component_t *key, opal_proc_t *proc);

/* With a driver only. These cost little in a program that has not started it. */
bool gpuipc_driver_has_started(void);
bool gpuipc_is_on_device(const void *address);

/* Ends the job during MPI_Init, saying `what` and the error. */
_Noreturn void gpuipc_runtime_stop_job(const char *what);

#endif
