#include "process.h"

#include "check.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SEGMENT_NAME "/memfd:gpuipc (deleted)"
#define MAX_LINE (PATH_MAX + 256)

/* The first line of the file that starts so. False also when a thread's file has just gone. */
static bool find_line(const char *directory, const char *name, const char *prefix, char *line)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "r");
    bool found = false;
    while (file != NULL && !found && fgets(line, MAX_LINE, file) != NULL) {
        found = strncmp(line, prefix, strlen(prefix)) == 0;
    }
    if (file != NULL) {
        fclose(file);
    }
    return found;
}

thread_use_t process_threads(const char *name_prefix)
{
    thread_use_t use = {0};
    glob_t threads;
    CHECK(glob("/proc/self/task/*", GLOB_NOSORT, NULL, &threads) == 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char line[MAX_LINE];
        if (!find_line(threads.gl_pathv[i], "comm", name_prefix, line)) {
            continue;
        }
        use.count++;
        if (find_line(threads.gl_pathv[i], "schedstat", "", line)) {
            char *rest = NULL;
            use.seconds_running += strtod(line, &rest) * 1e-9;
            use.seconds_delayed += strtod(rest, NULL) * 1e-9;
        }
    }
    globfree(&threads);
    return use;
}

size_t process_descriptor_count(void)
{
    glob_t descriptors;
    CHECK(glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &descriptors) == 0);
    size_t count = descriptors.gl_pathc;
    globfree(&descriptors);
    return count;
}

static size_t bytes_in_status(const char *label)
{
    char line[MAX_LINE];
    CHECK(find_line("/proc/self", "status", label, line));
    return strtoull(line + strlen(label), NULL, 10) * KIB;
}

size_t process_private_bytes(void)
{
    return bytes_in_status("RssAnon:");
}

size_t process_shared_bytes(void)
{
    return bytes_in_status("RssShmem:");
}

/* From a line such as "7f00-7f80 rw-s 00000000 00:01 1234 name". */
static segment_t parse_mapping(char *line)
{
    char *rest = NULL;
    uint64_t start = strtoull(line, &rest, 16);
    uint64_t end = strtoull(rest + 1, &rest, 16);
    uint64_t inode = strtoull(strchr(strchr(rest, ':'), ' '), NULL, 10);
    return (segment_t){.inode = inode, .size = end - start};
}

static size_t list_mappings(const char *name, segment_t *segments, size_t capacity)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    if (maps == NULL) {
        FAIL("cannot read /proc/self/maps");
    }
    size_t count = 0;
    char line[MAX_LINE];
    while (fgets(line, sizeof line, maps) != NULL) {
        if (strstr(line, name) == NULL) {
            continue;
        }
        if (count < capacity) {
            segments[count] = parse_mapping(line);
        }
        count++;
    }
    fclose(maps);
    return count;
}

size_t process_mapping_count(void)
{
    return list_mappings("", NULL, 0);
}

size_t process_segments(segment_t *segments, size_t capacity)
{
    size_t count = list_mappings(SEGMENT_NAME, segments, capacity);
    CHECK_AT_MOST(count, capacity);
    return count;
}

bool process_is_segment_descriptor(int descriptor)
{
    char path[PATH_MAX];
    char target[PATH_MAX] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return readlink(path, target, sizeof target - 1) > 0 && strcmp(target, SEGMENT_NAME) == 0;
}

bool process_is_stopped(pid_t process)
{
    char pattern[PATH_MAX];
    char line[MAX_LINE];
    glob_t threads;
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*", (int) process);
    CHECK(glob(pattern, GLOB_NOSORT, NULL, &threads) == 0);
    bool stopped = true;
    for (size_t i = 0; stopped && i < threads.gl_pathc; i++) {
        stopped = find_line(threads.gl_pathv[i], "status", "State:\tT", line);
    }
    globfree(&threads);
    return stopped;
}

uint64_t process_bytes_received(const char *interface)
{
    char line[512];
    char name[32];
    int end = 0;
    FILE *file = fopen("/proc/net/dev", "r");
    CHECK(file != NULL);
    do {
        CHECK(fgets(line, sizeof line, file) != NULL);
    } while (sscanf(line, " %31[^:]:%n", name, &end) != 1 || strcmp(name, interface) != 0);
    fclose(file);
    return strtoull(line + end, NULL, 10);
}
