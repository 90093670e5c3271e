#include "openmpi.h"

#include "child.h"
#include "text.h"
#include "util/library.h"
#include "util/report.h"
#include "util/size.h"
#include "util/value.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* What follows the first `key` in `text`, up to one of `ends`. */
static char *after(const char *text, const char *key, const char *ends)
{
    const char *found = text != NULL ? strstr(text, key) : NULL;
    return found != NULL ? copy_of(found + strlen(key), strcspn(found + strlen(key), ends)) : NULL;
}

char *openmpi_parameter(const openmpi_t *mpi, const char *name)
{
    char key[GPUIPC_TEXT_MAX];
    snprintf(key, sizeof(key), ":param:%s:value:", name);
    char *value = after(mpi->listing, key, "\n");
    /* ompi_info puts quotes of its own around a value with a colon. */
    if (value != NULL && strchr(value, ':') != NULL) {
        gpuipc_value_trim(value);
    }
    return value != NULL ? gpuipc_value_trim(value) : NULL;
}

bool openmpi_switch(const openmpi_t *mpi, const char *name, bool otherwise)
{
    char *text = openmpi_parameter(mpi, name);
    bool value = false;
    bool valid = text != NULL && gpuipc_parse_switch(text, &value);
    free(text);
    return valid ? value : otherwise;
}

uint64_t openmpi_size(const openmpi_t *mpi, const char *name, uint64_t otherwise)
{
    char *text = openmpi_parameter(mpi, name);
    uint64_t value = 0;
    bool valid = text != NULL && gpuipc_parse_size(text, &value);
    free(text);
    return valid ? value : otherwise;
}

uint64_t openmpi_exclusivity(const openmpi_t *mpi, const char *btl)
{
    /* smcuda takes this default once an accelerator is selected, which none is in ompi_info. */
    const uint64_t smcuda_with_gpus = 65537;
    if (strcmp(btl, "smcuda") == 0 && openmpi_has_component(mpi, "accelerator", "null") &&
        strstr(mpi->listing, ":btl_smcuda_exclusivity:source:default") != NULL) {
        return smcuda_with_gpus;
    }
    char name[GPUIPC_TEXT_MAX / 2];
    snprintf(name, sizeof(name), "btl_%s_exclusivity", btl);
    return openmpi_size(mpi, name, 0);
}

bool openmpi_has_component(const openmpi_t *mpi, const char *framework, const char *name)
{
    char key[GPUIPC_TEXT_MAX];
    snprintf(key, sizeof(key), "\nmca:%s:%s:version:", framework, name);
    return mpi->listing != NULL && strstr(mpi->listing, key) != NULL;
}

static bool list_allows(const char *selection, const char *name)
{
    bool excludes = selection[0] == '^';
    for (const char *at = selection + excludes; *at != '\0'; at += *at == ',') {
        size_t length = strcspn(at, ",");
        if (length == strlen(name) && strncmp(at, name, length) == 0) {
            return !excludes;
        }
        at += length;
    }
    return excludes || selection[0] == '\0';
}

bool openmpi_may_select(const openmpi_t *mpi, const char *framework, const char *name)
{
    char *selection = openmpi_parameter(mpi, framework);
    bool allowed = selection == NULL || list_allows(selection, name);
    free(selection);
    return allowed;
}

bool openmpi_is_4(const openmpi_t *mpi)
{
    return mpi->version != NULL && starts_with(mpi->version, "4.");
}

void *openmpi_load(const openmpi_t *mpi)
{
    char file[PATH_MAX];
    snprintf(file, sizeof(file), "%s/libmpi.so.40", mpi->libdir != NULL ? mpi->libdir : "");
    /* Debian keeps it among the system's libraries. */
    void *library =
        dlopen(access(file, F_OK) == 0 ? file : strrchr(file, '/') + 1, RTLD_LAZY | RTLD_GLOBAL);
    if (library == NULL) {
        gpuipc_error_set("%s", dlerror());
    }
    return library;
}

static int list_everything(void *unused)
{
    (void) unused;
    execlp("ompi_info", "ompi_info", "--all", "--parsable", (char *) NULL);
    perror("ompi_info");
    return EXIT_FAILURE;
}

static int list_without_files(void *unused)
{
    setenv("OMPI_MCA_mca_base_param_files", "none", 1);
    return list_everything(unused);
}

/* Under mpirun or srun, MPI_Init would take the place of a rank, and wait for the others. */
static void leave_launcher(void)
{
    for (size_t i = 0; environ[i] != NULL; i++) {
        const char *entry = environ[i];
        bool wires_up = starts_with(entry, "PMI") || starts_with(entry, "SLURM_") ||
                        starts_with(entry, "OMPI_MCA_ess") ||
                        starts_with(entry, "OMPI_MCA_orte_") ||
                        starts_with(entry, "OMPI_MCA_pmix=") || starts_with(entry, "ORTE_");
        bool configures = starts_with(entry, "PMIX_MCA_") || starts_with(entry, "PMIX_PREFIX") ||
                          starts_with(entry, "PMIX_INSTALL_PREFIX");
        if (wires_up && !configures && strchr(entry, '=') != NULL) {
            char *name = copy_of(entry, strcspn(entry, "="));
            unsetenv(name);
            free(name);
            i--;
        }
    }
}

/* Open MPI tells its choices only to its log. Returns libmpi, or NULL if MPI did not start. */
static void *start_mpi(const openmpi_t *mpi)
{
    static const char *const logs[] = {"OMPI_MCA_pml_base_verbose", "OMPI_MCA_btl_base_verbose",
                                       "OMPI_MCA_coll_base_verbose", "OMPI_MCA_osc_base_verbose",
                                       "OMPI_MCA_accelerator_base_verbose"};
    leave_launcher();
    for (size_t i = 0; i < COUNT_OF(logs); i++) {
        setenv(logs[i], "10", 1);
    }
    /* 4.1 would start a daemon, which prints its messages late or never. */
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 1);
    /* In 6.0 a thread prints why MPI_Init fails, and the process does not wait for it. */
    if (mpi->version != NULL && starts_with(mpi->version, "6.")) {
        setenv("OMPI_MCA_opal_abort_delay", "1", 1);
    }
    void *library = openmpi_load(mpi);
    int (*init)(int *, char ***) = NULL;
    if (library == NULL || !gpuipc_find_function(library, "MPI_Init", &init)) {
        fprintf(stderr, "%s\n", library == NULL ? gpuipc_error() : "libmpi has no MPI_Init");
        return NULL;
    }
    return init(NULL, NULL) == 0 ? library : NULL;
}

static int finish_mpi(void *library)
{
    int (*finalize)(void) = NULL;
    return library != NULL && gpuipc_find_function(library, "MPI_Finalize", &finalize) &&
                   finalize() == 0
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

static int start_one_rank(void *mpi)
{
    return finish_mpi(start_mpi(mpi));
}

/* Open MPI's handles are pointers, and its predefined ones the addresses of these objects. */
static int make_one_window(void *mpi)
{
    void *library = start_mpi(mpi);
    int (*create)(void *, ptrdiff_t, int, void *, void *, void **) = NULL;
    int (*release)(void **) = NULL;
    uint64_t memory = 0;
    void *window = NULL;
    if (library != NULL && gpuipc_find_function(library, "MPI_Win_create", &create) &&
        gpuipc_find_function(library, "MPI_Win_free", &release) &&
        create(&memory, sizeof(memory), 1, dlsym(library, "ompi_mpi_info_null"),
               dlsym(library, "ompi_mpi_comm_world"), &window) == 0) {
        (void) release(&window);
    }
    return finish_mpi(library);
}

/* How a child ended, with the first of Open MPI's framed messages, or else with its last line. */
static char *describe_failure(char *output)
{
    char *words = strstr(output, "----\n");
    if (words != NULL) {
        words += strlen("----\n");
        char *end = strstr(words, "\n----");
        if (end != NULL) {
            *end = '\0';
        }
    } else {
        size_t start = strlen(output);
        while (start > 0 && (output[start - 1] != '\n' || output[start] == '\0')) {
            start--;
        }
        words = output + start;
    }
    char text[4 * GPUIPC_TEXT_MAX];
    size_t used = (size_t) snprintf(text, sizeof(text), "%s", gpuipc_error());
    const char *joint = ": ";
    for (const char *word = NULL;
         used < sizeof(text) && (word = strsep(&words, " \t\n")) != NULL;) {
        if (word[0] != '\0') {
            used += (size_t) snprintf(text + used, sizeof(text) - used, "%s%s", joint, word);
            joint = " ";
        }
    }
    return copy_of(text, sizeof(text));
}

/* The rest of one of gpuipc's messages, without the rank and host. */
static char *gpuipc_said(const char *log, const char *start)
{
    char *text = after(log, start, "\n");
    char *place = text != NULL ? strstr(text, " (rank ") : NULL;
    if (place != NULL) {
        *place = '\0';
    }
    return text;
}

/* From Open MPI's message on a value that is none of those that a parameter can have. */
static char *refused_in(const char *output)
{
    return after(output, "\n  Variable     : ", "\n");
}

/* osc/ucx sets its priority by the network that it finds, when the first window is made. */
static void try_window(openmpi_t *mpi)
{
    bool has_other_pml = mpi->pml != NULL && strcmp(mpi->pml, "ob1") != 0;
    if (mpi->failure == NULL && !has_other_pml && !openmpi_is_4(mpi) &&
        openmpi_has_component(mpi, "osc", "ucx") && openmpi_may_select(mpi, "osc", "ucx")) {
        char *log = NULL;
        (void) child_finish(child_start(make_one_window, mpi), &log);
        mpi->ucx_takes_windows = strstr(log, "select: component ucx selected") != NULL;
        free(log);
    }
}

static void try_start(openmpi_t *mpi)
{
    char *log = NULL;
    bool started = child_finish(child_start(start_one_rank, mpi), &log);
    mpi->gpuipc_started = strstr(log, "init of component gpuipc returned success") != NULL;
    /* "selecting      gpuipc, priority  85, Enabled". */
    char *coll = after(log, " gpuipc, priority ", "\n");
    mpi->coll_enabled = coll != NULL && strstr(coll, "Enabled") != NULL;
    free(coll);
    mpi->coll_declined = gpuipc_said(log, "gpuipc: collectives are left to Open MPI: ");
    mpi->bad_parameter = gpuipc_said(log, "gpuipc: bad parameter: ");
    const char *unknown = strstr(log, " is not a parameter");
    if (unknown != NULL) {
        const char *name = memrchr(log, ' ', (size_t) (unknown - log));
        mpi->unknown_parameter =
            name != NULL ? copy_of(name + 1, (size_t) (unknown - name - 1)) : NULL;
    }
    static const char *const refusals[] = {
        "gpuipc: stepping aside: ", "gpuipc: carrying host memory only: ", "gpuipc: cannot start: ",
        "gpuipc: cannot start, so other transports will carry device buffers: "};
    for (size_t i = 0; i < COUNT_OF(refusals) && mpi->gpuipc_declined == NULL; i++) {
        mpi->gpuipc_declined = gpuipc_said(log, refusals[i]);
    }
    /* "selected cuda", and "selected ob1 best priority 20". */
    for (const char *at = log; (at = strstr(at, "] selected ")) != NULL; at++) {
        char *line = after(at, "] selected ", "\n");
        char **choice = strstr(line, " best priority") != NULL ? &mpi->pml : &mpi->accelerator;
        if (*choice == NULL) {
            *choice = copy_of(line, strcspn(line, " "));
        }
        free(line);
    }
    /* 4.1 has no such framework, and only the switch. */
    if (openmpi_is_4(mpi)) {
        const char *name = openmpi_switch(mpi, "opal_cuda_support", false) ? "cuda" : "null";
        free(mpi->accelerator);
        mpi->accelerator = copy_of(name, strlen(name));
    }
    mpi->failure = started ? NULL : describe_failure(log);
    free(log);
}

static char *find_file(const openmpi_t *mpi, const char *framework)
{
    char *path = openmpi_parameter(mpi, "mca_base_component_path");
    char *rest = path;
    char *found = NULL;
    for (const char *entry = NULL; found == NULL && (entry = strsep(&rest, ":")) != NULL;) {
        char file[PATH_MAX];
        snprintf(file, sizeof(file), "%s/mca_%s_gpuipc.so", entry, framework);
        found = access(file, F_OK) == 0 ? copy_of(file, sizeof(file)) : NULL;
    }
    free(path);
    return found;
}

static component_link_t find_link(const openmpi_t *mpi, const char *framework)
{
    component_link_t link = {.file = find_file(mpi, framework)};
    struct stat own;
    struct stat plugin;
    link.is_copy = link.file != NULL && mpi->plugin_file != NULL && stat(link.file, &own) == 0 &&
                   stat(mpi->plugin_file, &plugin) == 0 &&
                   (own.st_dev != plugin.st_dev || own.st_ino != plugin.st_ino);
    return link;
}

static gpuipc_settings_t read_settings(const openmpi_t *mpi)
{
#define SIZE(name) .name = openmpi_size(mpi, "btl_gpuipc_" #name, 0)
#define SWITCH(name) .name = openmpi_switch(mpi, "btl_gpuipc_" #name, false)
    return (gpuipc_settings_t){
        SIZE(ring_size),         SIZE(bounce_limit),    SIZE(across_sockets_limit),
        SIZE(host_bridge_limit), SIZE(cache_max_bytes), SIZE(cache_max_entries),
        SIZE(batch_limit),       SWITCH(use_ipc),       SWITCH(rings_only),
        SWITCH(free_hooks)};
}

/* ompi_info may give up with a status of 0. Sets the error if it listed nothing. */
static bool read_installation(openmpi_t *mpi, int (*list)(void *), char **listing)
{
    if (!child_finish(child_start(list, NULL), listing)) {
        return false;
    }
    mpi->version = after(*listing, "\nompi:version:full:", "\n");
    if (mpi->version == NULL) {
        gpuipc_error_set("no listing");
        return false;
    }
    mpi->prefix = after(*listing, "\npath:prefix:", "\n");
    mpi->libdir = after(*listing, "\npath:libdir:", "\n");
    mpi->sysconfdir = after(*listing, "\npath:sysconfdir:", "\n");
    return true;
}

void openmpi_examine(openmpi_t *mpi)
{
    char *listing = NULL;
    *mpi = (openmpi_t){0};
    bool listed = read_installation(mpi, list_everything, &listing);
    mpi->refused_parameter = refused_in(listing);
    if (!listed) {
        mpi->failure = describe_failure(listing);
        free(listing);
        (void) read_installation(mpi, list_without_files, &listing);
        free(listing);
        return;
    }
    mpi->listing = listing;
    mpi->plugin_file = find_file(mpi, "btl");
    mpi->coll = find_link(mpi, "coll");
    mpi->op = find_link(mpi, "op");
    mpi->plugin_loads = openmpi_has_component(mpi, "btl", "gpuipc");
    mpi->plugin_misfit = after(listing, "gpuipc: not used: ", "\n");
    try_start(mpi);
    try_window(mpi);
    mpi->has_settings = mpi->plugin_loads && mpi->bad_parameter == NULL;
    mpi->settings = read_settings(mpi);
}

void openmpi_free(openmpi_t *mpi)
{
    char *const texts[] = {
        mpi->listing,          mpi->version,         mpi->prefix,        mpi->libdir,
        mpi->plugin_file,      mpi->failure,         mpi->bad_parameter, mpi->pml,
        mpi->accelerator,      mpi->gpuipc_declined, mpi->plugin_misfit, mpi->unknown_parameter,
        mpi->coll.file,        mpi->op.file,         mpi->coll_declined, mpi->sysconfdir,
        mpi->refused_parameter};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        free(texts[i]);
    }
}
