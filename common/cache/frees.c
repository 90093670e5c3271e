#include "cache/frees.h"

#include "cache/hook.h"
#include "util/thread.h"

#include <assert.h>
#include <stdio.h>

/*
 * Both leave time to close a mapping within 100 ms of the free. A partial sweep is only for the
 * frees that no hook can wait for, and waking up is most of its cost, so it comes less often.
 */
#define FULL_SWEEP_INTERVAL (25 * GPUIPC_MILLISECOND)
#define PARTIAL_SWEEP_INTERVAL (70 * GPUIPC_MILLISECOND)

typedef int free_function_t(uintptr_t argument, uintptr_t second);

static struct {
    _Atomic(gpuipc_frees_t *) listener;
    /* Threads that may be using the listener. */
    _Atomic uint32_t inside;
    bool tried;
    bool complete;
    /* The first function that keeps them from being so, and why. */
    char gap[GPUIPC_TEXT_MAX];
    gpuipc_free_entry_t entries[GPUIPC_MAX_FREE_ENTRIES];
    gpuipc_function_t originals[GPUIPC_MAX_FREE_ENTRIES];
} hooks;

static void tell_holders(const gpuipc_frees_t *frees, gpuipc_exported_t *records,
                         gpuipc_counter_t counter)
{
    for (const gpuipc_exported_t *record = records; record != NULL; record = record->next) {
        gpuipc_count(frees->env->counters, counter, !record->is_ring);
    }
    gpuipc_release_ask(frees->releaser, records);
}

void gpuipc_frees_noticed(const gpuipc_frees_t *frees, gpuipc_exported_t *records)
{
    if (frees->started) {
        tell_holders(frees, records, GPUIPC_COUNT_FREES_WATCHED);
    }
    gpuipc_exported_free(records);
}

static void release_and_wait(const gpuipc_frees_t *frees, gpuipc_exported_t *records)
{
    if (records == NULL) {
        return;
    }
    const gpuipc_env_t *env = frees->env;
    uint64_t deadline = gpuipc_now() + env->settings.free_timeout_ms * GPUIPC_MILLISECOND;
    tell_holders(frees, records, GPUIPC_COUNT_FREES_HOOKED);
    if (!gpuipc_release_wait(frees->releaser, records, deadline)) {
        gpuipc_count(env->counters, GPUIPC_COUNT_FREE_TIMEOUTS, 1);
        gpuipc_log(&env->report, GPUIPC_LOG_DECISION,
                   "a free goes ahead although a busy peer still maps the buffer");
    }
    gpuipc_exported_free(records);
}

/* What the call takes with it is known only afterwards. No mapping opens or closes meanwhile. */
static int end_context(gpuipc_frees_t *frees, free_function_t *original, uintptr_t argument,
                       uintptr_t second)
{
    gpuipc_imports_pause(frees->imports);
    gpuipc_lock(&frees->sweep_lock);
    int result = original(argument, second);
    gpuipc_imports_resume(frees->imports);
    gpuipc_exported_t *gone = gpuipc_exports_take_gone(frees->exports);
    gpuipc_unlock(&frees->sweep_lock);
    gpuipc_imports_forget_dead(frees->imports);
    release_and_wait(frees, gone);
    return result;
}

static int hooked(size_t index, uintptr_t argument, uintptr_t second)
{
    free_function_t *original =
        (free_function_t *) __atomic_load_n(&hooks.originals[index], __ATOMIC_ACQUIRE);
    atomic_fetch_add(&hooks.inside, 1);
    gpuipc_frees_t *frees = gpuipc_unhooked ? NULL : atomic_load(&hooks.listener);
    gpuipc_free_kind_t kind = hooks.entries[index].kind;
    if (frees != NULL && kind == GPUIPC_FREE_CONTEXT) {
        gpuipc_unhooked = true;
        int result = end_context(frees, original, argument, second);
        gpuipc_unhooked = false;
        atomic_fetch_sub(&hooks.inside, 1);
        return result;
    }
    if (frees != NULL && kind == GPUIPC_FREE_DEFERRED) {
        gpuipc_exports_expect_free(frees->exports, argument);
    } else if (frees != NULL) {
        if (kind == GPUIPC_FREE_BLOCKING) {
            gpuipc_imports_close_early(frees->imports, (const void *) argument);
        }
        release_and_wait(frees, gpuipc_exports_take(frees->exports, argument));
    }
    atomic_fetch_sub(&hooks.inside, 1);
    return original(argument, second);
}

#define EACH_HOOK(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define DEFINE_HOOK(index)                                                                         \
    static int hooked_##index(uintptr_t argument, uintptr_t second)                                \
    {                                                                                              \
        return hooked(index, argument, second);                                                    \
    }
#define NAME_HOOK(index) hooked_##index,
EACH_HOOK(DEFINE_HOOK)
static free_function_t *const replacements[] = {EACH_HOOK(NAME_HOOK)};
static_assert(sizeof(replacements) / sizeof(replacements[0]) == GPUIPC_MAX_FREE_ENTRIES,
              "a replacement for each entry");

/* The child of a fork has no peers, and locks that no thread will release. */
static void stop_listening(void)
{
    atomic_store(&hooks.listener, NULL);
}

static void install_hooks(const gpuipc_env_t *env)
{
    size_t count = env->device->free_entries(hooks.entries);
    hooks.tried = true;
    hooks.complete = count > 0;
    (void) pthread_atfork(NULL, NULL, stop_listening);
    for (size_t i = 0; i < count; i++) {
        const char *refusal = gpuipc_hook_install(
            hooks.entries[i].function, (gpuipc_function_t) replacements[i], &hooks.originals[i]);
        if (refusal != NULL) {
            if (hooks.complete && hooks.entries[i].kind != GPUIPC_FREE_DEFERRED) {
                hooks.complete = false;
                (void) snprintf(hooks.gap, sizeof(hooks.gap), "%s is not hooked: %s",
                                hooks.entries[i].name, refusal);
            }
            gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "%s is not hooked: %s",
                       hooks.entries[i].name, refusal);
        }
    }
}

static void *watch(void *argument)
{
    gpuipc_frees_t *frees = argument;
    uint64_t interval = frees->sweeps_all ? FULL_SWEEP_INTERVAL : PARTIAL_SWEEP_INTERVAL;
    for (;;) {
        gpuipc_exports_wait_for_any(frees->exports, &frees->stop);
        gpuipc_sleep_on(&frees->stop, 0, gpuipc_now() + interval);
        if (atomic_load(&frees->stop) != 0 || gpuipc_process_is_exiting()) {
            return NULL;
        }
        gpuipc_lock(&frees->sweep_lock);
        gpuipc_exported_t *gone = frees->sweeps_all ? gpuipc_exports_take_gone(frees->exports)
                                                    : gpuipc_exports_take_some_gone(frees->exports);
        gpuipc_unlock(&frees->sweep_lock);
        tell_holders(frees, gone, GPUIPC_COUNT_FREES_WATCHED);
        gpuipc_exported_free(gone);
    }
}

bool gpuipc_frees_start(gpuipc_frees_t *frees)
{
    const gpuipc_env_t *env = frees->env;
    if (env->settings.free_hooks && !hooks.tried) {
        install_hooks(env);
    }
    frees->sweeps_all = !env->settings.free_hooks || !hooks.complete;
    gpuipc_lock_init(&frees->sweep_lock, GPUIPC_LOCK_SWEEP);
    frees->started = gpuipc_thread_start(&frees->watcher, "gpuipc-watch", watch, frees);
    if (!frees->started) {
        return false;
    }
    if (env->settings.free_hooks) {
        atomic_store(&hooks.listener, frees);
    }
    gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "frees are seen by %s",
               frees->sweeps_all ? "a watcher thread" : "hooks in the driver");
    return true;
}

const char *gpuipc_frees_missing_hook(void)
{
    return hooks.gap[0] != '\0' ? hooks.gap : NULL;
}

void gpuipc_frees_stop(gpuipc_frees_t *frees)
{
    if (!frees->started) {
        return;
    }
    stop_listening();
    while (atomic_load(&hooks.inside) != 0) {
        gpuipc_pause();
    }
    atomic_store(&frees->stop, 1);
    gpuipc_wake(&frees->stop);
    gpuipc_exports_wake(frees->exports);
    pthread_join(frees->watcher, NULL);
    frees->started = false;
}
