#include "gpu/linger.h"

#include "util/size.h"
#include "util/thread.h"

#include <sched.h>
#include <string.h>

enum {
    WIDE = 16,
    /* A copy takes a thread at most this many rounds of loads, which is 64 KiB for a lone one. */
    MOST_ROUNDS = 2,

    /* These four are multiples of the time for which the kernel waits. */
    CLOSE_GAP = 4,
    OVERDUE = 6,
    /* So that another thread's wait for the whole device ends, however long the copies go on. */
    LONGEST_STAY = 32,
    /* After this, stays in vain no longer count against the next: the program may have moved on. */
    FORGIVEN = 512,

    /* How many close copies in a row it takes. Loading waits for the program's running kernels. */
    STREAK_TO_LOAD = 128,
    LEAST_STREAK = 16,
    MOST_STREAK = 4096,

    PULSES_PER_WAIT = 3,
    /* A stay is in vain if it makes fewer copies, or if its start is overdue. */
    COPIES_THAT_REPAY = 8
};

typedef struct gpuipc_linger {
    gpuipc_mailbox_t *mailbox;
    _Atomic bool wants_kernels;
    /* When the latest copy was noted, or given. */
    _Atomic uint64_t latest;
    /* The rest belongs to whoever has set this. It stays set while a job is out. */
    _Atomic bool claimed;
    /* NULL until the first launch. */
    void *stream;
    uint64_t jobs;
    uint32_t copies_in_job;
    uint32_t streak;
    uint32_t streak_to_launch;

    /* Of the latest stay, until it has been judged. */
    bool launched;
    uint64_t launched_at;
    uint32_t copies_made;
    bool was_overdue;
} linger_t;

static uint64_t idle_ns(const gpuipc_workspace_t *workspace)
{
    return workspace->env->settings.linger_us * 1000;
}

static uint64_t next_pulse(const gpuipc_workspace_t *workspace, uint64_t now)
{
    return now + idle_ns(workspace) / PULSES_PER_WAIT;
}

static void tend_at(gpuipc_workspace_t *workspace, uint64_t time)
{
    atomic_store_explicit(&workspace->tend_at, time, memory_order_relaxed);
}

static uint64_t report_of(const linger_t *linger)
{
    return __atomic_load_n(linger->mailbox->report, __ATOMIC_ACQUIRE);
}

static bool claim(linger_t *linger)
{
    return !atomic_exchange_explicit(&linger->claimed, true, memory_order_acquire);
}

static void release(linger_t *linger)
{
    atomic_store_explicit(&linger->claimed, false, memory_order_release);
}

void gpuipc_linger_create(gpuipc_workspace_t *workspace, gpuipc_mailbox_t *mailbox)
{
    const gpuipc_env_t *env = workspace->env;
    if (env->device->kernels_may_linger && env->settings.linger_us > 0 &&
        env->settings.batch_limit > 0 && !env->settings.rings_only) {
        memset(mailbox, 0, sizeof(*mailbox));
        workspace->linger = gpuipc_must_allocate(env, sizeof(linger_t));
        workspace->linger->mailbox = mailbox;
        workspace->linger->streak_to_launch = LEAST_STREAK;
    }
}

void gpuipc_linger_destroy(const gpuipc_workspace_t *workspace)
{
    if (workspace->linger != NULL && workspace->linger->stream != NULL) {
        (void) workspace->env->device->stream_wait(workspace->linger->stream);
        workspace->env->device->stream_destroy(workspace->linger->stream);
    }
}

/* The binary logarithm of the number of threads for each copy. */
static uint32_t share_of(uint32_t count)
{
    uint32_t share = (uint32_t) __builtin_ctz(GPUIPC_KERNEL_THREADS);
    while (count << share > GPUIPC_KERNEL_THREADS) {
        share--;
    }
    return share;
}

bool gpuipc_linger_suits(const gpuipc_workspace_t *workspace, const gpuipc_batch_entry_t *copy,
                         uint32_t count)
{
    uint64_t bits = copy->to | copy->from;
    uint64_t bytes_at_once = bits % WIDE == 0 ? (uint64_t) WIDE * GPUIPC_JOB_WORDS_AT_ONCE
                             : (bits | copy->size) % sizeof(uint32_t) == 0 ? sizeof(uint32_t)
                                                                           : 1;
    return workspace->linger != NULL && count <= GPUIPC_JOB_MOST_COPIES &&
           copy->size <= MOST_ROUNDS * bytes_at_once << share_of(count) &&
           atomic_load_explicit(&workspace->env->carries_messages, memory_order_relaxed) &&
           !gpuipc_workspace_takes_turns(workspace);
}

bool gpuipc_linger_is_running(const gpuipc_workspace_t *workspace)
{
    return workspace->linger != NULL &&
           report_of(workspace->linger) % GPUIPC_STAY_STATES == GPUIPC_STAY_RUNNING;
}

bool gpuipc_linger_give(gpuipc_workspace_t *workspace, const gpuipc_batch_entry_t *copies,
                        uint32_t count)
{
    linger_t *linger = workspace->linger;
    for (uint32_t i = 0; i < count; i++) {
        if (!gpuipc_linger_suits(workspace, &copies[i], count)) {
            return false;
        }
    }
    if (!claim(linger)) {
        return false;
    }
    if (!gpuipc_linger_is_running(workspace)) {
        release(linger);
        return false;
    }
    memcpy(linger->mailbox->copies + 1, copies + 1, (count - 1) * sizeof(*copies));
    const uint64_t words[] = {[GPUIPC_JOB_TO] = copies->to,
                              [GPUIPC_JOB_FROM] = copies->from,
                              [GPUIPC_JOB_SIZE] = copies->size,
                              [GPUIPC_JOB_SHAPE] = count * 256 + share_of(count)};
    linger->jobs++;
    for (int i = 0; i < GPUIPC_JOB_WORDS; i++) {
        __atomic_store_n(&linger->mailbox->job[i],
                         linger->jobs << GPUIPC_JOB_NUMBER_SHIFT | words[i], __ATOMIC_RELEASE);
    }
    linger->copies_in_job = count;
    uint64_t now = gpuipc_now();
    atomic_store_explicit(&linger->latest, now, memory_order_relaxed);
    tend_at(workspace, next_pulse(workspace, now));
    return true;
}

gpuipc_job_outcome_t gpuipc_linger_look(const gpuipc_workspace_t *workspace)
{
    const gpuipc_env_t *env = workspace->env;
    linger_t *linger = workspace->linger;
    uint64_t report = report_of(linger);
    bool done = report / GPUIPC_STAY_STATES == linger->jobs;
    if (done || report % GPUIPC_STAY_STATES == GPUIPC_STAY_ENDED) {
        gpuipc_count(env->counters, GPUIPC_COUNT_LINGER_COPIES, done ? linger->copies_in_job : 0);
        linger->copies_made += done ? linger->copies_in_job : 0;
        release(linger);
        return done ? GPUIPC_JOB_DONE : GPUIPC_JOB_LEFT;
    }
    /* The kernel has faulted, or another process has the card's turn. */
    if (gpuipc_now() - linger->latest > OVERDUE * idle_ns(workspace)) {
        gpuipc_status_t status = env->device->stream_query(linger->stream);
        gpuipc_must(env, status == GPUIPC_PENDING ? GPUIPC_OK : status, "finish a copy on the GPU");
        sched_yield();
    }
    return GPUIPC_JOB_UNDER_WAY;
}

bool gpuipc_linger_copy(gpuipc_workspace_t *workspace, const gpuipc_batch_entry_t *copies,
                        uint32_t count)
{
    gpuipc_job_outcome_t outcome =
        gpuipc_linger_give(workspace, copies, count) ? GPUIPC_JOB_UNDER_WAY : GPUIPC_JOB_LEFT;
    while (outcome == GPUIPC_JOB_UNDER_WAY) {
        outcome = gpuipc_linger_look(workspace);
    }
    return outcome == GPUIPC_JOB_DONE;
}

/* A stay in vain has only kept the program waiting, so the next one takes a longer streak. */
static void judge_stay(linger_t *linger)
{
    linger->launched = false;
    if (linger->copies_made < COPIES_THAT_REPAY || linger->was_overdue) {
        linger->streak_to_launch =
            (uint32_t) gpuipc_min(2 * (uint64_t) linger->streak_to_launch, MOST_STREAK);
        linger->streak = 0;
    } else {
        uint64_t shorter = gpuipc_min(linger->streak_to_launch / 2, linger->streak);
        linger->streak_to_launch = (uint32_t) gpuipc_max(shorter, LEAST_STREAK);
    }
}

static bool is_launch_due(const gpuipc_workspace_t *workspace, uint64_t now)
{
    const linger_t *linger = workspace->linger;
    bool forgiven = now - linger->launched_at > FORGIVEN * idle_ns(workspace);
    return linger->streak >= (forgiven ? LEAST_STREAK : linger->streak_to_launch);
}

static void launch(gpuipc_workspace_t *workspace)
{
    const gpuipc_env_t *env = workspace->env;
    linger_t *linger = workspace->linger;
    gpuipc_stay_t stay = {.mailbox = (uintptr_t) linger->mailbox,
                          .jobs = linger->jobs,
                          .idle_ns = idle_ns(workspace),
                          .longest_ns = LONGEST_STAY * idle_ns(workspace)};
    __atomic_store_n(linger->mailbox->report, GPUIPC_STAY_LAUNCHED, __ATOMIC_RELEASE);
    linger->copies_made = 0;
    linger->was_overdue = false;
    linger->launched =
        (linger->stream != NULL || env->device->stream_create(&linger->stream) == GPUIPC_OK) &&
        gpuipc_kernels_launch(workspace, GPUIPC_KERNEL_LINGER, (gpuipc_grid_t){1, 1}, &stay,
                              linger->stream);
    gpuipc_count(env->counters, GPUIPC_COUNT_LINGER_LAUNCHES, linger->launched);
    linger->launched_at = gpuipc_now();
    if (!linger->launched) {
        judge_stay(linger);
    }
}

void gpuipc_linger_note_copy(gpuipc_workspace_t *workspace)
{
    linger_t *linger = workspace->linger;
    if (!claim(linger)) {
        return;
    }
    uint64_t now = gpuipc_now();
    linger->streak =
        now - linger->latest <= CLOSE_GAP * idle_ns(workspace) ? linger->streak + 1 : 0;
    atomic_store_explicit(&linger->latest, now, memory_order_relaxed);
    uint64_t state = report_of(linger) % GPUIPC_STAY_STATES;
    if (linger->launched && state == GPUIPC_STAY_ENDED) {
        judge_stay(linger);
    }
    gpuipc_kernels_state_t kernels = atomic_load(&workspace->kernels_state);
    if (linger->launched) {
        linger->was_overdue |= state == GPUIPC_STAY_LAUNCHED &&
                               now - linger->launched_at > OVERDUE * idle_ns(workspace);
    } else if (kernels == GPUIPC_KERNELS_USABLE && is_launch_due(workspace, now)) {
        launch(workspace);
    } else if (kernels == GPUIPC_KERNELS_UNTRIED && linger->streak >= STREAK_TO_LOAD) {
        linger->streak = 0;
        atomic_store(&linger->wants_kernels, true);
        tend_at(workspace, now);
    }
    if (linger->launched) {
        tend_at(workspace, now);
    }
    release(linger);
}

/* Kernels on the program's non-blocking streams cannot be seen without breaking a graph capture. */
static void load_kernels(gpuipc_workspace_t *workspace)
{
    const gpuipc_device_t *device = workspace->env->device;
    gpuipc_scope_t scope;
    if (gpuipc_context_enter_if_alive(device, &workspace->context, &scope)) {
        if (device->default_stream_is_idle()) {
            gpuipc_kernels_load_once(workspace);
        }
        gpuipc_leave(workspace->env, &scope);
    }
}

/* The mailbox goes with its context, which may have ended since the latest copy. */
void gpuipc_linger_tend(gpuipc_workspace_t *workspace)
{
    linger_t *linger = workspace->linger;
    if (atomic_load_explicit(&linger->wants_kernels, memory_order_relaxed) &&
        atomic_exchange(&linger->wants_kernels, false)) {
        load_kernels(workspace);
    }
    uint64_t due = atomic_load_explicit(&workspace->tend_at, memory_order_relaxed);
    uint64_t now = gpuipc_now();
    if (now <= due) {
        return;
    }
    bool goes_on = now < linger->latest + CLOSE_GAP * idle_ns(workspace) &&
                   gpuipc_context_is_alive(workspace->env->device, &workspace->context);
    if (goes_on) {
        __atomic_store_n(&linger->mailbox->job[GPUIPC_JOB_PULSE], now, __ATOMIC_RELAXED);
    }
    tend_at(workspace, goes_on ? next_pulse(workspace, now) : 0);
}
