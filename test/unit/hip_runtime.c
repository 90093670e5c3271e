/*
 * The HIP back end on AMD's own runtime, in GPUIPC_TEST_HIP_RUNTIME, with its GPUs hidden: every
 * function is there, memory is host memory, and a hook sees hipFree and hipDeviceReset.
 */
#include "cache/hook.h"
#include "check.h"
#include "device/device.h"
#include "util/report.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef int free_function_t(void *address, void *stream);

static gpuipc_function_t original;
static void *seen;

static int replacement(void *address, void *stream)
{
    seen = address;
    return ((free_function_t *) original)(address, stream);
}

static void check_hook(const gpuipc_free_entry_t *entry)
{
    static char byte;
    free_function_t *function = (free_function_t *) entry->function;
    int before = function(&byte, NULL);
    const char *refusal =
        gpuipc_hook_install(entry->function, (gpuipc_function_t) replacement, &original);
    printf("%s: %s\n", entry->name, refusal != NULL ? refusal : "hooked");
    /* Whether its call lies within one fetch block is up to the compiler that built it. */
    if (refusal != NULL && strcmp(entry->name, "hipFreeAsync") == 0) {
        CHECK(strstr(refusal, "one store") != NULL);
        return;
    }
    CHECK(refusal == NULL);
    seen = NULL;
    CHECK(before != 0 && function(&byte, NULL) == before);
    CHECK(seen == &byte);
}

int main(void)
{
    const char *directory = getenv("GPUIPC_TEST_HIP_RUNTIME");
    if (directory == NULL || *directory == '\0') {
        puts("GPUIPC_TEST_HIP_RUNTIME names no directory of libamdhip64.so");
        return 77;
    }
    char pattern[PATH_MAX];
    glob_t files;
    snprintf(pattern, sizeof pattern, "%s/libamdhip64.so.?", directory);
    CHECK(setenv("ROCR_VISIBLE_DEVICES", "", 1) == 0 && glob(pattern, 0, NULL, &files) == 0);
    CHECK(dlopen(files.gl_pathv[0], RTLD_NOW) != NULL);
    globfree(&files);

    const gpuipc_device_t *device = gpuipc_hip_load();
    if (device == NULL) {
        puts(gpuipc_error());
        return EXIT_FAILURE;
    }
    gpuipc_buffer_t buffer = {.kind = GPUIPC_MEMORY_PLAIN};
    uint64_t id = 1;
    /* The HSA runtime is found behind HIP's library, and neither the load nor a query starts it. */
    CHECK(device->query(pattern, &buffer) == GPUIPC_OK && !device->has_started());
    gpuipc_driver_info_t info;
    CHECK(device->start(&info) != GPUIPC_OK && info.major >= 5 && device->has_started());
    CHECK(device->query(pattern, &buffer) == GPUIPC_OK && buffer.kind == GPUIPC_MEMORY_HOST);
    CHECK(device->identify(pattern, &id) == GPUIPC_OK && id == 0);

    gpuipc_free_entry_t entries[GPUIPC_MAX_FREE_ENTRIES];
    size_t count = device->free_entries(entries);
    CHECK(count > 0);
    for (size_t i = 0; i < count; i++) {
        check_hook(&entries[i]);
        CHECK((entries[i].kind == GPUIPC_FREE_BLOCKING) ==
              (strcmp(entries[i].name, "hipFree") == 0));
    }
    return EXIT_SUCCESS;
}
