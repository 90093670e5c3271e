#include "gpus.h"

#include "cache/hook.h"
#include "child.h"
#include "device/vendor.h"
#include "remote/route.h"
#include "util/size.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* A whole block of the driver's. */
#define BUFFER_SIZE (2 * GPUIPC_MIB)
#define KEEP_ERROR(text) snprintf(text, sizeof(text), "%s", gpuipc_error())

const sample_t samples[SAMPLES] = {
    {"64K", "plain_64k", 64 * GPUIPC_KIB, GPUIPC_SOURCE_EXPORTED},
    {"16M", "plain_16m", 16 * GPUIPC_MIB, GPUIPC_SOURCE_EXPORTED},
    {"16M, managed", "managed_16m", 16 * GPUIPC_MIB, GPUIPC_SOURCE_UNEXPORTABLE}};

typedef struct {
    gpus_t *gpus;
    const openmpi_t *mpi;
    /* The exporter writes to [1] when it is ready, and keeps its buffers until [0] is closed. */
    int line[2];
} trial_t;

static uint64_t stamp_of(int ordinal)
{
    return UINT64_C(0x6770756970630000) + (uint64_t) ordinal;
}

static const gpuipc_device_t *start_vendor(const gpuipc_vendor_t *vendor,
                                           gpuipc_driver_info_t *driver)
{
    const gpuipc_device_t *device = gpuipc_vendor_load(vendor);
    if (device == NULL || device->start(driver) != GPUIPC_OK) {
        return NULL;
    }
    gpuipc_error_set("the driver shows no GPU");
    driver->devices = driver->devices < GPUIPC_MAX_DEVICES ? driver->devices : GPUIPC_MAX_DEVICES;
    return driver->devices > 0 ? device : NULL;
}

static const gpuipc_vendor_t *chosen_vendor(const openmpi_t *mpi)
{
    if (mpi->accelerator == NULL || strcmp(mpi->accelerator, "gpuipc") != 0) {
        return mpi->accelerator != NULL ? gpuipc_vendor_of_accelerator(mpi->accelerator) : NULL;
    }
    char *name = openmpi_parameter(mpi, "btl_gpuipc_vendor");
    const gpuipc_vendor_t *vendor = name != NULL ? gpuipc_vendor_named(name) : NULL;
    free(name);
    return vendor;
}

/* The vendor that Open MPI or the user has chosen, or else any that has a GPU. */
static const gpuipc_device_t *find_driver(gpus_t *gpus, const openmpi_t *mpi)
{
    const gpuipc_vendor_t *chosen = chosen_vendor(mpi);
    const gpuipc_vendor_t *const vendors[] = {gpuipc_vendor_named("cuda"),
                                              gpuipc_vendor_named("hip")};
    for (size_t i = 0; i < sizeof(vendors) / sizeof(vendors[0]); i++) {
        if (chosen != NULL && chosen != vendors[i]) {
            continue;
        }
        gpuipc_driver_info_t driver = {0};
        const gpuipc_device_t *device = start_vendor(vendors[i], &driver);
        if (device != NULL) {
            gpus->vendor = vendors[i]->name;
            gpus->driver = driver;
            gpus->error[0] = '\0';
            return device;
        }
        size_t used = strlen(gpus->error);
        snprintf(gpus->error + used, sizeof(gpus->error) - used, "%s%s: %s", used > 0 ? "; " : "",
                 vendors[i]->name, gpuipc_error());
    }
    return NULL;
}

/* For good: a child has nothing to go back to. */
static bool enter_gpu(const gpuipc_device_t *device, int ordinal)
{
    void *context = NULL;
    gpuipc_scope_t scope;
    return device->primary_context(ordinal, &context) == GPUIPC_OK &&
           device->enter(context, &scope) == GPUIPC_OK;
}

static bool copy_stamp(const gpuipc_device_t *device, void *to, const void *from)
{
    void *stream = NULL;
    if (device->stream_create(&stream) != GPUIPC_OK) {
        return false;
    }
    bool copied = device->copy(to, from, sizeof(uint64_t), stream) == GPUIPC_OK &&
                  device->stream_wait(stream) == GPUIPC_OK;
    device->stream_destroy(stream);
    return copied;
}

static void export_from(const gpuipc_device_t *device, int ordinal, gpu_t *gpu)
{
    const uint64_t stamp = stamp_of(ordinal);
    void *address = NULL;
    gpuipc_buffer_t buffer;
    device->model(ordinal, gpu->name);
    if (device->describe(ordinal, &gpu->info) != GPUIPC_OK || !enter_gpu(device, ordinal) ||
        device->allocate(BUFFER_SIZE, &address) != GPUIPC_OK ||
        !copy_stamp(device, address, &stamp) || device->query(address, &buffer) != GPUIPC_OK) {
        KEEP_ERROR(gpu->error);
    } else if (device->export_buffer(&buffer, &gpu->exported) != GPUIPC_OK) {
        KEEP_ERROR(gpu->export_error);
    }
}

static void find_links(const gpuipc_device_t *device, gpus_t *gpus)
{
    const gpuipc_env_t env = {.device = device};
    gpuipc_topology_t topology = {0};
    for (int from = 0; from < gpus->driver.devices; from++) {
        for (int to = 0; to < gpus->driver.devices; to++) {
            gpus->pair[from][to].link =
                gpuipc_find_link(&env, &topology, &gpus->gpu[to].info, &gpus->gpu[from].info);
        }
    }
    gpuipc_topology_destroy(&topology);
}

/* In place of each of the driver's functions that free. The process is about to end anyway. */
static bool free_was_seen;
static int see_free(void)
{
    free_was_seen = true;
    return 0;
}

static bool try_hooks(const gpuipc_device_t *device, const gpus_t *gpus)
{
    int usable = 0;
    while (usable + 1 < gpus->driver.devices && gpus->gpu[usable].error[0] != '\0') {
        usable++;
    }
    void *address = NULL;
    if (!enter_gpu(device, usable) || device->allocate(BUFFER_SIZE, &address) != GPUIPC_OK) {
        gpuipc_error_set("there is no buffer to try with (%s)", gpuipc_error());
        return false;
    }
    gpuipc_free_entry_t entries[GPUIPC_MAX_FREE_ENTRIES];
    size_t count = device->free_entries(entries);
    for (size_t i = 0; i < count; i++) {
        gpuipc_function_t original = NULL;
        const char *refusal =
            gpuipc_hook_install(entries[i].function, (gpuipc_function_t) see_free, &original);
        if (refusal != NULL && entries[i].kind != GPUIPC_FREE_DEFERRED) {
            gpuipc_error_set("%s: %s", entries[i].name, refusal);
            return false;
        }
    }
    device->deallocate(address);
    gpuipc_error_set("a free went round the hook");
    return free_was_seen;
}

static int be_exporter(void *argument)
{
    const trial_t *trial = argument;
    gpus_t *gpus = trial->gpus;
    close(trial->line[0]);
    const gpuipc_device_t *device = find_driver(gpus, trial->mpi);
    if (device == NULL) {
        return EXIT_SUCCESS;
    }
    for (int ordinal = 0; ordinal < gpus->driver.devices; ordinal++) {
        export_from(device, ordinal, &gpus->gpu[ordinal]);
    }
    /* For its hwloc, which the plugin would use. */
    (void) openmpi_load(trial->mpi);
    find_links(device, gpus);
    char byte = 0;
    if (write(trial->line[1], &byte, 1) != 1 || read(trial->line[1], &byte, 1) != 0) {
        return EXIT_FAILURE;
    }
    if (!(gpus->hooks_work = try_hooks(device, gpus))) {
        KEEP_ERROR(gpus->hook_error);
    }
    return EXIT_SUCCESS;
}

static access_t read_export(const gpuipc_device_t *device, const gpu_t *source, int ordinal)
{
    if (source->export_error[0] != '\0') {
        gpuipc_error_set("%s", source->export_error);
        return ACCESS_REFUSED;
    }
    void *base = NULL;
    gpuipc_status_t status = device->open(&source->exported, &base);
    if (status != GPUIPC_OK) {
        return status == GPUIPC_NO_PEER_ACCESS ? ACCESS_NO_PEER : ACCESS_REFUSED;
    }
    uint64_t stamp = 0;
    if (copy_stamp(device, &stamp, base)) {
        gpuipc_error_set("the mapping shows other data than was exported");
    }
    (void) device->close(base);
    return stamp == stamp_of(ordinal) ? ACCESS_WORKS : ACCESS_REFUSED;
}

static int be_importer(void *argument)
{
    gpus_t *gpus = argument;
    gpuipc_driver_info_t driver;
    const gpuipc_device_t *device = start_vendor(gpuipc_vendor_named(gpus->vendor), &driver);
    if (device == NULL) {
        return EXIT_FAILURE;
    }
    for (int to = 0; to < gpus->driver.devices; to++) {
        bool entered = enter_gpu(device, to);
        for (int from = 0; from < gpus->driver.devices; from++) {
            pair_t *pair = &gpus->pair[from][to];
            if (gpus->gpu[from].error[0] != '\0') {
                snprintf(pair->error, sizeof(pair->error), "%.*s", GPUIPC_TEXT_MAX - 1,
                         gpus->gpu[from].error);
            } else if (!entered || (pair->access = read_export(device, &gpus->gpu[from], from)) !=
                                       ACCESS_WORKS) {
                KEEP_ERROR(pair->error);
            }
        }
    }
    return EXIT_SUCCESS;
}

static void finish(gpus_t *gpus, child_t child)
{
    if (!child_finish(child, NULL)) {
        snprintf(gpus->error, sizeof(gpus->error), "a process that used the driver failed: %s",
                 gpuipc_error());
    }
}

gpus_t *gpus_examine(const openmpi_t *mpi)
{
    gpus_t *gpus =
        mmap(NULL, sizeof(*gpus), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (gpus == MAP_FAILED) {
        die("mmap");
    }
    trial_t trial = {.gpus = gpus, .mpi = mpi};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, trial.line) != 0) {
        die("socketpair");
    }
    child_t exporter = child_start(be_exporter, &trial);
    close(trial.line[1]);
    char byte = 0;
    if (read(trial.line[0], &byte, 1) == 1) {
        finish(gpus, child_start(be_importer, gpus));
    }
    close(trial.line[0]);
    finish(gpus, exporter);
    return gpus;
}

void gpus_free(gpus_t *gpus)
{
    munmap(gpus, sizeof(*gpus));
}

const char *gpus_path(const gpus_t *gpus, const openmpi_t *mpi, int from, int to,
                      const sample_t *sample)
{
    const gpuipc_settings_t *settings = &mpi->settings;
    const pair_t *pair = &gpus->pair[from][to];
    if (!mpi->has_settings || pair->access == ACCESS_UNTRIED) {
        return NULL;
    }
    const gpuipc_facts_t facts = {
        .size = sample->size,
        .source = sample->source,
        .link = pair->link,
        .to_device = true,
        .takes_turns = pair->link == GPUIPC_LINK_SAME_DEVICE && gpus->gpu[to].info.takes_turns,
        .alone = true,
        .no_peer_access = pair->access != ACCESS_WORKS,
        .unmappable = settings->cache_max_entries == 0 ||
                      settings->cache_max_bytes < gpuipc_round_up(sample->size, BUFFER_SIZE),
        .no_ring = settings->ring_size == 0};
    return gpuipc_path_name(gpuipc_choose_path(settings, &facts));
}

const char *access_name(access_t access)
{
    static const char *const names[] = {[ACCESS_UNTRIED] = "untried",
                                        [ACCESS_WORKS] = "works",
                                        [ACCESS_NO_PEER] = "no peer access",
                                        [ACCESS_REFUSED] = "refused"};
    return names[access];
}
