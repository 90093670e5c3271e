#include "cache/frees.h"

#include "cache/hook.h"
#include "util/thread.h"

#include <assert.h>

/* Beside hooks too, for the frees that go round them, such as one in stream order. */
#define WATCH_INTERVAL (25 * GPUIPC_MILLISECOND)

typedef int free_function_t(uintptr_t argument, uintptr_t second);

static struct {
    _Atomic(gpuipc_frees_t *) listener;
    /* Threads that may be using the listener. */
    _Atomic uint32_t inside;
    bool tried;
    bool complete;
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

/* What the call takes with it is known only afterwards. No mapping may close meanwhile. */
static int end_context(gpuipc_frees_t *frees, free_function_t *original, uintptr_t argument,
                       uintptr_t second)
{
    pthread_mutex_lock(&frees->sweep_lock);
    pthread_mutex_lock(&frees->imports->driver_lock);
    int result = original(argument, second);
    pthread_mutex_unlock(&frees->imports->driver_lock);
    gpuipc_exported_t *gone = gpuipc_exports_take_gone(frees->exports);
    pthread_mutex_unlock(&frees->sweep_lock);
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
    if (frees != NULL && hooks.entries[index].ends_context) {
        gpuipc_unhooked = true;
        int result = end_context(frees, original, argument, second);
        gpuipc_unhooked = false;
        atomic_fetch_sub(&hooks.inside, 1);
        return result;
    }
    if (frees != NULL) {
        gpuipc_imports_close_early(frees->imports, (const void *) argument);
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
            hooks.complete = false;
            gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "%s is not hooked: %s",
                       hooks.entries[i].name, refusal);
        }
    }
}

static void *watch(void *argument)
{
    gpuipc_frees_t *frees = argument;
    for (;;) {
        gpuipc_sleep_on(&frees->stop, 0, gpuipc_now() + WATCH_INTERVAL);
        if (atomic_load(&frees->stop) != 0 || gpuipc_process_is_exiting()) {
            return NULL;
        }
        pthread_mutex_lock(&frees->sweep_lock);
        gpuipc_exported_t *gone = gpuipc_exports_take_gone(frees->exports);
        pthread_mutex_unlock(&frees->sweep_lock);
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
    bool hooked_all = env->settings.free_hooks && hooks.complete;
    pthread_mutex_init(&frees->sweep_lock, NULL);
    frees->started = gpuipc_thread_start(&frees->watcher, "gpuipc-watch", watch, frees);
    if (!frees->started) {
        return false;
    }
    if (env->settings.free_hooks) {
        atomic_store(&hooks.listener, frees);
    }
    gpuipc_log(&env->report, GPUIPC_LOG_DECISION, "frees are seen by %s",
               hooked_all ? "hooks in the driver" : "a watcher thread");
    return true;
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
    pthread_join(frees->watcher, NULL);
    pthread_mutex_destroy(&frees->sweep_lock);
    frees->started = false;
}
