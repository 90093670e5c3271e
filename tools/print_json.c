/* The manual page describes the format. Keys may be added; any other change raises its version. */
#include "print.h"

#include "collectives.h"

#include <stdio.h>

enum {
    FORMAT_VERSION = 1
};

/* The bytes of a well-formed UTF-8 character beyond ASCII, or 0. A file's name may hold any. */
static int sequence_length(const unsigned char *at)
{
    int length = at[0] < 0xc2 ? 0 : at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : at[0] < 0xf5 ? 4 : 0;
    for (int i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80) {
            return 0;
        }
    }
    bool overlong = (at[0] == 0xe0 && at[1] < 0xa0) || (at[0] == 0xf0 && at[1] < 0x90);
    bool unassignable = (at[0] == 0xed && at[1] >= 0xa0) || (at[0] == 0xf4 && at[1] >= 0x90);
    return overlong || unassignable ? 0 : length;
}

/* `before` is the punctuation ahead of the key. An empty text is null too. */
static void put_text(const char *before, const char *key, const char *text)
{
    printf("%s\"%s\": ", before, key);
    if (text == NULL || *text == '\0') {
        printf("null");
        return;
    }
    putchar('"');
    for (const unsigned char *at = (const unsigned char *) text; *at != '\0'; at++) {
        int length = sequence_length(at);
        if (length > 0) {
            printf("%.*s", length, (const char *) at);
            at += length - 1;
        } else if (*at < ' ' || *at >= 0x80) {
            printf("\\u%04x", *at < ' ' ? *at : 0xfffdU);
        } else {
            printf(*at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
        }
    }
    putchar('"');
}

static void put_switch(const char *before, const char *key, bool value)
{
    printf("%s\"%s\": %s", before, key, value ? "true" : "false");
}

static void put_software(const openmpi_t *mpi, const gpus_t *gpus)
{
    put_text(",\n  \"open_mpi\": {", "built_for", GPUIPC_OMPI_VERSION);
    put_text(", ", "version", mpi->version);
    put_text(", ", "prefix", mpi->prefix);
    put_text(", ", "pml", mpi->pml);
    put_text(", ", "accelerator", mpi->accelerator);
    put_text("},\n  \"plugin\": {", "file", mpi->plugin_file);
    put_switch(", ", "loads", mpi->plugin_loads);
    printf("},\n  \"driver\": ");
    if (gpus->vendor == NULL) {
        printf("null");
        return;
    }
    put_text("{", "vendor", gpus->vendor);
    printf(", \"version\": \"%d.%d\"", gpus->driver.major, gpus->driver.minor);
    put_switch(", ", "frees_can_be_hooked", gpus->hooks_work);
    putchar('}');
}

static void put_collectives(const openmpi_t *mpi, const gpus_t *gpus)
{
    collectives_t collectives = collectives_examine(mpi, gpus);
    put_text(",\n  \"collectives\": {", "served_by",
             collectives.state == COLLECTIVES_SERVED      ? "gpuipc"
             : collectives.state == COLLECTIVES_OUTRANKED ? collectives.rival
                                                          : NULL);
    put_text(", ", "obstacle", collectives_obstacle(&collectives));
    putchar('}');
}

static void put_devices(const gpus_t *gpus)
{
    printf(",\n  \"devices\": [");
    for (int i = 0; i < gpus->driver.devices; i++) {
        const gpu_t *gpu = &gpus->gpu[i];
        char pci[GPUIPC_PCI_TEXT_SIZE];
        printf("%s\n    {\"index\": %d", i > 0 ? "," : "", i);
        put_text(", ", "model", gpu->name);
        put_text(", ", "pci", gpu->info.pci.known ? gpuipc_pci_format(&gpu->info.pci, pci) : NULL);
        put_switch(", ", "ranks_take_turns", gpu->info.takes_turns);
        putchar('}');
    }
    putchar(']');
}

static void put_pairs(const openmpi_t *mpi, const gpus_t *gpus)
{
    printf(",\n  \"pairs\": [");
    for (int from = 0; from < gpus->driver.devices; from++) {
        for (int to = 0; to < gpus->driver.devices; to++) {
            const pair_t *pair = &gpus->pair[from][to];
            printf("%s\n    {\"from\": %d, \"to\": %d", from + to > 0 ? "," : "", from, to);
            put_text(", ", "link", gpuipc_link_kind_name(pair->link));
            put_text(", ", "ipc", access_name(pair->access));
            put_text(", ", "error", pair->error);
            for (int k = 0; k < SAMPLES; k++) {
                put_text(k == 0 ? ", \"paths\": {" : ", ", samples[k].key,
                         gpus_path(gpus, mpi, from, to, &samples[k]));
            }
            put_text("}, ", "reduction_path", collectives_path(mpi, gpus, from, to));
            putchar('}');
        }
    }
    putchar(']');
}

void print_json(const openmpi_t *mpi, const gpus_t *gpus, const finding_t *findings)
{
    printf("{\n  \"format_version\": %d", FORMAT_VERSION);
    put_text(",\n  ", "gpuipc_version", GPUIPC_VERSION);
    put_switch(",\n  ", "in_use", findings_allow_use(findings));
    put_software(mpi, gpus);
    put_collectives(mpi, gpus);
    put_devices(gpus);
    put_pairs(mpi, gpus);
    printf(",\n  \"findings\": [");
    for (const finding_t *finding = findings; finding != NULL; finding = finding->next) {
        put_text(finding != findings ? ",\n    {" : "\n    {", "id", finding->id);
        put_text(", ", "severity", severity_name(finding->severity));
        put_text(", ", "problem", finding->problem);
        put_text(", ", "remedy", finding->remedy);
        putchar('}');
    }
    printf("]\n}\n");
}
