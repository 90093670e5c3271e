#include "util/summary.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define NAME(symbol, name, level, description) #name,
static const char *const names[] = {GPUIPC_COUNTERS(NAME)};

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static void put_bytes(FILE *out, uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double) bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++) {
        amount /= 1024;
    }
    fprintf(out, "%.*f %s", unit > 0, amount, units[unit]);
}

/* A path has two counters in a row: NAME_messages and NAME_bytes. Marks them as shown. */
static void put_paths(FILE *out, const gpuipc_counters_t *counters, bool *shown)
{
    bool any = false;
    for (gpuipc_counter_t i = 0; i + 1 < GPUIPC_COUNTER_TOTAL; i++) {
        uint64_t messages = gpuipc_counter(counters, i);
        if (ends_with(names[i], "_messages") && messages > 0) {
            fprintf(out, "%s%.*s %" PRIu64 " (",
                    any ? ", " : "\n  messages: ", (int) (strrchr(names[i], '_') - names[i]),
                    names[i], messages);
            put_bytes(out, gpuipc_counter(counters, i + 1));
            fputc(')', out);
            any = shown[i] = shown[i + 1] = true;
        }
    }
    if (!any && gpuipc_counter(counters, GPUIPC_COUNT_LARGE_SENDS) == 0) {
        fputs("\n  messages: none", out);
    }
}

static void put_large_sends(FILE *out, const gpuipc_counters_t *counters, bool *shown)
{
    uint64_t sends = gpuipc_counter(counters, GPUIPC_COUNT_LARGE_SENDS);
    if (sends > 0) {
        fprintf(out, "\n  sent:     %" PRIu64 " large (", sends);
        put_bytes(out, gpuipc_counter(counters, GPUIPC_COUNT_LARGE_SEND_BYTES));
        fputs("), whose paths their receivers count", out);
    }
    shown[GPUIPC_COUNT_LARGE_SENDS] = shown[GPUIPC_COUNT_LARGE_SEND_BYTES] = true;
}

static void put_group(FILE *out, const gpuipc_counters_t *counters, bool *shown, const char *label,
                      const char *prefix)
{
    bool any = false;
    for (gpuipc_counter_t i = 0; i < GPUIPC_COUNTER_TOTAL; i++) {
        uint64_t value = gpuipc_counter(counters, i);
        if (shown[i] || value == 0 || strncmp(names[i], prefix, strlen(prefix)) != 0) {
            continue;
        }
        if (!any) {
            fprintf(out, "\n  %-10s", label);
        }
        fprintf(out, "%s%s ", any ? ", " : "", names[i] + strlen(prefix));
        if (ends_with(names[i], "_bytes")) {
            put_bytes(out, value);
        } else {
            fprintf(out, "%" PRIu64, value);
        }
        any = shown[i] = true;
    }
}

char *gpuipc_summary(const gpuipc_counters_t *counters)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (out == NULL) {
        return NULL;
    }
    bool shown[GPUIPC_COUNTER_TOTAL] = {false};
    put_paths(out, counters, shown);
    put_large_sends(out, counters, shown);
    put_group(out, counters, shown, "coll:", "coll_");
    put_group(out, counters, shown, "fallback:", "fallback_");
    put_group(out, counters, shown, "cache:", "cache_");
    put_group(out, counters, shown, "other:", "");
    if (fclose(out) != 0) {
        free(text);
        return NULL;
    }
    return text;
}
