/*
 * The parameters. All are registered as strings and read here, because MCA takes "1.5G" for 1,
 * "banana" for 0 and "-1" for the maximum, and in a switch "-1" for on and "" for off.
 */
#include "params.h"

#include "opal/mca/base/mca_base_var.h"
#include "opal/util/proc.h"

#include "util/size.h"
#include "util/value.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SETTINGS options.engine
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Holds any header of ob1's, with one of our registration handles. */
#define SMALLEST_LIMIT 512

typedef struct {
    const char *name;
    const char *standard;
    uint64_t least;
    uint64_t most;
    bool is_size;
    mca_base_var_info_lvl_t level;
    uint64_t *value;
    const char *help;
} number_t;

typedef struct {
    const char *name;
    bool standard;
    mca_base_var_info_lvl_t level;
    bool *value;
    const char *help;
} switch_t;

const mca_base_component_t gpuipc_mca_name = {.mca_project_name = "opal",
                                              .mca_type_name = "btl",
                                              .mca_component_name = "gpuipc",
                                              .mca_component_major_version = OPAL_MAJOR_VERSION,
                                              .mca_component_minor_version = OPAL_MINOR_VERSION};

static gpuipc_options_t options;

static const number_t numbers[] = {
    {"cache_max_bytes", "4T", 0, UINT64_MAX, true, OPAL_INFO_LVL_3, &SETTINGS.cache_max_bytes,
     "Most bytes of its peers' device memory that a rank keeps mapped; 0 maps none"},
    {"cache_max_entries", "4096", 0, UINT32_MAX, false, OPAL_INFO_LVL_3,
     &SETTINGS.cache_max_entries,
     "Most allocations of its peers that a rank keeps mapped; 0 maps none"},
    {"ring_size", "64M", 0, 64 * GPUIPC_GIB, true, OPAL_INFO_LVL_3, &SETTINGS.ring_size,
     "Bytes of device memory, for each rank and device, through which pools, managed memory and "
     "VMM are staged; a multiple of 2M; 0 stages them on the host"},
    {"temporaries_size", "256M", 0, 64 * GPUIPC_GIB, true, OPAL_INFO_LVL_3,
     &SETTINGS.temporaries_size,
     "Most bytes of device memory, and of pinned memory, in which a rank packs messages with gaps "
     "for each device; a multiple of 64K; 0 packs none"},
    {"free_timeout_ms", "1000", 0, UINT32_MAX, false, OPAL_INFO_LVL_4, &SETTINGS.free_timeout_ms,
     "Milliseconds that a free waits for peers to unmap the buffer"},
    {"bounce_limit", "1M", 0, UINT64_MAX, true, OPAL_INFO_LVL_5, &SETTINGS.bounce_limit,
     "Most bytes in a lone message that goes through the host to spare ranks on one card the wait "
     "for their turn; 0 sends none that way"},
    {"batch_limit", "4M", 0, GPUIPC_GIB, true, OPAL_INFO_LVL_5, &SETTINGS.batch_limit,
     "Most bytes in a device copy that may share a kernel with others; 0 launches no kernel"},
    {"across_sockets_limit", "1M", 0, UINT64_MAX, true, OPAL_INFO_LVL_4,
     &SETTINGS.across_sockets_limit,
     "Most bytes in a message that is copied straight between GPUs on different sockets with no "
     "NVLink or XGMI; a larger one goes through the host"},
    {"host_bridge_limit", "4T", 0, UINT64_MAX, true, OPAL_INFO_LVL_4, &SETTINGS.host_bridge_limit,
     "Most bytes in a message that is copied straight between GPUs that only one processor joins; "
     "a larger one goes through the host"},
    {"write_wait_us", "100", 0, UINT32_MAX, false, OPAL_INFO_LVL_6, &SETTINGS.write_wait_us,
     "Microseconds that a receiver waits for the sender to take over a copy, before it reads"},
    {"linger_us", "16", 0, 1000000, false, OPAL_INFO_LVL_5, &SETTINGS.linger_us,
     "Microseconds for which a kernel waits for the next small copy, once such copies follow each "
     "other closely; 0 launches no such kernel"},
    {"eager_limit", "8K", SMALLEST_LIMIT, GPUIPC_MIB, true, OPAL_INFO_LVL_5, &options.eager_limit,
     "Most bytes, header included, in a host message that is sent before its receive is posted"},
    {"device_eager_limit", "4K", 0, GPUIPC_MIB, true, OPAL_INFO_LVL_5, &options.device_eager_limit,
     "Most bytes, header included, in a device message that is sent before its receive is posted; "
     "0 makes every send wait for its receive"},
    {"max_send_size", "32K", SMALLEST_LIMIT, GPUIPC_MIB, true, OPAL_INFO_LVL_6,
     &options.max_send_size,
     "Most bytes in a fragment of a message that is not contiguous; at most a quarter of "
     "inbox_size"},
    {"inbox_size", "512K", 16 * GPUIPC_KIB, GPUIPC_GIB, true, OPAL_INFO_LVL_6, &SETTINGS.inbox_size,
     "Bytes of shared memory in which a rank receives small messages; a power of two, the same in "
     "every rank"},
    {"host_ring_size", "8M", 256 * GPUIPC_KIB, 4 * GPUIPC_GIB, true, OPAL_INFO_LVL_6,
     &SETTINGS.host_ring_size,
     "Bytes of shared memory through which a rank receives messages staged on the host"},
    {"exclusivity", "65538", 0, UINT32_MAX, false, OPAL_INFO_LVL_7, &options.exclusivity,
     "Of the transports that reach a peer, the one with the highest value carries its messages; "
     "smcuda has 65537"},
};

static const switch_t switches[] = {
    {"enable", true, OPAL_INFO_LVL_1, &options.enable,
     "If off, the job runs without gpuipc's transport, collectives and reductions"},
    {"summary", false, OPAL_INFO_LVL_1, &options.summary,
     "Have each rank print its messages by path, its fallbacks and its cache at MPI_Finalize"},
    {"warn_host_staging", true, OPAL_INFO_LVL_2, &SETTINGS.warn_host_staging,
     "Warn once on a node when large device messages must go through host memory"},
    {"rings_only", false, OPAL_INFO_LVL_3, &SETTINGS.rings_only,
     "For programs whose kernels wait on the host: stage every message, launch no kernel, and "
     "unmap nothing before MPI_Finalize"},
    {"free_hooks", true, OPAL_INFO_LVL_4, &SETTINGS.free_hooks,
     "Hook the driver's free functions; if off, a thread notices frees within 100 ms"},
    {"use_ipc", true, OPAL_INFO_LVL_4, &SETTINGS.use_ipc,
     "Map device memory between ranks; if off, device messages go through the host"},
    {"assume_mps", false, OPAL_INFO_LVL_4, &SETTINGS.assume_mps,
     "Say that the ranks on a card run under MPS, which drivers up to CUDA 12.2 do not tell"},
    {"wrap_accelerator", true, OPAL_INFO_LVL_5, &options.wrap_accelerator,
     "Replace Open MPI's device copies, which go block by block and do not survive a reset"},
    {"wrap_pml", true, OPAL_INFO_LVL_5, &options.wrap_pml,
     "Stand before the PML, to pack messages with gaps on the device and to keep a message within "
     "its receive"},
    {"device_temporaries", false, OPAL_INFO_LVL_4, &options.device_temporaries,
     "Give other transports device memory, which they must be able to take, where gpuipc would "
     "give them a copy on the host"},
    {"close_early", true, OPAL_INFO_LVL_6, &SETTINGS.close_early,
     "Let a free also unmap the last buffer of a peer that keeps freeing buffers after one use"},
    {"batch_between_devices", false, OPAL_INFO_LVL_6, &SETTINGS.batch_between_devices,
     "Use the copy kernel between two GPUs too, where a plain copy needs no room on the card"},
    {"release_on_free", true, OPAL_INFO_LVL_9, &SETTINGS.release_on_free,
     "Unmap a buffer in its peers when it is freed; if off, it is held until evicted"},
};

static const number_t coll_numbers[] = {
    {"priority", "85", 0, 100, false, OPAL_INFO_LVL_6, &options.coll_priority,
     "Of the components that offer a collective, the one with the highest value is called first; "
     "coll/cuda has 78"},
    {"scratch_size", "64M", 0, 64 * GPUIPC_GIB, true, OPAL_INFO_LVL_3,
     &options.collectives.scratch_size,
     "Bytes of device memory, for each rank and device, through which collectives take buffers "
     "that cannot be mapped; a multiple of 64K; 0 keeps those collectives off the device"},
    {"across_nodes", "1", 0, 1, false, OPAL_INFO_LVL_6, &options.coll_across_nodes,
     "1 lets large all-reduces cross nodes in slices, and 0 has them staged whole"},
};

/* MCA's side of each parameter: the BTL's numbers, switches and choices, then the collectives'. */
enum {
    FIRST_SWITCH = COUNT_OF(numbers),
    ENABLE = FIRST_SWITCH,
    SUMMARY,
    VENDOR = FIRST_SWITCH + COUNT_OF(switches),
    DIRECT_COPY,
    FIRST_OF_COLL,
    ALGORITHM = FIRST_OF_COLL + COUNT_OF(coll_numbers),
    PARAMETERS
};
static struct {
    const char *name;
    char *text;
    int index;
} variables[PARAMETERS];

/* ompi_info shows only the current value, so the help has the default. */
static void add(const mca_base_component_t *component, size_t which, const char *name,
                const char *standard, const char *unit, mca_base_var_info_lvl_t level,
                const char *effect)
{
    char help[2 * GPUIPC_TEXT_MAX];
    (void) snprintf(help, sizeof(help), "%s (%s; default %s)", effect, unit, standard);
    variables[which].name = name;
    variables[which].text = (char *) standard;
    variables[which].index = mca_base_component_var_register(
        component, name, help, MCA_BASE_VAR_TYPE_STRING, NULL, 0, MCA_BASE_VAR_FLAG_SETTABLE, level,
        MCA_BASE_VAR_SCOPE_LOCAL, &variables[which].text);
}

static void add_number(const mca_base_component_t *component, size_t which, const number_t *number)
{
    add(component, which, number->name, number->standard,
        number->is_size ? "bytes, or with K, M, G or T" : "a whole number", number->level,
        number->help);
}

bool gpuipc_params_register(void)
{
    if (mca_base_var_find("opal", "btl", "gpuipc", "vendor") >= 0) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        add_number(&gpuipc_mca_name, i, &numbers[i]);
    }
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        add(&gpuipc_mca_name, FIRST_SWITCH + i, switches[i].name,
            switches[i].standard ? "true" : "false", "true or false", switches[i].level,
            switches[i].help);
    }
    add(&gpuipc_mca_name, VENDOR, "vendor", "auto", "auto, cuda or hip", OPAL_INFO_LVL_5,
        "Whose GPUs to serve; auto follows Open MPI's own accelerator component, or without one "
        "the program");
    add(&gpuipc_mca_name, DIRECT_COPY, "direct_copy", "auto", "auto, read or write",
        OPAL_INFO_LVL_4,
        "Whether the receiver reads a direct message or the sender writes it; auto writes over "
        "PCIe");
    return true;
}

void gpuipc_params_register_collectives(const mca_base_component_t *component)
{
    for (size_t i = 0; i < COUNT_OF(coll_numbers); i++) {
        add_number(component, FIRST_OF_COLL + i, &coll_numbers[i]);
    }
    add(component, ALGORITHM, "algorithm", "auto", "auto or slices", OPAL_INFO_LVL_6,
        "Who launches the work of a collective; auto chooses one rank of each card, and slices "
        "makes every rank do its share");
}

static void allow_writes(size_t first, size_t end, bool allowed)
{
    for (size_t i = first; i < end; i++) {
        (void) mca_base_var_set_flag(variables[i].index, MCA_BASE_VAR_FLAG_SETTABLE, allowed);
    }
}

void gpuipc_params_allow_writes(bool allowed)
{
    allow_writes(0, FIRST_OF_COLL, allowed);
}

static bool read_vendor(const char *text)
{
    options.vendor = gpuipc_vendor_named(text);
    if (options.vendor == NULL && strcmp(text, "auto") != 0) {
        gpuipc_error_set("btl_gpuipc_vendor is \"%s\"; give auto, cuda or hip", text);
        return false;
    }
    return true;
}

static bool read_direct_copy(const char *text)
{
    SETTINGS.direct_copy = strcmp(text, "read") == 0    ? GPUIPC_DIRECT_READ
                           : strcmp(text, "write") == 0 ? GPUIPC_DIRECT_WRITE
                                                        : GPUIPC_DIRECT_AUTO;
    gpuipc_error_set("btl_gpuipc_direct_copy is \"%s\"; give auto, read or write", text);
    return SETTINGS.direct_copy != GPUIPC_DIRECT_AUTO || strcmp(text, "auto") == 0;
}

static bool read_switch(const switch_t *option, const char *text)
{
    if (!gpuipc_parse_switch(text, option->value)) {
        gpuipc_error_set("btl_gpuipc_%s is \"%s\"; give true or false, 1 or 0", option->name, text);
        return false;
    }
    return true;
}

static bool read_algorithm(const char *text)
{
    options.collectives.all_work = strcmp(text, "slices") == 0;
    gpuipc_error_set("coll_gpuipc_algorithm is \"%s\"; give auto or slices", text);
    return options.collectives.all_work || strcmp(text, "auto") == 0;
}

static bool read_number(const char *framework, const number_t *number, const char *text)
{
    if (!(number->is_size ? gpuipc_parse_size : gpuipc_parse_count)(text, number->value)) {
        gpuipc_error_set("%s_gpuipc_%s is \"%s\"; give %s", framework, number->name, text,
                         number->is_size ? "a size such as 4096, 512M or 1.5G" : "a whole number");
        return false;
    }
    if (*number->value < number->least || *number->value > number->most) {
        gpuipc_error_set("%s_gpuipc_%s is %s; give from %" PRIu64 " to %" PRIu64, framework,
                         number->name, text, number->least, number->most);
        return false;
    }
    return true;
}

static bool read_variable(size_t which)
{
    char *text = strdup(variables[which].text != NULL ? variables[which].text : "");
    if (text == NULL) {
        gpuipc_error_set("out of memory");
        return false;
    }
    gpuipc_value_trim(text);
    bool valid = which < FIRST_SWITCH   ? read_number("btl", &numbers[which], text)
                 : which < VENDOR       ? read_switch(&switches[which - FIRST_SWITCH], text)
                 : which == VENDOR      ? read_vendor(text)
                 : which == DIRECT_COPY ? read_direct_copy(text)
                 : which < ALGORITHM
                     ? read_number("coll", &coll_numbers[which - FIRST_OF_COLL], text)
                     : read_algorithm(text);
    free(text);
    return valid;
}

/* MCA ignores a name that nobody has registered. mpirun passes its parameters by environment. */
static void warn_of_unknown_names(const gpuipc_report_t *report, const char *framework,
                                  size_t first, size_t end)
{
    char prefix[32];
    (void) snprintf(prefix, sizeof(prefix), "OMPI_MCA_%s_gpuipc_", framework);
    for (char **entry = environ; *entry != NULL; entry++) {
        if (strncmp(*entry, prefix, strlen(prefix)) != 0) {
            continue;
        }
        const char *name = *entry + strlen(prefix);
        size_t length = strcspn(name, "=");
        bool known = false;
        for (size_t i = first; i < end && !known; i++) {
            known = strlen(variables[i].name) == length &&
                    strncmp(variables[i].name, name, length) == 0;
        }
        if (!known) {
            gpuipc_log(report, GPUIPC_LOG_ALWAYS,
                       "%s_gpuipc_%.*s is not a parameter, and has no effect; see ompi_info "
                       "--param %s gpuipc --level 9",
                       framework, (int) length, name, framework);
        }
    }
}

static const char *contradiction(void)
{
    if ((SETTINGS.inbox_size & (SETTINGS.inbox_size - 1)) != 0) {
        return "btl_gpuipc_inbox_size is not a power of two";
    }
    if (SETTINGS.ring_size % (2 * GPUIPC_MIB) != 0) {
        return "btl_gpuipc_ring_size is not a multiple of 2M";
    }
    if (SETTINGS.temporaries_size % (64 * GPUIPC_KIB) != 0) {
        return "btl_gpuipc_temporaries_size is not a multiple of 64K";
    }
    if (options.max_send_size > SETTINGS.inbox_size / 4) {
        return "btl_gpuipc_max_send_size is more than a quarter of btl_gpuipc_inbox_size";
    }
    if (options.eager_limit > options.max_send_size) {
        return "btl_gpuipc_eager_limit is more than btl_gpuipc_max_send_size";
    }
    if (options.device_eager_limit > 0 && options.device_eager_limit < SMALLEST_LIMIT) {
        return "btl_gpuipc_device_eager_limit is neither 0 nor at least 512";
    }
    if (options.device_eager_limit > options.max_send_size) {
        return "btl_gpuipc_device_eager_limit is more than btl_gpuipc_max_send_size";
    }
    return NULL;
}

static bool read_variables(const gpuipc_report_t *report, const char *framework, size_t first,
                           size_t end)
{
    /* Each component reads them when there is no driver. */
    static bool warned[PARAMETERS];
    if (opal_process_info.my_local_rank == 0 && !warned[first]) {
        warned[first] = true;
        warn_of_unknown_names(report, framework, first, end);
    }
    for (size_t i = first; i < end; i++) {
        if (!read_variable(i)) {
            return false;
        }
    }
    return true;
}

bool gpuipc_params_read_collectives(const gpuipc_report_t *report, gpuipc_options_t *read)
{
    if (!read_variables(report, "coll", FIRST_OF_COLL, PARAMETERS)) {
        return false;
    }
    allow_writes(FIRST_OF_COLL, PARAMETERS, false);
    *read = options;
    gpuipc_error_set("coll_gpuipc_scratch_size is not a multiple of 64K");
    return options.collectives.scratch_size % (64 * GPUIPC_KIB) == 0;
}

bool gpuipc_params_read_early(const gpuipc_vendor_t **vendor)
{
    if (!read_variable(ENABLE) || !read_variable(VENDOR)) {
        return false;
    }
    *vendor = options.vendor;
    gpuipc_error_set("btl_gpuipc_enable is off");
    return options.enable;
}

const gpuipc_options_t *gpuipc_params_read(const gpuipc_report_t *report)
{
    if (!read_variable(ENABLE) || !read_variable(SUMMARY)) {
        return NULL;
    }
    if (!options.enable) {
        return &options;
    }
    if (!read_variables(report, "btl", 0, FIRST_OF_COLL)) {
        return NULL;
    }
    if (contradiction() != NULL) {
        gpuipc_error_set("%s", contradiction());
        return NULL;
    }
    return &options;
}
