#include "runtime.h"

#include "abi_check.h"
#include "compat/driver.h"
#include "compat/launcher.h"
#include "output.h"
#include "pvars.h"

#include "opal/runtime/opal_progress.h"

#include <unistd.h>

gpuipc_runtime_t gpuipc_runtime;

bool gpuipc_runtime_register(void)
{
    if (!gpuipc_abi_check()) {
        return false;
    }
    if (gpuipc_params_register()) {
        gpuipc_params_allow_writes(gpuipc_runtime.users == 0);
        gpuipc_pvars_register(&gpuipc_runtime.counters);
    }
    return true;
}

/* After a bare exit this early, mpirun sometimes hangs. */
_Noreturn void gpuipc_runtime_stop_job(const char *what)
{
    gpuipc_log(&gpuipc_runtime.env.report, GPUIPC_LOG_ALWAYS, "%s: %s", what, gpuipc_error());
    gpuipc_launcher_abort();
    _Exit(EXIT_FAILURE);
}

static void fatal(const char *text)
{
    gpuipc_runtime.env.report.log(text);
    if (gpuipc_runtime.end_job != NULL) {
        gpuipc_runtime.end_job();
    }
    _exit(1);
}

bool gpuipc_runtime_configure(void)
{
    gpuipc_runtime_t *runtime = &gpuipc_runtime;
    gpuipc_env_t *env = &runtime->env;
    /* The verbosity belongs to a framework that may have been opened since. */
    gpuipc_output_init(&env->report);
    env->report.fatal = fatal;
    if (runtime->users > 0) {
        gpuipc_error_set("there is no GPU driver");
        return env->device != NULL;
    }
    env->counters = &runtime->counters;
    const gpuipc_options_t *options = gpuipc_params_read(&env->report);
    if (options == NULL) {
        gpuipc_runtime_stop_job("bad parameter");
    }
    gpuipc_params_allow_writes(false);
    runtime->options = *options;
    env->settings = options->engine;
    gpuipc_error_set("btl_gpuipc_enable is off");
    env->device = options->enable ? gpuipc_find_driver(options->vendor) : NULL;
    return env->device != NULL;
}

static bool publish_address(const mca_base_component_t *key, gpuipc_address_t *address)
{
    int status = gpuipc_launcher_publish(key, address, sizeof(*address), false);
    if (status != OPAL_SUCCESS) {
        gpuipc_error_set("PMIx did not take this rank's address (error %d)", status);
    }
    return status == OPAL_SUCCESS;
}

static bool start(gpuipc_runtime_t *runtime)
{
    gpuipc_engine_t *engine = gpuipc_engine_create(&runtime->env);
    if (engine == NULL) {
        return false;
    }
    engine->routes.topology.source = gpuipc_launcher_topology;
    runtime->messages = gpuipc_messages_add(engine);
    runtime->bursts = gpuipc_messages_add_bursts(runtime->messages);
    runtime->windows = gpuipc_windows_add(engine, runtime->messages);
    gpuipc_windows_add_atomics(runtime->windows);
    runtime->temporaries = gpuipc_temporaries_add(engine);
    runtime->collectives = gpuipc_collectives_add(engine, runtime->temporaries);
    if (!gpuipc_engine_open(engine)) {
        gpuipc_engine_destroy(engine);
        return false;
    }
    runtime->engine = engine;
    return true;
}

bool gpuipc_runtime_acquire(const mca_base_component_t *key)
{
    if (gpuipc_runtime.users == 0 && !start(&gpuipc_runtime)) {
        return false;
    }
    gpuipc_runtime.users++;
    if (key != NULL && !publish_address(key, &gpuipc_runtime.engine->node.address)) {
        gpuipc_runtime_release();
        return false;
    }
    return true;
}

bool gpuipc_driver_has_started(void)
{
    static _Atomic bool seen;
    if (atomic_load_explicit(&seen, memory_order_relaxed)) {
        return true;
    }
    bool started = gpuipc_runtime.env.device->has_started();
    if (started) {
        atomic_store_explicit(&seen, true, memory_order_relaxed);
    }
    return started;
}

bool gpuipc_is_on_device(const void *address)
{
    gpuipc_buffer_t buffer = {.kind = GPUIPC_MEMORY_HOST};
    if (gpuipc_driver_has_started()) {
        gpuipc_query(&gpuipc_runtime.env, address, &buffer);
    }
    return buffer.kind != GPUIPC_MEMORY_HOST;
}

static int progress(void)
{
    return gpuipc_engine_progress(gpuipc_runtime.engine, !opal_using_threads());
}

void gpuipc_runtime_release(void)
{
    gpuipc_runtime_t *runtime = &gpuipc_runtime;
    if (--runtime->users > 0) {
        return;
    }
    if (atomic_exchange(&runtime->in_progress_loop, false)) {
        (void) opal_progress_unregister(progress);
    }
    if (runtime->options.summary) {
        gpuipc_print_summary(&runtime->counters);
    }
    gpuipc_engine_destroy(runtime->engine);
    runtime->engine = NULL;
}

static gpuipc_peer_t *add_peer(const opal_proc_t *proc, const void *address, size_t size)
{
    gpuipc_peer_t *peer = gpuipc_engine_add_peer(gpuipc_runtime.engine, address, size);
    if (peer == NULL) {
        gpuipc_log(&gpuipc_runtime.env.report, GPUIPC_LOG_ALWAYS, "cannot serve rank %u: %s",
                   proc->proc_name.vpid, gpuipc_error());
    } else if (!atomic_exchange(&gpuipc_runtime.in_progress_loop, true)) {
        (void) opal_progress_register(progress);
    }
    return peer;
}

gpuipc_peer_t *gpuipc_runtime_peer(const mca_base_component_t *key, opal_proc_t *proc)
{
    if (proc == opal_proc_local_get()) {
        return add_peer(proc, &gpuipc_runtime.engine->node.address, sizeof(gpuipc_address_t));
    }
    size_t size = 0;
    void *address = OPAL_PROC_ON_LOCAL_NODE(proc->proc_flags)
                        ? gpuipc_launcher_look_up(key, proc, &size)
                        : NULL;
    gpuipc_peer_t *peer = address != NULL ? add_peer(proc, address, size) : NULL;
    free(address);
    return peer;
}
