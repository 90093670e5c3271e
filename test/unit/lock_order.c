/*
 * A build that checks its locks ends at a breach of their order, and at a slow call under a lock.
 * Any other build goes on.
 */
#include "check.h"

#include "util/lock.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static gpuipc_lock_t setup = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_SETUP);
static gpuipc_lock_t queue = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_QUEUE);
static gpuipc_lock_t table = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_TABLE);
static gpuipc_lock_t other_table = GPUIPC_LOCK_INITIALIZER(GPUIPC_LOCK_TABLE);

static void backwards(void)
{
    gpuipc_lock(&table);
    gpuipc_lock(&queue);
}

static void backwards_by_trying(void)
{
    CHECK(gpuipc_try_lock(&table));
    CHECK(gpuipc_try_lock(&queue));
}

static void two_of_one_level(void)
{
    gpuipc_lock(&table);
    gpuipc_lock(&other_table);
}

static void slow_call_under_a_lock(void)
{
    gpuipc_lock(&setup);
    gpuipc_lock(&table);
    gpuipc_expect_slow_call("an open");
}

static void check_breach(void (*breach)(void), const char *complaint)
{
    char said[256] = "";
    int ends[2];
    int status = 0;
    test_step("%s", complaint);
    CHECK(pipe(ends) == 0);
    pid_t child = test_fork();
    if (child == 0) {
        CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
        CHECK(dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
        breach();
        _exit(0);
    }
    close(ends[1]);
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(read(ends[0], said, sizeof said - 1) >= 0);
    close(ends[0]);
#ifdef GPUIPC_CHECK_LOCKS
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    CHECK_SAYS(said, complaint);
#else
    CHECK_EQUAL(status, 0);
    CHECK_EQUAL(strlen(said), 0);
#endif
}

/* The main thread holds `table` meanwhile, which forbids nothing here. */
static void *in_another_thread(void *unused)
{
    CHECK(!gpuipc_try_lock(&table));
    gpuipc_expect_slow_call("a close");
    gpuipc_lock(&queue);
    gpuipc_unlock(&queue);
    return unused;
}

static void keep_the_order(void)
{
    pthread_t thread;
    test_step("the right order");
    gpuipc_lock(&setup);
    gpuipc_lock(&queue);
    gpuipc_lock(&table);
    gpuipc_unlock(&queue);
    CHECK(pthread_create(&thread, NULL, in_another_thread, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    gpuipc_unlock(&table);
    gpuipc_expect_slow_call("making a ring");
    gpuipc_unlock(&setup);
}

int main(void)
{
    test_start();
    check_breach(backwards, "out of order");
    check_breach(backwards_by_trying, "out of order");
    check_breach(two_of_one_level, "out of order");
    check_breach(slow_call_under_a_lock, "an open under a lock");
    keep_the_order();
    return 0;
}
