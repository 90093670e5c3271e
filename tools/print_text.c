#include "print.h"

#include "collectives.h"

#include <stdio.h>
#include <string.h>

enum {
    WIDTH = 100,
    INDENT = 10
};

static const char *known(const char *text)
{
    return text != NULL ? text : "unknown";
}

static void print_software(const openmpi_t *mpi, const gpus_t *gpus)
{
    printf("gpuipc     %s, built for Open MPI %s\n", GPUIPC_VERSION, GPUIPC_OMPI_VERSION);
    if (mpi->version == NULL) {
        printf("Open MPI   none on PATH that works\n");
    } else {
        printf("Open MPI   %s in %s\n", mpi->version, known(mpi->prefix));
    }
    if (mpi->listing != NULL) {
        printf("Plugin     %s\n", mpi->plugin_file != NULL ? mpi->plugin_file : "not found");
        printf("Selected   pml/%s, accelerator/%s\n", known(mpi->pml), known(mpi->accelerator));
    }
    if (gpus->vendor == NULL) {
        printf("Driver     none\n");
        return;
    }
    printf("Driver     %s %d.%d\n", gpus->vendor, gpus->driver.major, gpus->driver.minor);
    printf("Frees      %s\n", gpus->hooks_work ? "can be hooked" : "cannot be hooked");
}

static void print_gpus(const openmpi_t *mpi, const gpus_t *gpus)
{
    printf("\nGPU  PCI address   Ranks on it  Model\n");
    for (int i = 0; i < gpus->driver.devices; i++) {
        const gpu_t *gpu = &gpus->gpu[i];
        char pci[GPUIPC_PCI_TEXT_SIZE];
        printf("%-4d %-13s %-12s %s\n", i, gpuipc_pci_format(&gpu->info.pci, pci),
               gpu->info.takes_turns ? "take turns" : "run at once", gpu->name);
    }
    printf("\n%-42sPath of a lone message between two ranks\n", "");
    printf("From To   Link            IPC             ");
    for (int k = 0; k < SAMPLES; k++) {
        printf(k + 1 < SAMPLES ? "%-13s" : "%s\n", samples[k].heading);
    }
    for (int from = 0; from < gpus->driver.devices; from++) {
        for (int to = 0; to < gpus->driver.devices; to++) {
            const pair_t *pair = &gpus->pair[from][to];
            printf("%-4d %-4d %-15s %-16s", from, to, gpuipc_link_kind_name(pair->link),
                   access_name(pair->access));
            for (int k = 0; k < SAMPLES; k++) {
                printf(k + 1 < SAMPLES ? "%-13s" : "%s\n",
                       known(gpus_path(gpus, mpi, from, to, &samples[k])));
            }
        }
    }
}

static void print_collectives(const openmpi_t *mpi, const gpus_t *gpus)
{
    collectives_t collectives = collectives_examine(mpi, gpus);
    if (collectives.state == COLLECTIVES_OUTRANKED) {
        printf("\nCollectives  coll/%s, ahead of gpuipc\n", collectives.rival);
        return;
    }
    if (collectives.state != COLLECTIVES_SERVED) {
        printf("\nCollectives  not gpuipc's: %s\n", collectives_obstacle(&collectives));
        return;
    }
    printf("\nCollectives  coll/gpuipc\nGPUs       Path of a reduction of 16M between two ranks\n");
    for (int from = 0; from < gpus->driver.devices; from++) {
        for (int to = from; to < gpus->driver.devices; to++) {
            printf("%-4d %-5d %s\n", from, to, known(collectives_path(mpi, gpus, from, to)));
        }
    }
}

static void print_wrapped(const char *label, const char *text)
{
    int column = printf("  %-*s", INDENT - 3, label);
    while (*text != '\0') {
        int length = (int) strcspn(text, " ");
        if (column >= INDENT && column + 1 + length > WIDTH) {
            column = printf("\n%*s", INDENT - 1, "") - 1;
        }
        column += printf(" %.*s", length, text);
        text += length;
        text += strspn(text, " ");
    }
    putchar('\n');
}

void print_text(const openmpi_t *mpi, const gpus_t *gpus, const finding_t *findings)
{
    print_software(mpi, gpus);
    if (gpus->vendor != NULL) {
        print_gpus(mpi, gpus);
        print_collectives(mpi, gpus);
    }
    for (const finding_t *finding = findings; finding != NULL; finding = finding->next) {
        printf("\n%s (%s)\n", finding->id, severity_name(finding->severity));
        print_wrapped("Found:", finding->problem);
        print_wrapped("Remedy:", finding->remedy);
    }
    printf("\nWith these settings, gpuipc %s the device messages on this node.\n",
           findings_allow_use(findings) ? "carries" : "does NOT carry");
}
