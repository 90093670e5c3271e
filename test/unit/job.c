#include "job.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

job_t job;

static struct {
    _Atomic uint64_t barriers[JOB_MOST_RANKS];
    gpuipc_address_t addresses[JOB_MOST_RANKS];
    gpuipc_export_t exported;
} * shared;

/* 0 once killed. */
static pid_t children[JOB_MOST_RANKS];

static void print(const char *text)
{
    printf("rank %u: %s\n", job.rank, text);
}

gpuipc_settings_t job_settings(void)
{
    return (gpuipc_settings_t){.cache_max_bytes = UINT64_MAX,
                               .cache_max_entries = UINT64_MAX,
                               .free_timeout_ms = 20000,
                               .use_ipc = true,
                               .free_hooks = true,
                               .release_on_free = true};
}

static bool has_ended(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t) child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
}

void job_barrier(void)
{
    uint64_t mine = atomic_fetch_add(&shared->barriers[job.rank], 1) + 1;
    for (unsigned rank = 0; rank < job.size; rank++) {
        while (atomic_load(&shared->barriers[rank]) < mine) {
            if (job.rank == 0 && has_ended(children[rank])) {
                CHECK_AT_LEAST(atomic_load(&shared->barriers[rank]), mine);
            }
            gpuipc_pause();
        }
    }
}

void job_start(unsigned size, gpuipc_settings_t settings)
{
    static fake_allocation_t probe;
    if (settings.free_hooks && !FAKE_CAN_BE_HOOKED) {
        test_skip("hooks exist only for x86-64 and aarch64");
    }
    shared = test_shared_memory(sizeof(*shared));
    job.size = size;
    for (unsigned rank = 1; rank < size && job.rank == 0; rank++) {
        children[rank] = test_fork();
        job.rank = children[rank] == 0 ? rank : 0;
    }
    job.env = (gpuipc_env_t){.device = &fake_device,
                             .counters = &job.counters,
                             .report = {GPUIPC_LOG_DECISION, print, print, print, ""},
                             .settings = settings};
    job.context = fake_context(&probe);
    CHECK(gpuipc_cache_init(&job.cache, &job.env, &job.node));
    CHECK(gpuipc_node_create(&job.node, JOB_INBOX_SIZE, GPUIPC_MIB));
    shared->addresses[job.rank] = job.node.address;
    job_barrier();
    for (unsigned rank = 0; rank < size; rank++) {
        job.peers[rank] =
            gpuipc_node_add(&job.node, &shared->addresses[rank], sizeof(gpuipc_address_t));
        CHECK(job.peers[rank] != NULL);
        CHECK(gpuipc_node_attach(&job.node, job.peers[rank]) != NULL);
    }
    job_barrier();
}

int job_finish(void)
{
    job_barrier();
    gpuipc_cache_destroy(&job.cache);
    gpuipc_node_destroy(&job.node);
    for (unsigned rank = 1; rank < job.size && job.rank == 0; rank++) {
        if (children[rank] != 0) {
            test_join(children[rank]);
        }
    }
    return 0;
}

void job_kill(unsigned rank)
{
    int status = 0;
    CHECK(job.rank == 0 && children[rank] > 0 && kill(children[rank], SIGKILL) == 0);
    CHECK(waitpid(children[rank], &status, 0) == children[rank] && WIFSIGNALED(status));
    children[rank] = 0;
    atomic_store(&shared->barriers[rank], UINT64_MAX);
}

gpuipc_wanted_t job_wanted(unsigned owner, const gpuipc_export_t *exported)
{
    return (gpuipc_wanted_t){
        .peer = job.peers[owner], .exported = exported, .context = &job.context};
}

uint64_t job_broadcast(unsigned owner, fake_allocation_t *allocation)
{
    if (job.rank == owner) {
        gpuipc_buffer_t buffer =
            fake_allocate(allocation, owner, (uintptr_t) allocation, GPUIPC_MIB);
        for (unsigned rank = 0; rank < job.size; rank++) {
            CHECK(rank == owner || gpuipc_cache_export(&job.cache, &buffer, false, job.peers[rank],
                                                       &shared->exported));
        }
    }
    job_barrier();
    uint64_t id = shared->exported.id;
    if (job.rank != owner) {
        gpuipc_wanted_t wanted = job_wanted(owner, &shared->exported);
        gpuipc_import_t *import = NULL;
        CHECK_EQUAL(gpuipc_cache_import(&job.cache, &wanted, &import), GPUIPC_IMPORT_MAPPED);
        CHECK_EQUAL(((fake_mapping_t *) import->base)->name, fake_name(owner, id));
        gpuipc_imports_put(&job.cache.imports, import);
    }
    job_barrier();
    return id;
}
