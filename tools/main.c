/* gpuipc-info: whether gpuipc would be used on this node, by which paths, and if not, why. */
#include "child.h"
#include "print.h"
#include "text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_USAGE = 2
};

static const char usage[] =
    "Usage: gpuipc-info [--json] [--mca NAME VALUE]...\n"
    "\n"
    "Shows whether the Open MPI on PATH would use gpuipc on this node, the path between each\n"
    "pair of GPUs, and what stands in the way, with the remedy. Run it where the job runs, in\n"
    "the job's environment. It briefly starts MPI and makes contexts on every visible GPU.\n"
    "\n"
    "  --json            print the report as JSON\n"
    "  --mca NAME VALUE  set an MCA parameter, as mpirun does\n"
    "  --version         print the version\n"
    "  --help            print this text; \"man gpuipc-info\" has more\n";

static _Noreturn void refuse(const char *argument, const char *complaint)
{
    fprintf(stderr, "gpuipc-info: %s %s; see gpuipc-info --help\n", argument, complaint);
    exit(EXIT_USAGE);
}

static void set_parameter(const char *name, const char *value)
{
    if (name[0] == '\0' || name[0] == '-' || strchr(name, '=') != NULL) {
        refuse("--mca", "takes a name and a value, as two words");
    }
    char *variable = text("OMPI_MCA_%s", name);
    if (setenv(variable, value, 1) != 0) {
        die("setenv");
    }
    free(variable);
}

static int finish_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        die("cannot write");
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    bool json = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            fputs(usage, stdout);
            return finish_output();
        }
        if (strcmp(argv[i], "--version") == 0) {
            printf("gpuipc-info %s, built for Open MPI %s\n", GPUIPC_VERSION, GPUIPC_OMPI_VERSION);
            return finish_output();
        }
        if (strcmp(argv[i], "--json") == 0) {
            json = true;
        } else if (strcmp(argv[i], "--mca") != 0) {
            refuse(argv[i], "is not an option");
        } else if (i + 2 >= argc) {
            refuse("--mca", "takes a name and a value, as two words");
        } else {
            set_parameter(argv[i + 1], argv[i + 2]);
            i += 2;
        }
    }
    openmpi_t mpi;
    openmpi_examine(&mpi);
    gpus_t *gpus = gpus_examine(&mpi);
    finding_t *findings = findings_make(&mpi, gpus);
    (json ? print_json : print_text)(&mpi, gpus, findings);
    findings_free(findings);
    gpus_free(gpus);
    openmpi_free(&mpi);
    return finish_output();
}
