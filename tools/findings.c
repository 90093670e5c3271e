#include "findings.h"

#include "child.h"
#include "collectives.h"
#include "parameter_files.h"
#include "pmix_path.h"
#include "text.h"
#include "util/size.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

/* A /dev/shm is small if it cannot hold Open MPI's segments for one rank on each GPU of a big node.
 */
enum {
    RANKS_ON_A_NODE = 8
};

/* Takes the two texts. */
static void add(finding_t **list, severity_t severity, const char *id, char *problem, char *remedy)
{
    while (*list != NULL) {
        list = &(*list)->next;
    }
    if ((*list = malloc(sizeof(**list))) == NULL) {
        die("malloc");
    }
    **list = (finding_t){.id = id, .severity = severity, .problem = problem, .remedy = remedy};
}

static const char *or_empty(const char *value)
{
    return value != NULL ? value : "";
}

static bool is_of_our_series(const char *version)
{
    const char *ours = GPUIPC_OMPI_VERSION;
    return strncmp(or_empty(version), ours, (size_t) (strrchr(ours, '.') + 1 - ours)) == 0;
}

/* From where this program is, so that the installed tree may move. NULL if it is not there. */
static char *installed_plugin(void)
{
    char *program = realpath("/proc/self/exe", NULL);
    if (program == NULL) {
        return NULL;
    }
    *strrchr(program, '/') = '\0';
    char *file = text("%s/%s/mca_btl_gpuipc.so", program, GPUIPC_COMPONENTS_FROM_BINDIR);
    char *plugin = realpath(file, NULL);
    free(file);
    free(program);
    return plugin;
}

static void check_path_of_ranks(finding_t **list, const openmpi_t *mpi)
{
    char *file = pmix_path_file(mpi);
    if (file != NULL) {
        add(list, SEVERITY_BLOCKS, "plugin-hidden-from-ranks",
            text("mpirun gives the ranks the component path from %s, in which gpuipc is not.",
                 file),
            text("Add the line \"opal_mca_base_component_path = SYSTEM_DEFAULT:USER_DEFAULT\" to "
                 "that file, or to ~/.openmpi/mca-params.conf."));
    }
    free(file);
}

static void check_plugin(finding_t **list, const openmpi_t *mpi)
{
    if (mpi->plugin_loads) {
        check_path_of_ranks(list, mpi);
        return;
    }
    if (mpi->plugin_misfit != NULL) {
        add(list, SEVERITY_BLOCKS, "plugin-does-not-load",
            text("%s declines this Open MPI: %s", or_empty(mpi->plugin_file), mpi->plugin_misfit),
            text("Build gpuipc again with --with-ompi=%s.", or_empty(mpi->prefix)));
        return;
    }
    if (mpi->plugin_file != NULL) {
        add(list, SEVERITY_BLOCKS, "plugin-does-not-load",
            text("Open MPI does not load %s.", mpi->plugin_file),
            text("See why with: ompi_info --mca mca_base_component_show_load_errors all. Build "
                 "gpuipc again with --with-ompi=%s.",
                 or_empty(mpi->prefix)));
        return;
    }
    char *path = openmpi_parameter(mpi, "mca_base_component_path");
    char *plugin = installed_plugin();
    const char *name = plugin != NULL ? strrchr(plugin, '/') : NULL;
    add(list, SEVERITY_BLOCKS, "plugin-not-found",
        text("mca_btl_gpuipc.so is not in Open MPI's component path, %s.", or_empty(path)),
        text("Link %s and the links beside it into one of those directories, or export "
             "OMPI_MCA_opal_mca_base_component_path=%.*s:SYSTEM_DEFAULT:USER_DEFAULT",
             plugin != NULL ? plugin : "the plugin, which \"make install\" installs,",
             name != NULL ? (int) (name - plugin) : INT_MAX, name != NULL ? plugin : "DIRECTORY"));
    free(plugin);
    free(path);
}

/* Returns whether Open MPI hands device buffers to its transports. */
static bool check_gpu_support(finding_t **list, const openmpi_t *mpi, const gpus_t *gpus)
{
    if (mpi->accelerator == NULL || strcmp(mpi->accelerator, "null") != 0) {
        return true;
    }
    bool cuda = gpus->vendor == NULL || strcmp(gpus->vendor, "cuda") == 0;
    const char *component = cuda ? "cuda" : "rocm";
    bool has_ours = openmpi_has_component(mpi, "accelerator", "gpuipc");
    if (has_ours && !openmpi_switch(mpi, "btl_gpuipc_enable", true)) {
        return false;
    }
    if (cuda && openmpi_switch(mpi, "opal_built_with_cuda_support", false) &&
        !openmpi_switch(mpi, "opal_cuda_support", true)) {
        add(list, SEVERITY_BLOCKS, "cuda-support-off",
            text("opal_cuda_support is off, so Open MPI takes device buffers for host memory."),
            text("Add --mca opal_cuda_support 1, or export OMPI_MCA_opal_cuda_support=1."));
    } else if (gpus->vendor != NULL && openmpi_is_4(mpi)) {
        add(list, SEVERITY_BLOCKS, "no-gpu-support",
            text("This Open MPI 4.1 has no support for these GPUs, and no plugin can add it."),
            text("Use any Open MPI from 5.0.3 on, such as conda-forge's."));
    } else if (gpus->vendor != NULL && !openmpi_has_component(mpi, "accelerator", component)) {
        add(list, SEVERITY_BLOCKS, "no-gpu-support",
            text("This Open MPI has no accelerator/%s, and %s accelerator/gpuipc, so it takes "
                 "device buffers for host memory.",
                 component, has_ours ? "does not select" : "does not find"),
            has_ours
                ? text("Leave the parameters accelerator and opal_cuda_support unset.")
                : text("Make mca_accelerator_gpuipc.so a link to mca_btl_gpuipc.so, beside it."));
    } else if (gpus->vendor != NULL) {
        add(list, SEVERITY_BLOCKS, "accelerator-not-selected",
            text("Open MPI does not select accelerator/%s, so it takes device buffers for host "
                 "memory.",
                 component),
            text("Add --mca accelerator %s.", component));
    }
    return false;
}

static void check_rivals(finding_t **list, const openmpi_t *mpi)
{
    static const char *const rivals[] = {"smcuda", "sm", "vader"};
    uint64_t ours = openmpi_size(mpi, "btl_gpuipc_exclusivity", UINT64_MAX);
    for (size_t i = 0; i < sizeof(rivals) / sizeof(rivals[0]); i++) {
        uint64_t theirs = openmpi_exclusivity(mpi, rivals[i]);
        if (theirs > ours && openmpi_may_select(mpi, "btl", rivals[i])) {
            add(list, SEVERITY_BLOCKS, "outranked",
                text("btl/%s would carry the messages: its exclusivity is %" PRIu64
                     ", and gpuipc's %" PRIu64 ".",
                     rivals[i], theirs, ours),
                text("Raise btl_gpuipc_exclusivity above %" PRIu64 ", or leave %s out of btl.",
                     theirs, rivals[i]));
            return;
        }
    }
}

static void check_selection(finding_t **list, const openmpi_t *mpi)
{
    if (mpi->pml != NULL && strcmp(mpi->pml, "ob1") != 0) {
        add(list, SEVERITY_BLOCKS, "other-pml",
            text("pml/%s wins selection, and only pml/ob1 sends through gpuipc.", mpi->pml),
            text("Add --mca pml ob1 --mca osc ^ucx."));
    } else if (mpi->ucx_takes_windows) {
        add(list, SEVERITY_SLOWS, "other-osc",
            text(
                "osc/ucx wins selection, and only osc/rdma reaches device windows through gpuipc."),
            text("Add --mca osc ^ucx."));
    }
    char *selection = openmpi_parameter(mpi, "btl");
    if (!openmpi_may_select(mpi, "btl", "gpuipc")) {
        add(list, SEVERITY_BLOCKS, "not-in-btl-list",
            text("The parameter btl is \"%s\", which leaves gpuipc out.", or_empty(selection)),
            text("Add --mca btl gpuipc, or for several nodes --mca btl gpuipc,tcp."));
    } else {
        check_rivals(list, mpi);
    }
    free(selection);
}

static char *remedy_for(const faulty_line_t *line)
{
    if (line->fault == LINE_NOT_A_SETTING) {
        return text("Write it as NAME = VALUE in plain ASCII, or start it with #. The file must "
                    "have Unix line ends, and not be in UTF-16.");
    }
    if (line->fault == LINE_REFUSED) {
        return text("Give another. \"ompi_info --all\" begins with those that it takes.");
    }
    if (line->value[0] == '\0') {
        return text("Give %s a value, or remove the line.", line->name);
    }
    return text("Make the line \"%s = %s\"%s.", line->name, line->value,
                line->fault == LINE_HAS_RETURN ? ", and save the file with Unix line ends" : "");
}

static void check_parameter_files(finding_t **list, const openmpi_t *mpi)
{
    static const char *const faults[] = {
        [LINE_NOT_A_SETTING] = "is not a setting",
        [LINE_HAS_PREFIX] = "has no effect, since only the environment takes the prefix OMPI_MCA_",
        [LINE_LACKS_VALUE] = "has no value, which in a user's own file crashes the mpirun of 5.0",
        [LINE_HAS_RETURN] = "ends in a carriage return, which Open MPI takes as part of the value",
        [LINE_HAS_QUOTES] = "has quotes, which Open MPI takes as part of the value",
        [LINE_HAS_COMMENT] = "ends in a comment, which Open MPI takes as part of the value",
        [LINE_REFUSED] = "has a value that Open MPI refuses"};
    faulty_line_t *lines = parameter_files_examine(mpi);
    for (const faulty_line_t *line = lines; line != NULL; line = line->next) {
        add(list, line->stops_jobs ? SEVERITY_BLOCKS : SEVERITY_NOTE, "parameter-file",
            text("Line %d of %s %s.", line->number, line->file, faults[line->fault]),
            remedy_for(line));
    }
    parameter_files_free(lines);
}

static void check_openmpi(finding_t **list, const openmpi_t *mpi, const gpus_t *gpus)
{
    if (mpi->listing == NULL && (mpi->version != NULL || mpi->refused_parameter != NULL)) {
        add(list, SEVERITY_BLOCKS, "mpi-does-not-start",
            text("A parameter stops ompi_info (%s).", mpi->failure),
            text("Check the MCA parameters in the environment and in the parameter files."));
        return;
    }
    if (mpi->listing == NULL) {
        add(list, SEVERITY_BLOCKS, "no-open-mpi",
            text("There is no working ompi_info on PATH (%s).", mpi->failure),
            text("Put the bin directory of Open MPI %s on PATH.", GPUIPC_OMPI_VERSION));
        return;
    }
    if (!is_of_our_series(mpi->version)) {
        add(list, SEVERITY_BLOCKS, "other-series",
            text("The Open MPI on PATH is %s, and gpuipc was built for %s.", or_empty(mpi->version),
                 GPUIPC_OMPI_VERSION),
            text("Put an Open MPI of that series first on PATH."));
        return;
    }
    check_plugin(list, mpi);
    check_selection(list, mpi);
    bool sees_devices = mpi->plugin_loads && check_gpu_support(list, mpi, gpus);
    if (!openmpi_switch(mpi, "btl_gpuipc_enable", true)) {
        add(list, SEVERITY_BLOCKS, "turned-off",
            text("btl_gpuipc_enable is off, so no part of gpuipc is used."),
            text("Add --mca btl_gpuipc_enable 1."));
    } else if (sees_devices && mpi->gpuipc_declined != NULL && gpus->vendor != NULL) {
        add(list, SEVERITY_BLOCKS, "gpuipc-declines",
            text("gpuipc would carry no device buffers: %s.", mpi->gpuipc_declined),
            text("Remove that cause. btl_gpuipc_vendor is best left at auto."));
    }
    if (mpi->unknown_parameter != NULL) {
        add(list, SEVERITY_NOTE, "unknown-parameter",
            text("%s is not a parameter, and has no effect.", mpi->unknown_parameter),
            text("\"ompi_info --param btl gpuipc --level 9\" lists the names."));
    }
    if (mpi->bad_parameter != NULL) {
        add(list, SEVERITY_BLOCKS, "bad-parameter", text("%s.", mpi->bad_parameter),
            text("Correct it. \"ompi_info --param btl gpuipc --level 9\" says where it is set."));
    } else if (mpi->failure != NULL && (mpi->plugin_loads || *list == NULL)) {
        add(list, SEVERITY_BLOCKS, "mpi-does-not-start",
            text("One rank alone does not get through MPI_Init (%s).", mpi->failure),
            text("Check the MCA parameters in the environment and in the parameter files."));
    }
}

/* One finding stands for all pairs of its kind. */
static void check_pairs(finding_t **list, const gpus_t *gpus, access_t access)
{
    int devices = gpus->driver.devices;
    int count = 0;
    int first = 0;
    for (int i = devices * devices; i-- > 0;) {
        if (gpus->pair[i / devices][i % devices].access == access) {
            count++;
            first = i;
        }
    }
    if (count == 0) {
        return;
    }
    char *which =
        text("%d of %d pairs, such as GPU %d to %d (%s)", count, devices * devices, first / devices,
             first % devices, gpus->pair[first / devices][first % devices].error);
    if (access == ACCESS_REFUSED) {
        add(list, SEVERITY_SLOWS, "ipc-refused",
            text("The driver refuses IPC for %s. Their messages go through the host.", which),
            text("Run the ranks of a node in one container, or with --ipc=host --pid=host, and "
                 "on whole GPUs. Where there is no IPC, as under some versions of WSL, --mca "
                 "btl_gpuipc_warn_host_staging 0 silences the warning."));
    } else if (access == ACCESS_NO_PEER) {
        add(list, SEVERITY_SLOWS, "no-peer-access",
            text("There is no peer access for %s. Their messages go through the host.", which),
            text("Give ranks that talk much GPUs whose IPC works in the table of pairs."));
    } else {
        add(list, SEVERITY_NOTE, "gpu-not-usable", text("IPC could not be tried for %s.", which),
            text("Try again when the GPU has free memory and admits two more processes."));
    }
    free(which);
}

static void check_gpus(finding_t **list, const openmpi_t *mpi, const gpus_t *gpus)
{
    if (gpus->vendor == NULL) {
        add(list, SEVERITY_BLOCKS, "no-gpu", text("No GPU can be used here (%s).", gpus->error),
            text("Run this on a node with a GPU, inside the job's allocation and container. Check "
                 "LD_LIBRARY_PATH, CUDA_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES."));
        return;
    }
    if (gpus->error[0] != '\0') {
        add(list, SEVERITY_BLOCKS, "driver-fails", text("The trial broke off: %s.", gpus->error),
            text("Check the driver with nvidia-smi or rocm-smi."));
        return;
    }
    check_pairs(list, gpus, ACCESS_REFUSED);
    check_pairs(list, gpus, ACCESS_NO_PEER);
    check_pairs(list, gpus, ACCESS_UNTRIED);
    if (mpi->has_settings && !mpi->settings.use_ipc) {
        add(list, SEVERITY_SLOWS, "ipc-off",
            text("btl_gpuipc_use_ipc is off, so device messages go through the host."),
            text("Add --mca btl_gpuipc_use_ipc 1."));
    }
    if (mpi->has_settings &&
        (mpi->settings.cache_max_bytes == 0 || mpi->settings.cache_max_entries == 0)) {
        add(list, SEVERITY_SLOWS, "cache-off",
            text("The cache may hold nothing, so every large device message is copied twice."),
            text("Raise btl_gpuipc_cache_max_bytes and btl_gpuipc_cache_max_entries above 0."));
    }
    if (mpi->has_settings && mpi->settings.ring_size == 0) {
        add(list, SEVERITY_SLOWS, "ring-off",
            text(
                "btl_gpuipc_ring_size is 0, so pools, VMM and managed memory go through the host."),
            text("Leave btl_gpuipc_ring_size at its default."));
    }
    if (!gpus->hooks_work || (mpi->has_settings && !mpi->settings.free_hooks)) {
        add(list, SEVERITY_NOTE, "frees-watched",
            text("Frees are not hooked (%s), so peers let go of a buffer shortly after its free.",
                 gpus->hooks_work ? "btl_gpuipc_free_hooks is off" : gpus->hook_error),
            text("If an allocation right after a free runs out of memory, %s.",
                 gpus->hooks_work ? "add --mca btl_gpuipc_free_hooks 1"
                                  : "add --mca btl_gpuipc_cache_max_bytes 0"));
    }
}

static void check_link(finding_t **list, const openmpi_t *mpi, const component_link_t *link,
                       const char *framework, const char *consequence)
{
    int directory = (int) (strrchr(mpi->plugin_file, '/') - mpi->plugin_file);
    if (link->file == NULL) {
        add(list, SEVERITY_SLOWS, "link-missing",
            text("mca_%s_gpuipc.so is not in Open MPI's component path, so %s.", framework,
                 consequence),
            text("Run: ln -s mca_btl_gpuipc.so %.*s/mca_%s_gpuipc.so", directory, mpi->plugin_file,
                 framework));
    } else if (link->is_copy) {
        add(list, SEVERITY_SLOWS, "copy-instead-of-link",
            text("%s is not the same file as %s, so %s.", link->file, mpi->plugin_file,
                 consequence),
            text("Run: ln -sf %s %s", mpi->plugin_file, link->file));
    }
}

static void check_collectives(finding_t **list, const openmpi_t *mpi, const gpus_t *gpus)
{
    collectives_t collectives = collectives_examine(mpi, gpus);
    if (collectives.state == COLLECTIVES_NO_PLUGIN || mpi->plugin_file == NULL) {
        return;
    }
    check_link(list, mpi, &mpi->coll, "coll", "gpuipc serves no collectives");
    check_link(list, mpi, &mpi->op, "op", "some accumulates on device memory crash");
    if (collectives.state == COLLECTIVES_TURNED_OFF) {
        char *selection = openmpi_parameter(mpi, "coll");
        add(list, SEVERITY_SLOWS, "not-in-coll-list",
            text("The parameter coll is \"%s\", which leaves gpuipc out.", or_empty(selection)),
            text("Unset it, or change it to let gpuipc in."));
        free(selection);
    } else if (collectives.state == COLLECTIVES_OUTRANKED) {
        add(list, SEVERITY_NOTE, "coll-outranked",
            text("coll/%s comes first for the collectives that it takes: its priority is %" PRIu64
                 ", and gpuipc's %" PRIu64 ".",
                 collectives.rival, collectives.rival_priority, collectives.priority),
            text("If that is not meant, put coll_gpuipc_priority above coll_%s_priority; Open MPI "
                 "counts none above 100.",
                 collectives.rival));
    } else if (collectives.state == COLLECTIVES_DECLINED && mpi->coll_declined != NULL) {
        add(list, SEVERITY_SLOWS, "coll-declines",
            text("coll/gpuipc is not used: %s.", mpi->coll_declined),
            text("Build gpuipc for this Open MPI: contrib/quickstart install --with-ompi=%s",
                 or_empty(mpi->prefix)));
    } else if (collectives.state == COLLECTIVES_DECLINED && findings_allow_use(*list)) {
        add(list, SEVERITY_SLOWS, "coll-declines", text("Open MPI did not enable coll/gpuipc."),
            text("Run a job with --mca coll_base_verbose 10 to see why."));
    }
}

static void check_dev_shm(finding_t **list, const openmpi_t *mpi)
{
    struct statvfs space;
    uint64_t each =
        openmpi_size(mpi, "btl_sm_segment_size", openmpi_size(mpi, "btl_vader_segment_size", 0));
    if (statvfs("/dev/shm", &space) != 0 ||
        space.f_bavail * space.f_frsize / RANKS_ON_A_NODE >= each) {
        return;
    }
    add(list, SEVERITY_NOTE, "small-dev-shm",
        text("/dev/shm has %" PRIu64 " MiB free. gpuipc keeps nothing there, but Open MPI's btl/sm "
             "takes up to %" PRIu64 " MiB a rank, and its shared windows and PMIx may use it too.",
             (uint64_t) (space.f_bavail * space.f_frsize / GPUIPC_MIB), each / GPUIPC_MIB),
        text("Enlarge it (docker run --shm-size=1g), or leave btl/sm out with --mca btl gpuipc."));
}

finding_t *findings_make(const openmpi_t *mpi, const gpus_t *gpus)
{
    finding_t *list = NULL;
    check_openmpi(&list, mpi, gpus);
    check_parameter_files(&list, mpi);
    check_gpus(&list, mpi, gpus);
    /* No verdict in gpuipc's favour without having seen it start. */
    if (findings_allow_use(list) && !mpi->gpuipc_started) {
        add(&list, SEVERITY_BLOCKS, "not-started", text("Open MPI did not start gpuipc."),
            text("Run a job with --mca btl_base_verbose 10 to see why."));
    }
    check_collectives(&list, mpi, gpus);
    check_dev_shm(&list, mpi);
    return list;
}

void findings_free(finding_t *findings)
{
    while (findings != NULL) {
        finding_t *next = findings->next;
        free(findings->problem);
        free(findings->remedy);
        free(findings);
        findings = next;
    }
}

bool findings_allow_use(const finding_t *findings)
{
    while (findings != NULL && findings->severity != SEVERITY_BLOCKS) {
        findings = findings->next;
    }
    return findings == NULL;
}

const char *severity_name(severity_t severity)
{
    static const char *const names[] = {
        [SEVERITY_BLOCKS] = "blocks", [SEVERITY_SLOWS] = "slows", [SEVERITY_NOTE] = "note"};
    return names[severity];
}
